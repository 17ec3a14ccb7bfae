//! `ownership-erased`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Definition, Rule};
use crate::{
    check::{
        crd_run::{CrdRun, Subject},
        manifest::APPLIER,
        repro::{Purpose, ReproStep},
    },
    model::{
        FieldPath,
        owners::{self, Owner},
    },
    scenario::{OneOrMany, expect::Condition, verbs::Action},
};

pub(super) const DEFINITION: Definition = Definition {
    id: "ownership-erased",
    title: "A write erases other managers' ownership",
    hits: "users of server-side apply: conflicts go unseen, and fields dropped from a \
        manifest stay",
    remedy: "give every version the same fields and defaults, or add a conversion webhook",
    takes_two_releases: |_| false,
    // The server cannot read such an object with the new schema, whoever writes to it.
    follows_from: |violation, other| {
        other.rule == Rule::ApplyRefused
            && other.has_change_of(violation)
            && !violation.versions.is_crossing()
    },
};

/// `step` turned `before` into `after`.
pub(in crate::check) fn check(
    run: &mut CrdRun<'_>,
    subject: &Subject,
    step: &ReproStep,
    before: &Value,
    after: &Value,
) {
    let appliers: &[&str] = match step.step.action {
        Action::Apply(_) => &[APPLIER],
        _ => &[],
    };
    let erased = owners::erased(before, after, appliers);
    if erased.is_empty() {
        return;
    }
    let labels: Vec<String> = erased.iter().map(Owner::label).collect();
    let message = format!(
        "the write succeeds, and managedFields loses {}",
        labels.join(", ")
    );
    let remaining = owners::of(after);
    let remaining: BTreeSet<String> = remaining.iter().map(|it| it.manager.to_owned()).collect();
    let last = step.expecting([Condition::Managers(OneOrMany(Vec::from_iter(remaining)))]);
    let rule = Rule::OwnershipErased;
    let mut violation = run.violation(subject, rule, message, vec![last], FieldPath::default());
    if erased.iter().all(|owner| owner.manager != APPLIER) {
        violation.repro.needs = vec![Purpose::SecondManager, Purpose::StatusWriter];
    }
    run.report(violation);
}
