//! `client-refused`.

use super::{Definition, Rule, install_refused, refusal::message_with};
use crate::{
    check::{
        bundle::{Bundle, install, kubectl_apply, words},
        repro::ReproStep,
        violation::Violation,
    },
    model::HelmMajor,
    scenario::{expect::Condition, verbs::Helm},
    steps::StepError,
};

const HELM_INSTALL: &str = "helm install";

pub(super) const DEFINITION: Definition = Definition {
    id: "client-refused",
    title: "A common client cannot install the CRD",
    hits: "users who install with that client",
    remedy: "if it is too large, drop descriptions, or tell users to install with `kubectl \
        apply --server-side`",
    takes_two_releases: |_| false,
    follows_from: |violation, other| install_refused::shows_invalid(other, &violation.crd),
};

pub(in crate::check) async fn with_helm(bundle: &Bundle<'_>) -> Result<Vec<Violation>, StepError> {
    let helm = Helm {
        args: words(["install", "crds", "./chart", "--disable-openapi-validation"]),
        version: HelmMajor::Three,
        stdin: None,
    };
    check(bundle, ReproStep::new(HELM_INSTALL, helm)).await
}

pub(in crate::check) fn is_by_helm(violation: &Violation) -> bool {
    violation.rule == Rule::ClientRefused && violation.cause == HELM_INSTALL
}

/// It leaves the bundle installed.
pub(in crate::check) async fn with_kubectl(
    bundle: &Bundle<'_>,
) -> Result<Vec<Violation>, StepError> {
    let client_side = kubectl_apply("kubectl apply", "--dry-run=server");
    let mut violations = check(bundle, client_side).await?;
    violations.extend(check(bundle, install()).await?);
    Ok(violations)
}

async fn check(bundle: &Bundle<'_>, step: ReproStep) -> Result<Vec<Violation>, StepError> {
    let outcome = bundle.run_one(&step).await?;
    if outcome.succeeded() {
        return Ok(Vec::new());
    }
    let stderr = outcome.stderr().unwrap_or_default().lines();
    let errors: Vec<&str> = stderr.filter(|line| !line.starts_with("Warning")).collect();
    let violation = |crd, line: &str| {
        // kubectl begins a line otherwise when there is one error than when there are several.
        let words = line.split_once("is invalid: ").map_or(line, |(_, it)| it);
        let exit = outcome.exit().map(Condition::Exit);
        let last = step.expecting(exit.into_iter().chain([message_with(&[words])]));
        bundle.violation(Rule::ClientRefused, crd, step.name(), words, vec![last])
    };
    let mut violations = Vec::new();
    for crd in bundle.crds {
        let quoted = format!("\"{}\"", crd.name());
        if let Some(line) = errors.iter().find(|line| line.contains(&quoted)) {
            violations.push(violation(Some(crd), line));
        }
    }
    if violations.is_empty() {
        violations.push(violation(None, errors.last().unwrap_or(&"")));
    }
    Ok(violations)
}
