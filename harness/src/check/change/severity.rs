//! How much a violation counts, once its change is known. An error is what a maintainer would act on.

use super::{Change, ChangeId, Kind};
use crate::{
    check::{
        aim::Likelihood,
        rules::{Rule, Severity},
        violation::Violation,
    },
    support::shortened,
};

const MAX_QUOTED_BYTES: usize = 160;

pub(super) fn weigh(violations: &mut [Violation], changes: &[Change]) {
    let is_blocking =
        |it: &&Violation| it.rule == Rule::StoredVersion && it.severity == Severity::Error;
    let blocked: Vec<ChangeId> = violations
        .iter()
        .filter(is_blocking)
        .filter_map(|it| it.change)
        .collect();
    for violation in violations {
        let Some(id) = violation.change else { continue };
        let change = &changes[id];
        let quoted = |sentence| format!("\"{}\"", shortened(sentence, MAX_QUOTED_BYTES));
        let likelihood = likelihood(violation, id, change);
        match &likelihood {
            Likelihood::FarFetched => violation.lower("it takes an object that few would have"),
            Likelihood::RuledOut(sentence) => {
                violation.lower(&format!("the old description said {}", quoted(sentence)));
            }
            _ if blocked.contains(&id) && follows_the_migration(violation) => {
                violation.lower("`stored-version` already blocks the upgrade");
            }
            _ if is_not_the_maintainers_doing(violation, change) => {
                violation.lower("the change comes with an embedded type of Kubernetes' own");
            }
            Likelihood::Offered(sentence) if is_refused_by_the_upgrade(violation) => {
                violation.raise(&format!("the old description said {}", quoted(sentence)));
            }
            _ if is_refused_by_the_upgrade(violation) && change.withdraws() => {
                violation.severity = Severity::Error;
            }
            _ => {}
        }
    }
}

/// A generated object may meet a change by chance. If every object that the search found is
/// ruled out, so is that one. Nor is an unlikely status likelier for being made for another change.
fn likelihood(violation: &Violation, id: ChangeId, change: &Change) -> Likelihood {
    let is_by_chance = violation.rule.refuses_an_object()
        && !violation.is_of_a_sample
        && !violation.versions.is_crossing();
    match (&violation.aim, &change.likelihood) {
        (Some(aim), _) if aim.change == id => aim.likelihood.clone(),
        (_, Likelihood::RuledOut(_)) if is_by_chance => change.likelihood.clone(),
        (Some(_), Likelihood::FarFetched) if is_by_chance && violation.is_in_status() => {
            Likelihood::FarFetched
        }
        _ => Likelihood::Plausible,
    }
}

/// Nobody gets that far, and skewer's migration is not the project's.
fn follows_the_migration(violation: &Violation) -> bool {
    matches!(
        violation.rule,
        Rule::MoveRefused | Rule::DataLost | Rule::WriteRefused
    )
}

/// What an embedded type now refuses, the object that is made from it was refused for already. That
/// is not so of a list's keys, since a pod may name a variable twice. A sample shows that it matters.
fn is_not_the_maintainers_doing(violation: &Violation, change: &Change) -> bool {
    let comes_with_the_type = match change.kind {
        Kind::FieldRemoved | Kind::Required | Kind::Keyword { .. } => true,
        Kind::Rule { .. } => !change.restricts_edits(),
        _ => false,
    };
    let is_about_the_crd = matches!(violation.rule, Rule::InstallRefused | Rule::TooNew);
    change.is_in_embedded_type
        && comes_with_the_type
        && !violation.is_of_a_sample
        && !is_about_the_crd
}

fn is_refused_by_the_upgrade(violation: &Violation) -> bool {
    matches!(violation.rule, Rule::CreateRefused | Rule::WriteRefused)
        && !violation.is_rollback
        && !violation.versions.is_crossing()
        && violation.aim.is_some()
}
