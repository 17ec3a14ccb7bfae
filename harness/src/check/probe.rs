//! Runs the trials that are aimed at one version's changes: under the old release, then the new.

use std::sync::Arc;

use serde_json::Value;

use super::{
    aim::{Aim, Aimed, Ask, Trial},
    blame::blamed,
    change::Verdict,
    crd::Crd,
    crd_run::{CrdRun, Phase, Subject},
    finding::Results,
    manifest::{Manifest, ManifestSource, NEWCOMER, creation_of},
    object::StoredObject,
    repro::Attempt,
    rules::{create_changes, create_refused, number_overflows},
};
use crate::{explore::Driver, model::FieldPath, steps::StepError};

/// A trial, and what the old release made of it.
struct Prepared<'a> {
    trial: &'a Trial,
    created: Attempt,
    object: Option<StoredObject>,
    answers: Vec<(&'a Ask, Attempt)>,
}

/// What an old release would not let be tried, and why.
type Untried = String;

/// The CRDs are cut down to the one version, so that nothing needs converting.
pub(super) async fn probe(
    driver: &Driver<'_>,
    [old, new]: [&Crd; 2],
    version: &str,
    aimed: &[&Aimed],
) -> Result<Results, StepError> {
    let [old, new] = [old, new].map(|crd| Arc::new(crd.only(version)));
    let mut run = CrdRun::new(driver, &old, false);
    if !run.install_old(&old).await?.succeeded() {
        return Ok(none_checked(aimed, "the old release does not install"));
    }
    let mut prepared = Vec::new();
    let mut number = 0;
    for one in aimed {
        let mut trials = Vec::new();
        for trial in &one.trials {
            number += 1;
            trials.push(prepare(&mut run, version, number, trial).await?);
        }
        prepared.push((one, trials));
    }

    run.phase = Phase::Release;
    if !run.install_new(&new).await?.succeeded() {
        return Ok(none_checked(aimed, "the new release does not install"));
    }
    for (one, trials) in prepared {
        let verdict = conclude(&mut run, one, trials).await?;
        run.results.verdicts.push((one.change, verdict));
    }
    Ok(run.results)
}

fn none_checked(aimed: &[&Aimed], reason: &str) -> Results {
    let verdicts = aimed
        .iter()
        .map(|it| (it.change, Verdict::not_checked(reason)));
    Results {
        verdicts: verdicts.collect(),
        ..Results::default()
    }
}

async fn prepare<'a>(
    run: &mut CrdRun<'_>,
    version: &str,
    number: usize,
    trial: &'a Trial,
) -> Result<Result<Prepared<'a>, Untried>, StepError> {
    let (contents, created) = match accepted(run, version, trial).await? {
        Ok(accepted) => accepted,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let mut prepared = Prepared {
        trial,
        created,
        object: None,
        answers: Vec::new(),
    };
    if trial.name.is_some() {
        return Ok(Ok(prepared));
    }
    let manifest = Manifest {
        source: ManifestSource::Aimed,
        version: version.to_owned(),
        contents,
        status: trial.status.clone(),
    };
    let object = match StoredObject::store_as_it_is(run, number, &manifest).await? {
        Ok(object) => object,
        Err(refusal) => return Ok(Err(refusal)),
    };
    for ask in &trial.asks {
        prepared.answers.push((ask, object.ask(run, ask).await?));
    }
    prepared.object = Some(object);
    Ok(Ok(prepared))
}

