//! The findings that a team has accepted, each with its reason.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{rules::Rule, violation::Violation};
use crate::scenario::{
    Problem, Source, check_header,
    yaml::{self, Node},
};

#[derive(Default)]
pub(crate) struct Ignores(Vec<Entry>);

struct Entry {
    crd: String,
    rule: Rule,
    field: Option<String>,
    reason: String,
    /// What to say if it matches nothing.
    idle: Problem,
    is_used: AtomicBool,
}

impl Ignores {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let source = Source::read(path)?;
        let entries = Self::parse(&yaml::parse_one(&source)?);
        let mut entries = entries.map_err(|problem| problem.within(&source))?;
        for entry in &mut entries {
            entry.idle = entry.idle.clone().within(&source);
        }
        Ok(Self(entries))
    }

    fn parse(root: &Node) -> Result<Vec<Entry>, Problem> {
        check_header(root, "Ignore")?;
        root.only_keys(&["apiVersion", "kind", "findings"])?;
        let findings = root.require("findings")?.items()?;
        findings.iter().map(Entry::parse).collect()
    }

    pub(super) fn reason_for(&self, violation: &Violation) -> Option<String> {
        let field = violation.field.as_deref();
        let covers = |entry: &&Entry| entry.covers(&violation.crd, violation.rule, field);
        let entry = self.0.iter().find(covers)?;
        entry.is_used.store(true, Ordering::Relaxed);
        Some(entry.reason.clone())
    }

    /// The entries that have matched nothing.
    pub fn unused(&self) -> impl Iterator<Item = &Problem> {
        self.0
            .iter()
            .filter(|entry| !entry.is_used.load(Ordering::Relaxed))
            .map(|entry| &entry.idle)
    }
}

impl Entry {
    fn parse(node: &Node) -> Result<Self, Problem> {
        node.only_keys(&["crd", "rule", "field", "reason"])?;
        let id: String = node.require("rule")?.decode()?;
        let reason: String = node.require("reason")?.decode()?;
        if reason.trim().is_empty() {
            return Err(node
                .at("reason")
                .problem("say why this finding is accepted"));
        }
        let crd = node.require("crd")?.decode()?;
        let Some(&rule) = Rule::ALL.iter().find(|rule| rule.definition().id == id) else {
            let known = Rule::ALL.iter().map(|rule| rule.definition().id);
            return Err(Problem::unknown("rule", &id, known).or_at(node.at("rule").span));
        };
        Ok(Self {
            crd,
            rule,
            field: node.optional("field")?,
            reason: reason.trim().to_owned(),
            idle: node.problem("this entry matches no finding"),
            is_used: false.into(),
        })
    }

    fn covers(&self, crd: &str, rule: Rule, field: Option<&str>) -> bool {
        let is_inside = |outer: &String| {
            let rest = field.and_then(|field| field.strip_prefix(outer.as_str()));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        self.crd == crd && self.rule == rule && self.field.as_ref().is_none_or(is_inside)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Some(".spec.tls"), true)]
    #[case(Some(".spec.tls[*].key"), true)]
    #[case(Some(".spec.tlsMode"), false)]
    #[case(None, false)]
    fn a_field_covers_what_is_inside_it(#[case] field: Option<&str>, #[case] is_covered: bool) {
        let source = Source::new(
            "a.yaml",
            "{crd: a, rule: data-lost, field: .spec.tls, reason: unused}",
        );
        let entry = Entry::parse(&yaml::parse_one(&source).unwrap()).unwrap();
        assert_eq!(entry.covers("a", Rule::DataLost, field), is_covered);
        assert!(
            !entry.covers("b", Rule::DataLost, field)
                && !entry.covers("a", Rule::Unreadable, field)
        );
    }
}
