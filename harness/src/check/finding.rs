//! Violations grouped by cause, and all else that a check reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{
    change::{Change, ChangeId, Verdict, remedy},
    input::Place,
    repro::Repro,
    rules::{Rule, Severity},
    violation::Violation,
};
use crate::model::Minor;

pub(crate) struct Finding {
    pub crd: String,
    pub rule: Rule,
    pub severity: Severity,
    /// Why it has that severity, where the rule alone does not say.
    pub why: Option<String>,
    /// It was seen on the way back to the old release.
    pub is_rollback: bool,
    /// The old release has it by itself.
    pub is_preexisting: bool,
    pub ignored_because: Option<String>,
    pub versions: BTreeSet<String>,
    pub fields: BTreeSet<String>,
    pub kubernetes: BTreeSet<Minor>,
    /// The server's words, or what it did, in the smallest example.
    pub message: String,
    /// The changes behind it, as positions among the report's. They have one cause.
    pub changes: BTreeSet<ChangeId>,
    /// Where the change is, or else the CRD.
    pub place: Option<Place>,
    pub remedy: String,
    /// Where `--emit` wrote it.
    pub scenario: Option<PathBuf>,
    pub(super) repro: Repro,
    /// The minor that `repro` was seen on.
    pub(super) seen_on: Minor,
}

impl Finding {
    pub fn fails(&self) -> bool {
        self.severity == Severity::Error && self.ignored_because.is_none()
    }

    pub fn title(&self) -> String {
        let when = if self.is_rollback {
            ", on rollback"
        } else {
            ""
        };
        format!("{}{when}", self.rule.definition().title)
    }
}

/// Something that was not checked, and so has not passed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NotChecked {
    pub crd: String,
    pub what: String,
    pub reason: String,
}

/// For each served version, the labels of the manifests that the server accepted.
pub(crate) type ObjectsByVersion = BTreeMap<String, BTreeSet<String>>;

/// What one CRD, or the bundle of them, yields on one minor.
#[derive(Default)]
pub(super) struct Results {
    pub violations: Vec<Violation>,
    pub not_checked: BTreeSet<NotChecked>,
    pub objects: ObjectsByVersion,
    /// Each holds unless a violation is put down to the change.
    pub verdicts: Vec<(ChangeId, Verdict)>,
}

#[derive(Default)]
pub(crate) struct Report {
    pub findings: Vec<Finding>,
    pub changes: Vec<Change>,
    /// Why some part of the check could not be finished.
    pub problems: Vec<String>,
    pub not_checked: BTreeSet<NotChecked>,
    /// By CRD.
    pub objects: BTreeMap<String, ObjectsByVersion>,
}

/// Worst first. Each finding has the smallest repro among the violations that are to the point.
pub(super) fn group(mut violations: Vec<(Minor, Violation)>, changes: &[Change]) -> Vec<Finding> {
    violations.sort_by_cached_key(|(_, it)| {
        let is_by_chance = it
            .aim
            .as_ref()
            .is_some_and(|aim| Some(aim.change) != it.change);
        (is_by_chance, it.repro.size())
    });
    let mut findings = BTreeMap::new();
    for (minor, it) in violations {
        let rank = (
            it.ignored_because.clone(),
            it.severity,
            it.is_preexisting,
            it.is_rollback,
            it.rule,
        );
        let change = it.change.map(|id| &changes[id]);
        // Each new field would be a finding of its own, and all say the same.
        let is_routine = it.is_rollback || it.rule == Rule::DefaultAppears;
        let cause = change.filter(|_| !is_routine).map(Change::cause);
        let key = (
            rank,
            it.crd.clone(),
            cause.unwrap_or_else(|| it.cause.clone()),
        );
        let remedy = remedy(&it, change, minor);
        let finding = findings.entry(key).or_insert_with(|| Finding {
            crd: it.crd,
            rule: it.rule,
            severity: it.severity,
            why: it.why,
            is_rollback: it.is_rollback,
            is_preexisting: it.is_preexisting,
            ignored_because: it.ignored_because,
            versions: BTreeSet::new(),
            fields: BTreeSet::new(),
            kubernetes: BTreeSet::new(),
            message: it.message,
            changes: BTreeSet::new(),
            place: change.and_then(|it| it.place.clone()),
            remedy,
            scenario: None,
            repro: it.repro,
            seen_on: minor,
        });
        finding.versions.extend(it.versions.text());
        finding.fields.extend(it.field);
        finding.changes.extend(it.change);
        finding.kubernetes.insert(minor);
    }
    findings.into_values().collect()
}
