//! What differs between two releases. Each change ends with a [`Verdict`].

mod attribution;
mod definition;
mod embedded;
mod keywords;
mod remedy;
mod schema;
mod severity;

use std::fmt;

use serde_json::Value;

pub(super) use self::{attribution::attribute, definition::between, remedy::remedy};
use super::{aim::Likelihood, generate::cel, input::Place, schema::SchemaPath};
use crate::{
    model::{FieldPath, Json},
    support::shortened,
};

const MAX_VALUE_BYTES: usize = 80;

/// A change's position among all those of a check.
pub(crate) type ChangeId = usize;

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub crd: String,
    /// The versions that change alike. None, if it is to the whole CRD.
    pub versions: Vec<String>,
    /// What happens, without the field.
    pub text: String,
    pub place: Option<Place>,
    pub verdict: Verdict,
    pub(super) kind: Kind,
    /// The field of the objects that it is to.
    pub(super) path: Option<SchemaPath>,
    /// Whether that field is inside one of Kubernetes' own types, such as a pod's spec.
    pub(super) is_in_embedded_type: bool,
    /// That of the likeliest object that was found to cross the change.
    pub(super) likelihood: Likelihood,
    /// Where it is in the CRD's manifest.
    pub(super) at: FieldPath,
}

/// Best first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Harmless(String),
    NotChecked(String),
    /// A finding shows it.
    Breaks,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    CrdRemoved,
    /// A short name, a category, the singular or the list's kind is no longer there.
    NameLost(String),
    WebhookRemoved,
    /// It makes the server convert otherwise: a new version, another storage version, a webhook.
    Conversion,
    /// A version is removed, or no longer served.
    VersionGone,
    StatusAdded,
    StatusRemoved,
    Scale,
    /// With the old column's name.
    Column(String),
    /// With the old JSON path.
    Selectable(String),
    FieldAdded,
    FieldRemoved,
    Required,
    /// A keyword of OpenAPI that may refuse more than before.
    Keyword {
        key: &'static str,
        /// Whether the old schema said what it takes, and did not only leave it open.
        was_stated: bool,
    },
    /// A validation rule, with its message and options.
    Rule {
        rule: Value,
        replaces_another: bool,
    },
    Default,
    /// A list or map type.
    Topology,
    /// An object takes fewer of the fields that it does not name.
    Closed,
    /// There is nothing to aim at it.
    Other,
}

impl Verdict {
    pub(super) fn harmless(reason: &str) -> Self {
        Self::Harmless(reason.to_owned())
    }

    pub(super) fn not_checked(reason: &str) -> Self {
        Self::NotChecked(reason.to_owned())
    }

    /// What stands until the server has been asked.
    fn untried() -> Self {
        Self::not_checked("it could not be tried")
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Harmless(_) => "harmless",
            Self::NotChecked(_) => "not-checked",
            Self::Breaks => "breaks",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Harmless(reason) | Self::NotChecked(reason) => Some(reason),
            Self::Breaks => None,
        }
    }
}

impl Change {
    pub fn field(&self) -> Option<String> {
        self.path.as_ref().map(ToString::to_string)
    }

    /// Whether `field`, in any of the server's notations, is the one that it is to.
    pub fn is_to(&self, field: &str) -> bool {
        self.path
            .as_ref()
            .is_some_and(|it| it.rest_of(field) == Some(""))
    }

    /// Whether reading the two releases was not enough to judge it.
    pub(super) fn is_open(&self) -> bool {
        self.verdict == Verdict::untried()
    }

    /// Whether it is a rule that compares an object with what it was before.
    pub fn restricts_edits(&self) -> bool {
        matches!(&self.kind, Kind::Rule { rule, .. } if cel::is_transition(rule))
    }

    pub fn removes_a_field(&self) -> bool {
        self.kind == Kind::FieldRemoved
    }

