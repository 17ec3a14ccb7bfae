//! What to check, and the order of the work.

use std::{path::Path, sync::Arc};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{
    campaign::Campaign,
    crd::Crd,
    finding::{Evidence, Gap, Report, Sighting, group},
    ignore::Ignores,
    lab::CONVERTER,
    release,
    rule::Rule,
    specimen::Sample,
};
use crate::{
    model::{Json, Minor},
    runner::Harness,
    steps::StepError,
    support::Scratch,
};

/// Who converts for the CRDs that have a webhook.
pub(crate) enum Converter {
    Nobody,
    Url {
        url: String,
        ca_file: Option<String>,
    },
    Command(Vec<String>),
}

impl Converter {
    pub(super) fn is_given(&self) -> bool {
        !matches!(self, Self::Nobody)
    }

    /// The name and keys of its `conversionWebhook` step.
    pub(super) fn fixture(&self) -> (&'static str, Value) {
        match self {
            Self::Nobody => (
                "The conversion webhook is a closed port",
                json!({"name": CONVERTER, "state": "down"}),
            ),
            Self::Url { url, ca_file } => (
                "Use the real conversion webhook",
                json!({"name": CONVERTER, "url": url, "caFile": ca_file}),
            ),
            Self::Command(words) => (
                "Start the real conversion webhook",
                json!({"name": CONVERTER, "command": words}),
            ),
        }
    }
}

pub(crate) struct Check {
    pub old: Option<Vec<Arc<Crd>>>,
    pub new: Vec<Arc<Crd>>,
    pub samples: Vec<Sample>,
    pub converter: Converter,
    pub assumes_migrated: bool,
    pub parallelism: usize,
}

impl Check {
    /// `finished` hears of each CRD as it is done.
    pub async fn run(
        &self,
        harness: &Harness,
        minors: &[Minor],
        ignores: &Ignores,
        finished: &dyn Fn(&str, Minor),
    ) -> Result<Report, StepError> {
        let (mut report, mut sightings) = (
            Report {
                gaps: self.idle_input().collect(),
                ..Report::default()
            },
            Vec::new(),
        );
        for &minor in minors {
            // The survey is the longest job, and the larger CRDs come next.
            let mut crds: Vec<_> = self.new.iter().collect();
            crds.sort_by_cached_key(|crd| std::cmp::Reverse(crd.0.to_string().len()));
            let job = async |crd: Option<&Arc<Crd>>| {
                let evidence = match crd {
                    Some(crd) => self.crd(harness, minor, crd).await,
                    None => self.release(harness, minor).await,
                };
                let name = crd.map_or(release::WHOLE, |crd| crd.name());
                evidence.iter().for_each(|_| finished(name, minor));
                (name.to_owned(), evidence)
            };
            let jobs = stream::iter([None].into_iter().chain(crds.into_iter().map(Some)));
            // Every job is run to its end, since only that shuts its cluster down.
            let mut results: Vec<_> = jobs
                .map(job)
                .buffer_unordered(self.parallelism)
                .collect()
                .await;
            results.sort_by(|a, b| a.0.cmp(&b.0));
            let mut seen = Vec::new();
            for (name, evidence) in results {
                let evidence = evidence?;
                if name != release::WHOLE {
                    report
                        .objects
                        .entry(name)
                        .or_default()
                        .extend(evidence.objects);
                }
                report.gaps.extend(evidence.gaps);
                seen.extend(evidence.sightings);
            }
            // No client can install what the server refuses.
            let is_invalid = |it: &&Sighting| {
                it.rule == Rule::InstallRefused
                    && it
                        .witness
                        .acts
                        .iter()
                        .filter(|act| act.installed_file().is_some())
                        .count()
                        == 1
            };
            let invalid: Vec<String> = seen
                .iter()
                .filter(is_invalid)
                .map(|it| it.crd.clone())
                .collect();
            seen.retain(|it| {
                !(matches!(it.rule, Rule::ClientRefused | Rule::Unpublished)
                    && invalid.contains(&it.crd))
            });
            // What fails at its own version fails at the others too.
            let cause = |it: &Sighting| (it.crd.clone(), it.field.clone(), it.cause.clone());
            let at_home: Vec<_> = seen
                .iter()
                .filter(|it| it.rule == Rule::ApplyRefused)
                .map(cause)
                .collect();
            seen.retain(|it| {
                it.rule != Rule::MoveRefused || it.is_rollback || !at_home.contains(&cause(it))
            });
            seen.iter_mut()
                .for_each(|sighting| sighting.ignored_because = ignores.reason_for(sighting));
            sightings.extend(seen.into_iter().map(|sighting| (minor, sighting)));
        }
        report.findings = group(sightings);
        Ok(report)
    }

