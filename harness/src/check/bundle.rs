//! What concerns a release's CRDs together: the clients that install them, discovery and OpenAPI.

use std::{io, sync::Arc, time::Duration};

use super::{
    CheckError,
    crd::{Crd, NOWHERE},
    repro::{Repro, ReproStep},
    rules::{Rule, client_refused, unpublished},
    violation::Violation,
};
use crate::{
    explore::{Driver, Runner},
    model::Minor,
    record::Outcome,
    scenario::{TimeSpan, Word, verbs::Kubectl},
    steps::StepError,
    support::{Scratch, blocking},
};

/// What a finding that belongs to no one CRD has for a name.
pub(super) const WHOLE: &str = "(all CRDs)";

/// A name that is safe as a file's, whatever a CRD is called.
pub(super) fn file_stem(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
    let safe = name.replace(|c| !is_safe(c), "-");
    safe.trim_matches(['.', '-']).chars().take(180).collect()
}

/// The files that the clients read: the folder `crds`, and a `chart` that has them as templates.
pub(super) fn files(crds: &[Arc<Crd>]) -> Vec<(String, String)> {
    let mut files = vec![chart_file()];
    for (name, text) in crds.iter().map(|crd| stem_and_text(crd)) {
        let template = text.replace("{{", r#"{{ "{{" }}"#);
        files.push((format!("chart/templates/{name}.yaml"), template));
        files.push((format!("crds/{name}.json"), text));
    }
    files
}

/// A `chart` that has them in its own folder `crds`.
fn files_without_templates(crds: &[Arc<Crd>]) -> Vec<(String, String)> {
    let texts = crds.iter().map(|crd| stem_and_text(crd));
    let files = texts.map(|(name, text)| (format!("chart/crds/{name}.json"), text));
    files.chain([chart_file()]).collect()
}

fn chart_file() -> (String, String) {
    let chart = "apiVersion: v2\nname: crds\nversion: 1.0.0\n";
    ("chart/Chart.yaml".to_owned(), chart.to_owned())
}

fn stem_and_text(crd: &Crd) -> (String, String) {
    let text = format!("{:#}\n", crd.pointed_at(NOWHERE, None));
    (file_stem(crd.name()), text)
}

async fn folder_with(files: Vec<(String, String)>) -> io::Result<Scratch> {
    blocking(move || {
        let folder = Scratch::new()?;
        for (name, text) in files {
            folder.write(&name, text)?;
        }
        Ok(folder)
    })
    .await
}

pub(super) fn words<const N: usize>(words: [&str; N]) -> Vec<Word> {
    words.map(|word| Word(word.to_owned())).into()
}

pub(super) fn kubectl_apply(name: &str, flag: &str) -> ReproStep {
    let kubectl = Kubectl {
        args: words(["apply", "-f", "crds", flag]),
        version: None,
        stdin: None,
        keep_cache: false,
    };
    ReproStep::new(name, kubectl)
}

/// kubectl writes one CRD after the other, so the same one always loses a conflict of names.
pub(super) fn install() -> ReproStep {
    kubectl_apply("kubectl apply --server-side", "--server-side")
}

pub(super) async fn check(
    runner: &Runner,
    minor: Minor,
    crds: &[Arc<Crd>],
) -> Result<Vec<Violation>, CheckError> {
    let folder = folder_with(files(crds)).await?;
    // Each client gets an empty cluster.
    let with_kubectl = async |driver: &Driver<'_>| {
        let bundle = Bundle { driver, crds };
        let mut violations = client_refused::with_kubectl(&bundle).await?;
        violations.extend(unpublished::check(&bundle).await?);
        Ok(violations)
    };
    let mut violations = with_helm(runner, minor, &folder, crds).await?;
    violations.extend(runner.drive(minor, folder.path(), with_kubectl).await?);
    Ok(violations)
}

/// Helm's record of a release holds a template twice, and a file in `crds` once.
pub(super) async fn installs_without_templates(
    runner: &Runner,
    minor: Minor,
    crds: &[Arc<Crd>],
) -> Result<bool, CheckError> {
    let folder = folder_with(files_without_templates(crds)).await?;
    Ok(with_helm(runner, minor, &folder, crds).await?.is_empty())
}

async fn with_helm(
    runner: &Runner,
    minor: Minor,
    folder: &Scratch,
    crds: &[Arc<Crd>],
) -> Result<Vec<Violation>, CheckError> {
    let install =
        async |driver: &Driver<'_>| client_refused::with_helm(&Bundle { driver, crds }).await;
    Ok(runner.drive(minor, folder.path(), install).await?)
}

/// A release's CRDs on a cluster whose programs start among their [`files`].
pub(super) struct Bundle<'a> {
    driver: &'a Driver<'a>,
    pub crds: &'a [Arc<Crd>],
}

impl Bundle<'_> {
    /// These steps take longer the more CRDs there are.
    pub async fn run(&self, step: &ReproStep) -> Result<Vec<Outcome>, StepError> {
        let mut step = step.step.clone();
        let seconds = 60 + 10 * self.crds.len() as u64;
        step.timeout = Some(TimeSpan(Duration::from_secs(seconds)));
        self.driver.run(&step).await
    }

    pub async fn run_one(&self, step: &ReproStep) -> Result<Outcome, StepError> {
        Ok(self.run(step).await?.pop().unwrap_or_default())
    }

    /// Its repro installs `crd`, or without one all of them.
    pub fn violation(
        &self,
        rule: Rule,
        crd: Option<&Arc<Crd>>,
        cause: &str,
        message: &str,
        steps: Vec<ReproStep>,
    ) -> Violation {
        let (name, bundle) = match crd {
            Some(crd) => (crd.name(), vec![crd.clone()]),
            None => (WHOLE, self.crds.to_vec()),
        };
        let repro = Repro {
            steps,
            bundle,
            ..Repro::default()
        };
        let message = format!("{cause}: {}", self.driver.masked(message));
        Violation {
            cause: cause.to_owned(),
            ..Violation::new(name, rule, message, repro)
        }
    }
}