    /// What the changes of one edit have in common. An edit to a shared type changes many places,
    /// and a new version of a generator changes many lists.
    pub fn cause(&self) -> String {
        let Some(path) = &self.path else {
            return self.text.clone();
        };
        match &self.kind {
            Kind::Required => format!("{} requires more", path.parent().last_name()),
            Kind::FieldRemoved => format!("{} loses fields", path.parent().last_name()),
            _ if self.restricts_edits() => "edits are restricted".to_owned(),
            // It does harm only where another version lacks the field.
            Kind::FieldAdded => "fields are added".to_owned(),
            Kind::Rule { .. } => format!("{} has new rules", path.last_name()),
            // The words or the pattern name the type, whatever its fields are called.
            Kind::Keyword {
                key: "enum",
                was_stated: true,
            }
            | Kind::Keyword { key: "pattern", .. } => self.text.clone(),
            Kind::Topology if self.text.ends_with(" to atomic") => "it becomes atomic".to_owned(),
            Kind::Topology => self
                .text
                .split(" keyed by ")
                .next()
                .unwrap_or_default()
                .to_owned(),
            _ => format!("{} {}", path.last_name(), self.text),
        }
    }

    /// Whether it takes back something that the old release said it would accept.
    pub(super) fn withdraws(&self) -> bool {
        match self.kind {
            Kind::Keyword { was_stated, .. } => was_stated,
            Kind::Rule {
                replaces_another, ..
            } => replaces_another,
            Kind::StatusRemoved => true,
            _ => false,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{path}: {}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

/// Collects the changes to one CRD.
struct Changes<'a> {
    crd: &'a str,
    /// What the next change is to.
    versions: Vec<String>,
    found: Vec<Change>,
}

impl Changes<'_> {
    /// Returns the change, for the caller to give it a field.
    fn add(&mut self, at: &FieldPath, kind: Kind, text: String, verdict: Verdict) -> &mut Change {
        self.found.push_mut(Change {
            crd: self.crd.to_owned(),
            versions: self.versions.clone(),
            text,
            place: None,
            verdict,
            kind,
            path: None,
            is_in_embedded_type: false,
            likelihood: Likelihood::default(),
            at: at.clone(),
        })
    }

    fn add_unknown(&mut self, at: &FieldPath, key: &str, old: &Value, new: &Value) -> &mut Change {
        let verdict = Verdict::not_checked("skewer has no way to try this key");
        self.add(
            &at.field(key),
            Kind::Other,
            described(key, old, new),
            verdict,
        )
    }
}

/// The keys whose values differ.
fn differing_keys<'a>(old: &'a Value, new: &'a Value) -> Vec<&'a str> {
    let keys = |value: &'a Value| value.as_object().into_iter().flat_map(|map| map.keys());
    let added = keys(new).filter(|key| old.get(key).is_none());
    let all = keys(old).chain(added).map(String::as_str);
    all.filter(|key| old[key] != new[key]).collect()
}

fn shown(value: &Value) -> String {
    let text = match value {
        Value::String(text) => {
            let words: Vec<&str> = text.split_whitespace().collect();
            format!("`{}`", shortened(&words.join(" "), MAX_VALUE_BYTES))
        }
        _ => shortened(&value.to_string(), MAX_VALUE_BYTES),
    };
    text.replace(char::is_control, " ")
}

/// A long text is shown from shortly before it departs from the likest of `others`.
fn shown_beside<'a>(value: &Value, others: impl IntoIterator<Item = &'a Value>) -> String {
    const LEAD_BYTES: usize = 20;
    let text = value.text();
    let shared = |other: &Value| {
        let pairs = text.bytes().zip(other.text().bytes());
        pairs.take_while(|(ours, theirs)| ours == theirs).count()
    };
    let shared = others.into_iter().map(shared).max().unwrap_or(0);
    if text.len() <= MAX_VALUE_BYTES || shared < MAX_VALUE_BYTES - LEAD_BYTES {
        return shown(value);
    }
    let rest = &text[text.floor_char_boundary(shared - LEAD_BYTES)..];
    shown(&format!("…{rest}").into())
}

/// What happens to the value of `key`.
fn described(key: &str, old: &Value, new: &Value) -> String {
    match (old, new) {
        (Value::Null, _) => format!("{key} {} is added", shown(new)),
        (_, Value::Null) => format!("{key} {} is removed", shown(old)),
        _ => {
            let [from, to] = [shown_beside(old, [new]), shown_beside(new, [old])];
            format!("{key} goes from {from} to {to}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_shown_where_it_changes() {
        let [old, new] = ["a+$", "b+$"].map(|end| Value::from("é".repeat(50) + end));
        let lead = "é".repeat(10);
        assert_eq!(
            described("pattern", &old, &new),
            format!("pattern goes from `…{lead}a+$` to `…{lead}b+$`")
        );
    }
}
