//! Writes findings as scenarios, each as small as still shows its fault.

use std::{collections::BTreeSet, fs, io, path::Path};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Finding, Gap, Report, crd::NOWHERE, lab::CONVERTER, release, witness::Witness};
use crate::{
    runner::Harness,
    scenario::{FORMAT, Scenario, escape_references, yaml},
    steps::StepError,
    support::Scratch,
    transcript::Snapshots,
};

const HEADER: &str =
    "# Written by `skewer check --emit`, which overwrites it. Remove this line to keep it.\n";

/// Writes `folder/NAME/scenario.yaml` for each finding, and its snapshot into `folder/snapshots`.
pub(crate) async fn emit(
    harness: &Harness,
    report: &mut Report,
    folder: &Path,
    parallelism: usize,
) -> Result<(), StepError> {
    let mut taken = BTreeSet::new();
    let named = report
        .findings
        .iter_mut()
        .filter(|finding| finding.ignored_because.is_none())
        .map(|finding| {
            let stem = format!(
                "{}-{}",
                release::file_stem(&finding.crd),
                finding.rule.wording().id
            );
            let names = (1..).map(|number| {
                if number == 1 {
                    stem.clone()
                } else {
                    format!("{stem}-{number}")
                }
            });
            let is_free = |name: &String| {
                let is_ours = fs::read(folder.join(name).join("scenario.yaml"))
                    .is_ok_and(|text| text.starts_with(HEADER.as_bytes()));
                (is_ours || !folder.join(name).exists()) && taken.insert(name.clone())
            };
            ({ names }.find(is_free).unwrap_or_default(), finding)
        });
    let named: Vec<_> = named.collect();
    let one = async |(name, finding): (String, &mut Finding)| {
        let (witness, transcript) = match shrink(harness, finding).await? {
            Ok(shrunk) => shrunk,
            Err(unmet) => {
                let what = format!("a scenario for {}", finding.rule.wording().id);
                return Ok(Some(Gap {
                    crd: finding.crd.clone(),
                    what,
                    reason: format!("it does not replay: {unmet}"),
                }));
            }
        };
        let place = folder.join(&name);
        let unwritable = |error: &dyn std::fmt::Display| {
            StepError::Failed(format!("cannot write {}: {error}", place.display()))
        };
        write(&place, finding, &witness).map_err(|error| unwritable(&error))?;
        let snapshots = Snapshots::new(folder.join("snapshots"));
        snapshots
            .update(&name, Some(finding.witness.0), &transcript)
            .map_err(|error| unwritable(&error))?;
        finding.scenario = Some(place);
        Ok(None)
    };
    let results: Vec<Result<_, StepError>> = stream::iter(named)
        .map(one)
        .buffer_unordered(parallelism)
        .collect()
        .await;
    results
        .into_iter()
        .try_for_each(|gap| gap.map(|gap| report.gaps.extend(gap)))
}

/// A witness and its transcript, or else the first of its expectations that did not hold.
type Replayed = Result<(Witness, String), String>;

/// All cuts at once is what usually works. Failing that, each is tried by itself.
async fn shrink(harness: &Harness, finding: &Finding) -> Result<Replayed, StepError> {
    let (whole, cuts) = (&finding.witness.1, finding.witness.1.cuts());
    let mut smallest = replay(harness, finding, whole.cut(&cuts)).await?;
    if smallest.is_ok() || cuts.is_empty() {
        return Ok(smallest);
    }
    for cut in cuts.iter().filter(|_| cuts.len() > 1) {
        let candidate = smallest
            .as_ref()
            .map_or(whole, |(witness, _)| witness)
            .cut(&[*cut]);
        smallest = replay(harness, finding, candidate).await?.or(smallest);
    }
    if smallest.is_ok() {
        Ok(smallest)
    } else {
        replay(harness, finding, whole.clone()).await
    }
}

async fn replay(
    harness: &Harness,
    finding: &Finding,
    witness: Witness,
) -> Result<Replayed, StepError> {
    let scratch = Scratch::new()?;
    let place = scratch.path().join("finding");
    write(&place, finding, &witness)?;
    let scenario =
        Scenario::load(&place).map_err(|problem| StepError::Failed(problem.to_string()))?;
    let replay = harness
        .replay_or_break(&scenario, finding.witness.0)
        .await?;
    Ok(replay
        .unmet
        .first()
        .map_or(Ok((witness, replay.transcript)), |unmet| {
            Err(unmet.message().to_owned())
        }))
}

fn write(folder: &Path, finding: &Finding, witness: &Witness) -> io::Result<()> {
    let steps: Vec<&Value> = witness.acts.iter().map(|act| &act.step).collect();
    let wording = finding.rule.wording();
    let head = json!({
        "apiVersion": FORMAT,
        "kind": "Scenario",
        "title": format!("{}: {}", finding.crd, finding.title()),
        "description": format!("Seen on Kubernetes {}. It hits {}.", finding.witness.0, wording.hits),
        "workaround": wording.remedy,
        "steps": steps,
    });
    let mut files = vec![(
        "scenario.yaml".to_owned(),
        HEADER.to_owned() + &escape_references(&yaml::write(&head)),
    )];
    for (name, crd) in witness.acts.iter().filter_map(|act| act.installed_file()) {
        // Stand-ins, so that only these become references.
        let [url, bundle] = ["url", "caBundle"].map(|key| format!("__{CONVERTER}.{key}__"));
        let has_fixture = steps
            .iter()
            .any(|step| step.get("conversionWebhook").is_some());
        let (origin, authority) = if has_fixture {
            (url.as_str(), Some(bundle.as_str()))
        } else {
            (NOWHERE, None)
        };
        let text = escape_references(&yaml::write(
            &crd.undescribed().pointed_at(origin, authority),
        ));
        let refer = |text: String, mark: &String| {
            text.replace(mark, &format!("${{skewer.{}}}", mark.trim_matches('_')))
        };
        files.push((name.to_owned(), [url, bundle].iter().fold(text, refer)));
    }
    if !witness.bundle.is_empty() {
        let wanted = if steps.iter().any(|step| step.get("helm").is_some()) {
            "chart/"
        } else {
            "crds/"
        };
        files.extend(
            release::files(&witness.bundle)
                .into_iter()
                .filter(|(name, _)| name.starts_with(wanted)),
        );
    }
    // Clients install whole folders, so nothing may be left in them from an earlier time.
    for stale in ["crds", "chart"]
        .map(|name| folder.join(name))
        .iter()
        .filter(|path| path.exists())
    {
        fs::remove_dir_all(stale)?;
    }
    for (name, text) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}
