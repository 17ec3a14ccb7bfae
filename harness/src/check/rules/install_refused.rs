//! `install-refused`.

use super::{Definition, Rule, refusal};
use crate::check::{
    crd_run::{CrdRun, Subject},
    repro::Attempt,
    violation::Violation,
};

pub(super) const DEFINITION: Definition = Definition {
    id: "install-refused",
    title: "The CRD does not install",
    hits: "everyone who installs this release",
    remedy: "correct what the server names; a change of scope needs a new CRD",
    takes_two_releases: |_| false,
    follows_from: |_, _| false,
};

/// `version` is the one that it is about, if any is.
pub(in crate::check) fn report(run: &mut CrdRun<'_>, refused: &Attempt, version: Option<&str>) {
    refusal::report(run, &Subject::crd(version), Rule::InstallRefused, refused);
}

/// Whether `violation` shows that the server refuses `crd` even on an empty cluster.
pub(super) fn shows_invalid(violation: &Violation, crd: &str) -> bool {
    let installs = violation
        .repro
        .steps
        .iter()
        .filter_map(|it| it.installed_file());
    violation.rule == Rule::InstallRefused && violation.crd == crd && installs.count() == 1
}
