//! One breach of a rule, at one field.

use super::{
    aim::Aim,
    change::ChangeId,
    repro::Repro,
    rules::{Rule, Severity},
    schema::SchemaPath,
};

#[derive(Clone)]
pub(super) struct Violation {
    pub crd: String,
    pub rule: Rule,
    pub severity: Severity,
    /// Why it does not have the severity that its rule usually has.
    pub why: Option<String>,
    pub is_rollback: bool,
    pub is_preexisting: bool,
    pub ignored_because: Option<String>,
    pub versions: Versions,
    pub field: Option<String>,
    /// What violations of one cause have in common.
    pub cause: String,
    pub message: String,
    /// The message in full.
    pub said: String,
    /// What its object was made for, if it was made for one change.
    pub aim: Option<Aim>,
    pub is_of_a_sample: bool,
    /// The change that explains it.
    pub change: Option<ChangeId>,
    pub repro: Repro,
}

/// The versions of a CRD that something is about.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Versions {
    #[default]
    None,
    One(String),
    /// An object was written at one, and asked for at another.
    Crossing {
        written: String,
        asked: String,
    },
}

impl Versions {
    pub fn of(written: &str, asked: &str) -> Self {
        if written == asked {
            return Self::One(written.to_owned());
        }
        Self::Crossing {
            written: written.to_owned(),
            asked: asked.to_owned(),
        }
    }

    pub fn has(&self, version: &str) -> bool {
        match self {
            Self::None => false,
            Self::One(only) => only == version,
            Self::Crossing { written, asked } => written == version || asked == version,
        }
    }

    pub fn asked(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::One(asked) | Self::Crossing { asked, .. } => Some(asked),
        }
    }

    pub fn is_crossing(&self) -> bool {
        matches!(self, Self::Crossing { .. })
    }

    pub fn text(&self) -> Option<String> {
        match self {
            Self::None => None,
            Self::One(version) => Some(version.clone()),
            Self::Crossing { written, asked } => Some(format!("{written} → {asked}")),
        }
    }
}

impl Violation {
    /// An error of the release that is checked, which is about no version or field yet.
    pub fn new(crd: &str, rule: Rule, message: String, repro: Repro) -> Self {
        Self {
            crd: crd.to_owned(),
            rule,
            severity: Severity::Error,
            why: None,
            is_rollback: false,
            is_preexisting: false,
            ignored_because: None,
            versions: Versions::None,
            field: None,
            cause: String::new(),
            said: message.clone(),
            message,
            aim: None,
            is_of_a_sample: false,
            change: None,
            repro,
        }
    }

    pub fn lower(&mut self, since: &str) {
        self.severity = Severity::Note;
        self.why = Some(format!("a note, since {since}"));
    }

    pub fn raise(&mut self, since: &str) {
        self.severity = Severity::Error;
        self.why = Some(format!("an error, since {since}"));
    }

    pub fn is_in_status(&self) -> bool {
        let status = SchemaPath::default().field("status");
        self.field
            .as_ref()
            .is_some_and(|it| status.rest_of(it).is_some())
    }

    pub fn has_change_of(&self, other: &Self) -> bool {
        self.change.is_some() && self.change == other.change
    }

    pub fn has_cause_of(&self, other: &Self) -> bool {
        self.crd == other.crd && self.field == other.field && self.cause == other.cause
    }

    /// Whether it is what the rollback makes of the harm that the upgrade did as `other`.
    pub fn undoes(&self, other: &Self) -> bool {
        let is_same_place =
            self.crd == other.crd && self.field.is_some() && self.field == other.field;
        self.is_rollback
            && !other.is_rollback
            && other.severity == Severity::Error
            && is_same_place
            && !other.is_preexisting
            && self.rule != Rule::StoredVersion
    }

    /// Whether this one of the old release is what an upgrade shows as `other`.
    pub fn reappears_as(&self, other: &Self) -> bool {
        let is_same_way = match (&self.versions, &other.versions) {
            (Versions::One(version), Versions::Crossing { written, .. }) => version == written,
            // What the storage version lacks is lost at the first write, whenever that is.
            (Versions::Crossing { written, .. }, Versions::One(version)) => {
                version == written && self.rule == Rule::DataLost
            }
            (ours, theirs) => ours == theirs,
        };
        is_same_way && self.rule == other.rule && self.has_cause_of(other)
    }
}
