//! From what the jobs yield to a report: a verdict for each change, and a finding for each cause.

use std::collections::BTreeMap;

use super::{
    Check, CheckError,
    change::{Change, ChangeId, Verdict},
    finding::{NotChecked, Report, Results, group},
    ignore::Ignores,
    job::Job,
    rules::{Rule, Severity},
    violation::Violation,
};
use crate::{
    model::{FieldPath, Minor},
    support::counted,
};

pub(super) struct Conclusion<'a> {
    check: &'a Check,
    report: Report,
    violations: BTreeMap<Minor, Vec<Violation>>,
    /// The worst that any minor has given.
    verdicts: BTreeMap<ChangeId, Verdict>,
}

impl<'a> Conclusion<'a> {
    pub fn new(check: &'a Check, changes: Vec<Change>, not_checked: Vec<NotChecked>) -> Self {
        let names = check.new.crds.iter().map(|crd| crd.name().to_owned());
        Self {
            check,
            report: Report {
                changes,
                not_checked: not_checked.into_iter().collect(),
                objects: names.map(|name| (name, BTreeMap::new())).collect(),
                ..Report::default()
            },
            violations: BTreeMap::new(),
            verdicts: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, job: &Job<'_>, minor: Minor, results: Results) {
        if let Some(objects) = self.report.objects.get_mut(job.crd()) {
            objects.extend(results.objects);
        }
        self.report.not_checked.extend(results.not_checked);
        for (id, verdict) in results.verdicts {
            self.judge(id, verdict);
        }
        self.violations
            .entry(minor)
            .or_default()
            .extend(results.violations);
    }

    pub fn add_failure(&mut self, job: &Job<'_>, minor: Minor, error: &CheckError) {
        let what = format!("{job} on {minor}");
        // Nobody asked for that minor, so the check does not depend on its servers.
        if !matches!(job, Job::Oldest(_)) {
            self.report.problems.push(format!("{what}: {error}"));
            for id in 0..self.report.changes.len() {
                let change = &self.report.changes[id];
                if change.crd == job.crd() && change.is_open() {
                    self.judge(id, change.verdict.clone());
                }
            }
        }
        self.report.not_checked.insert(NotChecked {
            crd: job.crd().to_owned(),
            what,
            reason: error.to_string(),
        });
    }

    fn judge(&mut self, id: ChangeId, verdict: Verdict) {
        let known = self.verdicts.entry(id).or_insert(verdict.clone());
        *known = verdict.max(known.clone());
    }

    pub fn report(mut self, ignores: &Ignores) -> Report {
        let mut all = Vec::new();
        for (minor, violations) in std::mem::take(&mut self.violations) {
            for mut violation in violations {
                violation.ignored_because = ignores.reason_for(&violation);
                self.weigh(&mut violation);
                all.push((minor, violation));
            }
        }
        let mut report = self.report;
        for (id, verdict) in self.verdicts {
            report.changes[id].verdict = verdict;
        }
        report.not_checked.extend(unchecked(&report.changes));
        report.findings = group(without_consequences(all), &report.changes);
        let name = FieldPath::default().field("metadata").field("name");
        for finding in &mut report.findings {
            let place = finding.place.take();
            finding.place = place.or_else(|| self.check.new.place(&finding.crd, &name));
        }
        report
    }

    fn weigh(&mut self, violation: &mut Violation) {
        if violation.is_preexisting {
            violation.change = None;
            // Its users have long had to use another client.
            if self.check.only_new || violation.rule == Rule::ClientRefused {
                violation.severity = Severity::Note;
            }
        }
        // Neither says what the change does to the objects on the minors that were asked for.
        if let Some(id) = violation.change
            && !violation.is_rollback
            && !violation.rule.has_its_own_minor()
        {
            self.judge(id, Verdict::Breaks);
        }
    }
}

/// The violations that no other one explains.
fn without_consequences(all: Vec<(Minor, Violation)>) -> Vec<(Minor, Violation)> {
    let is_explained = |(minor, violation): &(Minor, Violation)| {
        let follows_from = violation.rule.definition().follows_from;
        all.iter().any(|(on, other)| {
            let is_comparable = on == minor || violation.rule.has_its_own_minor();
            is_comparable && (follows_from(violation, other) || violation.undoes(other))
        })
    };
    all.iter().filter(|it| !is_explained(it)).cloned().collect()
}

/// A line for each cause among the changes that were not checked.
fn unchecked(changes: &[Change]) -> Vec<NotChecked> {
    let mut by_cause = BTreeMap::<_, Vec<&Change>>::new();
    for change in changes {
        if let Verdict::NotChecked(reason) = &change.verdict {
            by_cause
                .entry((&change.crd, change.cause(), reason))
                .or_default()
                .push(change);
        }
    }
    let line = |((crd, _, reason), alike): ((&String, _, &String), Vec<&Change>)| {
        let mut what = alike[0].to_string();
        if alike.len() > 1 {
            what += &format!(", and {} alike", counted(alike.len() - 1, "change"));
        }
        if let Some(place) = &alike[0].place {
            what += &format!(" ({place})");
        }
        NotChecked {
            crd: crd.clone(),
            what,
            reason: reason.clone(),
        }
    };
    by_cause.into_iter().map(line).collect()
}
