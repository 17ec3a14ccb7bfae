//! `unpublished`.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{Definition, Rule, install_refused};
use crate::{
    check::{
        bundle::{Bundle, install},
        crd::Crd,
        repro::ReproStep,
        violation::Violation,
    },
    model::Json,
    record::{Detail, Outcome},
    scenario::{
        OneOrMany,
        expect::Condition,
        verbs::{Discovery, Encoding, Get, OpenApi, OpenApiVersion},
    },
    steps::StepError,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "unpublished",
    title: "Discovery or OpenAPI lacks the CRD, or is unusable",
    hits: "kubectl, Helm and every client that reads them",
    remedy: "give each CRD of a group names of its own, and simplify the part of the schema \
        that is named",
    takes_two_releases: |_| false,
    follows_from: |violation, other| install_refused::shows_invalid(other, &violation.crd),
};

/// The bundle must have been installed.
pub(in crate::check) async fn check(bundle: &Bundle<'_>) -> Result<Vec<Violation>, StepError> {
    let mut violations = Vec::new();
    for encoding in [Encoding::Json, Encoding::Protobuf] {
        violations.extend(document(bundle, OpenApiVersion::V2, encoding, None).await?);
    }
    let groups: BTreeSet<&str> = bundle.crds.iter().map(|crd| crd.group()).collect();
    for group in groups {
        for served in discovery(bundle, group, &mut violations).await? {
            let found = document(bundle, OpenApiVersion::V3, Encoding::Json, Some(served));
            violations.extend(found.await?);
        }
    }
    Ok(violations)
}

/// Returns the group's versions that have a CRD in them.
async fn discovery(
    bundle: &Bundle<'_>,
    group: &str,
    violations: &mut Vec<Violation>,
) -> Result<BTreeSet<String>, StepError> {
    let action = Discovery {
        group: Some(group.to_owned()),
    };
    let read = ReproStep::new("Read discovery", action);
    let found = bundle.run_one(&read).await?.object.unwrap_or_default();
    let members = bundle.crds.iter().filter(|crd| crd.group() == group);
    let members: Vec<Arc<Crd>> = members.cloned().collect();
    let mut served = BTreeSet::new();
    for crd in &members {
        if crd.served().all(|version| is_listed(&found, crd, version)) {
            served.extend(crd.served().map(|version| crd.api_version(version)));
            continue;
        }
        let mut violation = unlisted(bundle, crd, &read).await?;
        // It may be another CRD of the group that has taken its names.
        violation.repro.bundle = members.clone();
        violations.push(violation);
    }
    Ok(served)
}

fn is_listed(discovery: &Value, crd: &Crd, version: &str) -> bool {
    let has_it = |resources: &Value| resources.items().contains(&crd.plural().into());
    let aggregated = &discovery["aggregated"];
    // An old server serves no aggregated discovery.
    has_it(&discovery["legacy"][version])
        && (!aggregated.is_object() || has_it(&aggregated[version]["resources"]))
}

async fn unlisted(
    bundle: &Bundle<'_>,
    crd: &Arc<Crd>,
    read_discovery: &ReproStep,
) -> Result<Violation, StepError> {
    let get = ReproStep::new("Read its conditions", crd.named(Get::default()));
    let stored = bundle.run_one(&get).await?.object.unwrap_or_default();
    let names = stored.condition("NamesAccepted");
    let why = if names["status"] == "False" {
        names["message"].text()
    } else {
        "it is not listed"
    };
    let brief = |it: &Value| json!({"type": it["type"], "status": it["status"]});
    let conditions: Value = stored["status"]["conditions"]
        .items()
        .iter()
        .map(brief)
        .collect();
    let steps = vec![
        install().expecting_anything(),
        read_discovery.expecting_anything(),
        get.expecting([Condition::Object(
            json!({"status": {"conditions": conditions}}),
        )]),
    ];
    Ok(bundle.violation(Rule::Unpublished, Some(crd), "discovery", why, steps))
}

async fn document(
    bundle: &Bundle<'_>,
    version: OpenApiVersion,
    encoding: Encoding,
    group: Option<String>,
) -> Result<Vec<Violation>, StepError> {
    let action = OpenApi {
        version,
        encoding,
        group,
        definitions: OneOrMany::default(),
    };
    let read = ReproStep::new("Read OpenAPI", action);
    let mut violations = Vec::new();
    for outcome in bundle.run(&read).await? {
        let (condition, problems) = problems_in(&outcome);
        for problem in problems {
            let crd = bundle.crds.iter().find(|crd| is_about(&problem, crd));
            let steps = vec![install(), read.expecting(condition.clone())];
            let cause = &outcome.asked;
            violations.push(bundle.violation(Rule::Unpublished, crd, cause, &problem, steps));
        }
    }
    Ok(violations)
}

/// What is wrong with a document, and the expectation that shows it.
fn problems_in(outcome: &Outcome) -> (Option<Condition>, Vec<String>) {
    if let Detail::OpenApi(document) = &outcome.detail {
        let unusable = Condition::Object(json!({"usable": false}));
        return (Some(unusable), document.problems.clone());
    }
    let status = outcome.code.map(|it| it.to_string()).unwrap_or_default();
    let refusal = format!("{status} {}", outcome.message().unwrap_or_default());
    let code = outcome.code.map(|code| Condition::Code(code.as_u16()));
    (code, vec![refusal.trim().to_owned()])
}

/// A problem begins with the name of its definition, such as `com.example.v1.Widget`.
fn is_about(problem: &str, crd: &Crd) -> bool {
    let reversed_group = crd.group().rsplit('.').collect::<Vec<_>>().join(".");
    let definition = problem.split(' ').next().unwrap_or_default();
    definition.starts_with(&reversed_group) && definition.split('.').any(|part| part == crd.kind())
}
