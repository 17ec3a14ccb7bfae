//! The findings that one change has caused, which people are told of together.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{Shown, listed};
use crate::check::{Change, Finding, Report};

const MAX_CHANGES: usize = 3;

pub(in crate::report) struct Cause<'a> {
    pub report: &'a Report,
    /// Worst first, and never none.
    pub findings: Vec<&'a Finding>,
}

impl<'a> Cause<'a> {
    /// Worst first. Ignored and folded findings are left out.
    pub fn all(report: &'a Report, shown: Shown) -> Vec<Self> {
        let mut by_cause = IndexMap::<_, Vec<&Finding>>::new();
        for (index, finding) in report.findings.iter().enumerate() {
            if finding.ignored_because.is_some() || shown.folds(finding) {
                continue;
            }
            let causes = finding.changes.iter().map(|id| report.changes[*id].cause());
            let causes: BTreeSet<String> = causes.collect();
            let by_itself = causes.is_empty().then_some(index);
            let key = (causes, by_itself, finding.severity, finding.is_rollback);
            by_cause.entry(key).or_default().push(finding);
        }
        by_cause
            .into_values()
            .map(|findings| Self { report, findings })
            .collect()
    }

    pub fn worst(&self) -> &'a Finding {
        self.findings[0]
    }

    /// The first finding of each rule.
    pub fn by_rule(&self) -> Vec<&'a Finding> {
        let mut rules = BTreeSet::new();
        self.findings
            .iter()
            .copied()
            .filter(|it| rules.insert(it.rule))
            .collect()
    }

    pub fn changes(&self) -> Vec<&'a Change> {
        let ids = self.findings.iter().flat_map(|it| &it.changes);
        let mut changes: Vec<&Change> = BTreeSet::from_iter(ids)
            .into_iter()
            .map(|id| &self.report.changes[*id])
            .collect();
        // The one that the message is about comes first.
        changes.sort_by_key(|change| change.place != self.worst().place);
        changes
    }

    /// Each is a label and a line.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let worst = self.worst();
        let all = |part: fn(&Finding) -> &BTreeSet<String>| {
            BTreeSet::from_iter(self.findings.iter().flat_map(|it| part(it)).cloned())
        };
        let mut rows = Vec::new();
        let mut fields = all(|it| &it.fields);
        let changes = self.changes();
        let named = worth_naming(&changes);
        for change in &named {
            rows.push(("change", change.to_string()));
            rows.extend(change.place.as_ref().map(|it| ("at", it.to_string())));
            fields.retain(|it| !change.is_to(it));
        }
        if changes.is_empty() {
            rows.extend(worst.place.as_ref().map(|it| ("at", it.to_string())));
        }
        let unnamed = changes.len() - named.len();
        if unnamed > 0 {
            rows.push(("and", format!("{unnamed} more, which --changes lists")));
        }
        rows.push((
            "crd",
            listed(&self.findings.iter().map(|it| &it.crd).collect()),
        ));
        rows.push(("versions", listed(&all(|it| &it.versions))));
        rows.push(("fields", listed(&fields)));
        rows.push((
            "kubernetes",
            listed(&self.findings.iter().flat_map(|it| &it.kubernetes).collect()),
        ));
        rows.extend(self.by_rule().iter().map(|it| ("seen", it.message.clone())));
        if worst.is_preexisting {
            rows.push(("since", "the old release has it too".to_owned()));
        }
        rows.extend(worst.why.clone().map(|it| ("why", it)));
        rows.push(("hits", worst.rule.definition().hits.to_owned()));
        rows.push(("remedy", worst.remedy.clone()));
        let scenarios = self.findings.iter().filter_map(|it| it.scenario.as_ref());
        rows.extend(scenarios.map(|path| ("scenario", path.display().to_string())));
        rows.retain(|(_, value)| !value.is_empty());
        rows
    }

    pub fn details(&self) -> String {
        let row = |(label, value): (_, String)| {
            format!("{label:>12}  {}\n", value.replace(char::is_control, " "))
        };
        self.rows().into_iter().map(row).collect()
    }
}

/// The first few, and one for each further field that is removed or whose edits are restricted. A
/// release tends to do that to many fields at once, and the one that matters may be any of them.
fn worth_naming<'a>(changes: &[&'a Change]) -> Vec<&'a Change> {
    let mut fields = BTreeSet::new();
    let mut named = Vec::new();
    for change in changes {
        let is_another_field = fields.insert(change.field());
        let is_grave = change.restricts_edits() || change.removes_a_field();
        if named.len() < MAX_CHANGES || (is_another_field && is_grave) {
            named.push(*change);
        }
    }
    named
}
