//! What was seen, and the same grouped by cause.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    rule::{Rule, Severity},
    witness::Witness,
};
use crate::{model::Minor, support::pattern, transcript::Outcome};

/// One breach of a rule, at one field.
#[derive(Clone)]
pub(super) struct Sighting {
    pub crd: String,
    pub rule: Rule,
    pub severity: Severity,
    pub is_rollback: bool,
    pub is_preexisting: bool,
    pub ignored_because: Option<String>,
    /// The version that was written, and the one that was asked for if that is another.
    pub versions: String,
    pub field: Option<String>,
    /// What sightings of one cause have in common.
    pub cause: String,
    pub message: String,
    pub witness: Witness,
}

impl Sighting {
    pub fn is_same_fault(&self, other: &Self) -> bool {
        // What one release loses on the way to storage, an upgrade shows as lost at the object's own version.
        let is_same_way = self.versions == other.versions
            || other.versions.starts_with(&format!("{} → ", self.versions));
        is_same_way
            && (&self.crd, self.rule, &self.field, &self.cause)
                == (&other.crd, other.rule, &other.field, &other.cause)
    }
}

pub(crate) struct Finding {
    pub crd: String,
    pub rule: Rule,
    pub severity: Severity,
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
    /// Where `--emit` wrote it.
    pub scenario: Option<std::path::PathBuf>,
    pub(super) witness: (Minor, Witness),
}

impl Finding {
    pub fn fails(&self) -> bool {
        self.severity == Severity::Error && self.ignored_because.is_none()
    }

    pub fn title(&self) -> String {
        format!(
            "{}{}",
            self.rule.wording().title,
            if self.is_rollback {
                ", on rollback"
            } else {
                ""
            }
        )
    }
}

/// Something that was not checked, and so has not passed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Gap {
    pub crd: String,
    pub what: String,
    pub reason: String,
}

/// What a pass over some CRDs yields.
#[derive(Default)]
pub(super) struct Evidence {
    pub sightings: Vec<Sighting>,
    pub gaps: BTreeSet<Gap>,
    /// For each served version, the kinds of object that the server accepted.
    pub objects: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Default)]
pub(crate) struct Report {
    pub findings: Vec<Finding>,
    pub gaps: BTreeSet<Gap>,
    /// For each CRD and served version, the kinds of object that the server accepted.
    pub objects: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
}

/// Worst first.
pub(super) fn group(mut sightings: Vec<(Minor, Sighting)>) -> Vec<Finding> {
    sightings.sort_by_cached_key(|(_, it)| it.witness.size());
    let mut groups = BTreeMap::new();
    for (minor, it) in sightings {
        let rank = (
            it.ignored_because.clone(),
            it.severity,
            it.is_preexisting,
            it.is_rollback,
            it.rule,
        );
        let finding = groups
            .entry((rank, it.crd.clone(), it.cause))
            .or_insert_with(|| Finding {
                crd: it.crd,
                rule: it.rule,
                severity: it.severity,
                is_rollback: it.is_rollback,
                is_preexisting: it.is_preexisting,
                ignored_because: it.ignored_because,
                versions: BTreeSet::new(),
                fields: BTreeSet::new(),
                kubernetes: BTreeSet::new(),
                message: it.message,
                scenario: None,
                witness: (minor, it.witness),
            });
        finding
            .versions
            .extend(Some(it.versions).filter(|versions| !versions.is_empty()));
        finding.fields.extend(it.field);
        finding.kubernetes.insert(minor);
    }
    groups.into_values().collect()
}

/// A path that stands for every item of its lists.
pub(super) fn general(path: &str) -> String {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[(?:[0-9]+|\w*=[^\]]*)\]"));
    ITEM.replace_all(path, "[*]").into_owned()
}

/// The fields that a refusal blames, as the server writes them, each with what it says of that field.
pub(super) fn blamed(outcome: &Outcome) -> Vec<(String, String)> {
    static IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?m)(?:^|\s)(\.\S+): ([a-z ]*[a-z])|"([\w.\[\]]+)" (must (?:not )?validate)"#)
    });
    let causes = outcome
        .causes
        .iter()
        .filter_map(|cause| cause.rsplit_once(' '));
    let mut fields: Vec<_> = causes.filter(|(field, _)| *field != "<nil>").collect();
    let in_text = IN_TEXT.captures_iter(outcome.message.as_deref().unwrap_or_default());
    fields.extend(in_text.map(|found| <(&str, &str)>::from(found.extract::<2>().1)));
    fields.sort_unstable();
    fields.dedup();
    let dotted = |field: &str| format!(".{}", field.trim_start_matches('.'));
    fields
        .into_iter()
        .map(|(field, words)| (dotted(field), words.to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(".spec.a: field not declared in schema", &[], &[(".spec.a", "field not declared in schema")])]
    #[case("errors:\n  .a[name=\"x\"].b: expected string, got 1\n  .c: d", &[], &[(".a[name=\"x\"].b", "expected string"), (".c", "d")])]
    #[case("<nil>: Invalid value: \"\": \"spec.x\" must validate one", &["<nil> FieldValueInvalid"], &[(".spec.x", "must validate")])]
    #[case("X is invalid: spec.a: Required value", &["spec.a FieldValueRequired"], &[(".spec.a", "FieldValueRequired")])]
    fn a_refusal_blames(
        #[case] message: &str,
        #[case] causes: &[&str],
        #[case] expected: &[(&str, &str)],
    ) {
        let causes = causes.iter().map(ToString::to_string).collect();
        let found = blamed(&Outcome {
            message: Some(message.into()),
            causes,
            ..Outcome::default()
        });
        assert_eq!(
            found
                .iter()
                .map(|(a, b)| (a.as_str(), b.as_str()))
                .collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn items_are_generalised_and_keys_are_not() {
        assert_eq!(
            general(r#".a[0].b[name="x"].c["d.e"]"#),
            r#".a[*].b[*].c["d.e"]"#
        );
    }
}