    fn old_of(&self, name: &str) -> Option<&Arc<Crd>> {
        self.old.iter().flatten().find(|old| old.name() == name)
    }

    /// What was given and has nothing to be checked against.
    fn idle_input(&self) -> impl Iterator<Item = Gap> {
        let gap = |crd: &str, what: &str, reason: &str| Gap {
            crd: crd.to_owned(),
            what: what.to_owned(),
            reason: reason.to_owned(),
        };
        let gone = self
            .old
            .iter()
            .flatten()
            .filter(|old| self.new.iter().all(|new| new.name() != old.name()));
        let unserved = self.samples.iter().filter_map(move |sample| {
            let (group, version) =
                crate::model::split_api_version(sample.manifest["apiVersion"].text());
            let is_of_kind =
                |crd: &&Arc<Crd>| crd.group() == group && sample.manifest["kind"] == crd.kind();
            let crd = self.new.iter().find(is_of_kind)?;
            let is_known =
                crd.serves(version) || self.old_of(crd.name()).is_some_and(|old| old.has(version));
            (!is_known).then(|| gap(crd.name(), &sample.label, "its version is not served"))
        });
        gone.map(move |old| gap(old.name(), "the whole CRD", "only the old release has it"))
            .chain(unserved)
    }

    async fn alone(
        &self,
        harness: &Harness,
        minor: Minor,
        crd: &Arc<Crd>,
    ) -> Result<Evidence, StepError> {
        harness
            .drive(minor, Path::new("."), async |driver| {
                Campaign::alone(self, driver, crd).await
            })
            .await
    }

    async fn crd(
        &self,
        harness: &Harness,
        minor: Minor,
        new: &Arc<Crd>,
    ) -> Result<Evidence, StepError> {
        let Some(old) = self.old_of(new.name()) else {
            return self.alone(harness, minor, new).await;
        };
        let upgrade = harness.drive(minor, Path::new("."), async |driver| {
            Campaign::upgrade(self, driver, old, new).await
        });
        let (mut evidence, is_installed) = upgrade.await?;
        if !is_installed {
            let alone = self.alone(harness, minor, new).await?;
            evidence.sightings.extend(alone.sightings);
            evidence.gaps.extend(alone.gaps);
            evidence.objects = alone.objects;
        }
        let needs_an_upgrade = |it: &Sighting| {
            matches!(
                it.rule,
                Rule::StoredVersion
                    | Rule::StaleVersion
                    | Rule::VersionUnserved
                    | Rule::CreateRefused
                    | Rule::DefaultAppears
            )
        };
        if !evidence
            .sightings
            .iter()
            .all(|it| needs_an_upgrade(it) || (it.is_rollback && it.rule == Rule::DataLost))
        {
            mark_preexisting(
                &mut evidence.sightings,
                &self.alone(harness, minor, old).await?.sightings,
            );
        }
        Ok(evidence)
    }

    async fn release(&self, harness: &Harness, minor: Minor) -> Result<Evidence, StepError> {
        let mut sightings = survey(harness, minor, &self.new).await?;
        let is_blamed = |crd: &&Arc<Crd>| {
            sightings.iter().any(|it| {
                it.witness
                    .bundle
                    .iter()
                    .any(|blamed| blamed.name() == crd.name())
            })
        };
        let old: Vec<_> = self
            .old
            .iter()
            .flatten()
            .filter(is_blamed)
            .cloned()
            .collect();
        if !old.is_empty() {
            mark_preexisting(&mut sightings, &survey(harness, minor, &old).await?);
        }
        Ok(Evidence {
            sightings,
            ..Evidence::default()
        })
    }
}

async fn survey(
    harness: &Harness,
    minor: Minor,
    crds: &[Arc<Crd>],
) -> Result<Vec<Sighting>, StepError> {
    let folder = Scratch::new()?;
    release::files(crds)
        .into_iter()
        .try_for_each(|(name, text)| folder.write(&name, text).map(drop))?;
    let mut sightings = harness
        .drive(minor, folder.path(), async |driver| {
            release::with_helm(driver, crds).await
        })
        .await?;
    sightings.extend(
        harness
            .drive(minor, folder.path(), async |driver| {
                release::with_kubectl(driver, crds).await
            })
            .await?,
    );
    Ok(sightings)
}

fn mark_preexisting(sightings: &mut Vec<Sighting>, of_old: &[Sighting]) {
    sightings
        .iter_mut()
        .for_each(|it| it.is_preexisting = of_old.iter().any(|old| old.is_same_fault(it)));
    // Going back to a release brings its faults back, which is no news.
    sightings.retain(|it| !(it.is_rollback && it.is_preexisting));
}
