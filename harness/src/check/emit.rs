//! Writes findings as scenarios, each as small as still shows its violation.

use std::{collections::BTreeSet, fs, io, path::Path};

use futures::{StreamExt, stream};
use serde_json::json;

use super::{
    CheckError, Finding, NotChecked, Report, bundle,
    converter::CONVERTER,
    crd::{Crd, NOWHERE},
    repro::{Repro, ReproStep},
};
use crate::{
    explore::{Runner, Shrinker},
    scenario::{FILE_NAME, FORMAT, Scenario, escape_references, verbs::Action, yaml},
    support::{Scratch, blocking},
    transcript::{self, Snapshots},
};

const HEADER: &str =
    "# Written by `skewer check --emit`, which overwrites it. Remove this line to keep it.\n";

/// The name and the text of each file of a scenario.
type Files = Vec<(String, String)>;

enum Replayed {
    Held {
        repro: Repro,
        transcript: String,
    },
    /// With the first expectation that did not hold.
    Unmet(String),
}

/// Writes `folder/NAME/scenario.yaml` for each finding, and its snapshot into `folder/snapshots`.
pub(crate) async fn emit(
    runner: &Runner,
    report: &mut Report,
    folder: &Path,
    parallelism: usize,
) -> Result<(), CheckError> {
    let mut taken = BTreeSet::new();
    let mut jobs = Vec::new();
    for finding in &mut report.findings {
        if finding.ignored_because.is_none() {
            let name = free_name(finding, folder, &mut taken).await;
            jobs.push(emit_one(runner, finding, folder, name));
        }
    }
    // Every job is run to its end, since only that shuts its cluster down.
    let results: Vec<_> = stream::iter(jobs)
        .buffer_unordered(parallelism)
        .collect()
        .await;
    for result in results {
        report.not_checked.extend(result?);
    }
    Ok(())
}