/// The trial's contents, mended if need be where they do not matter, and their dry-run.
async fn accepted(
    run: &mut CrdRun<'_>,
    version: &str,
    trial: &Trial,
) -> Result<Result<(Value, Attempt), Untried>, StepError> {
    let crd = run.crd.clone();
    let name = trial.name.as_deref().unwrap_or(NEWCOMER);
    let create = |contents| creation_of(&crd, version, name, contents);
    let first = run.attempt(create(&trial.contents)).await?;
    if first.succeeded() {
        return Ok(Ok((trial.contents.clone(), first)));
    }
    let refusal = run.brief_refusal(&first.outcome);
    let is_aimed_at = |field: FieldPath| field == trial.place || field.is_inside(&trial.place);
    let mut blames = blamed(&first.outcome).into_iter();
    if blames.any(|it| it.field.parse().is_ok_and(is_aimed_at)) {
        return Ok(Err(refusal));
    }
    let Ok(mended) = run.valid(version, trial.contents.clone()).await? else {
        return Ok(Err(refusal));
    };
    let parent = trial.place.split_last().map(|it| it.0).unwrap_or_default();
    let is_still_aimed = trial.place.get(&mended.sent) == trial.place.get(&trial.contents)
        && parent.get(&mended.sent).is_some() == parent.get(&trial.contents).is_some();
    let second = run.attempt(create(&mended.sent)).await?;
    if is_still_aimed && second.succeeded() {
        return Ok(Ok((mended.sent, second)));
    }
    Ok(Err(refusal))
}

/// Tries each under the new release. The verdict holds unless one of them shows a violation.
async fn conclude(
    run: &mut CrdRun<'_>,
    aimed: &Aimed,
    trials: Vec<Result<Prepared<'_>, Untried>>,
) -> Result<Verdict, StepError> {
    let mut gaps = Vec::new();
    let mut has_tried = trials.is_empty();
    for prepared in trials {
        match prepared {
            Ok(prepared) => {
                has_tried = true;
                gaps.extend(prepared.gap(run));
                run.aim = Some(Aim {
                    change: aimed.change,
                    likelihood: prepared.trial.likelihood.clone(),
                });
                prepared.try_again(run, &aimed.version).await?;
            }
            Err(refusal) => gaps.push(format!("the old release refuses its object: {refusal}")),
        }
    }
    let left_out = std::mem::take(&mut run.results.not_checked);
    gaps.extend(left_out.into_iter().map(|it| it.reason));
    Ok(match (gaps.into_iter().next(), &aimed.if_quiet) {
        (Some(gap), Verdict::Harmless(_)) => Verdict::NotChecked(gap),
        (Some(gap), _) if !has_tried => Verdict::NotChecked(gap),
        (_, if_quiet) => if_quiet.clone(),
    })
}

impl Prepared<'_> {
    /// Why it cannot show that the change is harmless.
    fn gap(&self, run: &CrdRun<'_>) -> Option<String> {
        if self.object.is_none() {
            return Some("a rule fixes the name of its objects".to_owned());
        }
        // A subresource that the new release adds is not there yet.
        let is_expected = |ask: &Ask| matches!(ask, Ask::ReadScale { .. });
        let mut answers = self.answers.iter();
        let (_, refused) = answers.find(|(ask, it)| !it.succeeded() && !is_expected(ask))?;
        let refusal = run.brief_refusal(&refused.outcome);
        Some(format!(
            "the old release refuses the request too: {refusal}"
        ))
    }

    async fn try_again(self, run: &mut CrdRun<'_>, version: &str) -> Result<(), StepError> {
        let seen = run.results.violations.len();

        let subject = Subject::crd(Some(version)).lowered_to_note();
        let created = run.attempt(self.created.step.clone()).await?;
        if created.succeeded() {
            create_changes::check(run, &subject, &self.trial.place, &self.created, &created);
        } else {
            create_refused::report(run, &subject, &created);
        }
        let Some(object) = self.object else {
            return Ok(());
        };
        // What can be created as before can stay as before.
        let is_suspect = run.results.violations.len() > seen || self.trial.status.is_some();
        if is_suspect || self.trial.shrinks {
            object.examine_briefly(run, self.trial.shrinks).await?;
        }
        if self.trial.overflows && run.results.violations.len() == seen {
            number_overflows::check(run, &object, &self.trial.place).await?;
        }
        for (ask, before) in &self.answers {
            object.ask_again(run, ask, before).await?;
        }
        Ok(())
    }
}