/// A name that no other finding has, and that overwrites nothing of the user's.
async fn free_name(finding: &Finding, folder: &Path, taken: &mut BTreeSet<String>) -> String {
    let stem = format!(
        "{}-{}",
        bundle::file_stem(&finding.crd),
        finding.rule.definition().id
    );
    let mut name = stem.clone();
    for number in 2.. {
        let place = folder.join(&name);
        if blocking(move || may_overwrite(&place)).await && taken.insert(name.clone()) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    name
}

fn may_overwrite(place: &Path) -> bool {
    let scenario = fs::read(place.join(FILE_NAME));
    scenario.is_ok_and(|text| text.starts_with(HEADER.as_bytes())) || !place.exists()
}

async fn emit_one(
    runner: &Runner,
    finding: &mut Finding,
    folder: &Path,
    name: String,
) -> Result<Option<NotChecked>, CheckError> {
    let (repro, transcript) = match shrink(runner, finding).await? {
        Replayed::Held { repro, transcript } => (repro, transcript),
        Replayed::Unmet(unmet) => {
            return Ok(Some(NotChecked {
                crd: finding.crd.clone(),
                what: format!("a scenario for {}", finding.rule.definition().id),
                reason: format!("it does not replay: {unmet}"),
            }));
        }
    };
    let files = files(finding, &repro);
    let snapshots = Snapshots::new(folder.join("snapshots"));
    let minor = finding.seen_on;
    let folder = folder.join(&name);
    let save = move || {
        if let Err(source) = write(&folder, files) {
            return Err(CheckError::WriteScenario { folder, source });
        }
        match snapshots.update(&name, Some(minor), &transcript) {
            Ok(()) => Ok(folder),
            Err(source) => Err(CheckError::WriteSnapshot { folder, source }),
        }
    };
    finding.scenario = Some(blocking(save).await?);
    Ok(None)
}

async fn shrink(runner: &Runner, finding: &Finding) -> Result<Replayed, CheckError> {
    let whole = &finding.repro;
    // The shrinker begins at the end.
    let reductions = Vec::from_iter(whole.reductions().into_iter().rev());
    let mut shrinker = Shrinker::new(reductions.len());
    let mut smallest = None;
    while let Some(chosen) = shrinker.propose() {
        let without = Vec::from_iter(chosen.iter().rev().map(|&index| reductions[index]));
        let replayed = replay(runner, finding, whole.reduced(&without)).await?;
        if matches!(replayed, Replayed::Held { .. }) {
            shrinker.accept(chosen);
            smallest = Some(replayed);
        }
    }
    match smallest {
        Some(replayed) => Ok(replayed),
        None => replay(runner, finding, whole.clone()).await,
    }
}

/// From files, so that what is tried is what the user gets.
async fn replay(runner: &Runner, finding: &Finding, repro: Repro) -> Result<Replayed, CheckError> {
    let files = files(finding, &repro);
    let load = move || {
        let scratch = Scratch::new()?;
        let folder = scratch.path().join("finding");
        write(&folder, files)?;
        let scenario = Scenario::load(&folder).map_err(CheckError::LoadScenario)?;
        Ok::<_, CheckError>((scratch, scenario))
    };
    let (_scratch, scenario) = blocking(load).await?;
    let record = runner.run(&scenario, finding.seen_on).await?;
    Ok(match record.unmet.first() {
        Some(unmet) => Replayed::Unmet(unmet.message().to_owned()),
        None => Replayed::Held {
            repro,
            transcript: transcript::render(&scenario, &record),
        },
    })
}

fn files(finding: &Finding, repro: &Repro) -> Files {
    let rule = finding.rule.definition();
    let mut scenario = json!({
            "apiVersion": FORMAT,
            "kind": "Scenario",
            "title": format!("{}: {}", finding.crd, finding.title()),
            "description": format!("Seen on Kubernetes {}. It hits {}.", finding.seen_on, rule.hits),
            "workaround": finding.remedy,
    });
    if finding.rule.has_its_own_minor() {
        scenario["kubernetes"] = format!("<={}", finding.seen_on).into();
    }
    scenario["steps"] = repro.written().into();
    let text = escape_references(&yaml::write(&scenario));
    let mut files = vec![(FILE_NAME.to_owned(), format!("{HEADER}{text}"))];

    let has_converter = repro.steps.iter().any(ReproStep::starts_converter);
    for (name, crd) in repro.steps.iter().filter_map(ReproStep::installed_file) {
        files.push((name.to_owned(), crd_file(crd, has_converter)));
    }
    if !repro.bundle.is_empty() {
        let is_helm = |it: &ReproStep| matches!(it.step.action, Action::Helm(_));
        let wanted = if repro.steps.iter().any(is_helm) {
            "chart/"
        } else {
            "crds/"
        };
        let all = bundle::files(&repro.bundle).into_iter();
        files.extend(all.filter(|(name, _)| name.starts_with(wanted)));
    }
    files
}

fn crd_file(crd: &Crd, has_converter: bool) -> String {
    let written = |origin, ca_bundle| {
        let manifest = crd.undescribed().pointed_at(origin, ca_bundle);
        escape_references(&yaml::write(&manifest))
    };
    if !has_converter {
        return written(NOWHERE, None);
    }
    // Stand-ins go through the escaping, so that only these become references.
    let [url, ca_bundle] = ["url", "caBundle"].map(|key| format!("__{CONVERTER}.{key}__"));
    written(&url, Some(&ca_bundle))
        .replace(&url, &format!("${{skewer.{CONVERTER}.url}}"))
        .replace(&ca_bundle, &format!("${{skewer.{CONVERTER}.caBundle}}"))
}

fn write(folder: &Path, files: Files) -> io::Result<()> {
    // Clients install whole folders, so nothing may be left in them from an earlier time.
    for stale in ["crds", "chart"].map(|name| folder.join(name)) {
        if stale.exists() {
            fs::remove_dir_all(stale)?;
        }
    }
    for (name, text) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}
