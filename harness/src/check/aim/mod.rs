//! For each change, the objects and the requests that would show it to break something.

mod around;
mod edit;
mod far_fetched;
mod fields;
mod likelihood;
mod prose;
mod target;
mod witness;

use serde_json::Value;

pub(super) use self::likelihood::Likelihood;
use self::target::Target;
use super::{
    change::{Change, ChangeId, Verdict},
    crd::Crd,
    schema::SchemaPath,
};
use crate::model::FieldPath;

/// What an object was made for.
#[derive(Clone, Debug)]
pub(super) struct Aim {
    pub change: ChangeId,
    pub likelihood: Likelihood,
}

/// An object that the old release should accept, and what to ask of it under both releases.
#[derive(Clone, Debug, Default)]
pub(super) struct Trial {
    /// Where the object meets the change.
    pub place: FieldPath,
    /// What its manifest has.
    pub contents: Value,
    /// What a controller then writes.
    pub status: Option<Value>,
    /// The name that it needs. Such an object is only ever dry-run.
    pub name: Option<String>,
    pub asks: Vec<Ask>,
    /// Whether to apply its manifest with less in it too.
    pub shrinks: bool,
    /// Whether the number at `place` is too large for the new format.
    pub overflows: bool,
    pub likelihood: Likelihood,
}

/// What users do to a stored object. None of these changes it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ask {
    /// A merge patch.
    Edit(Value),
    /// A merge patch to the status that it has.
    EditStatus(Value),
    /// A merge patch that gives it a status.
    FirstStatus(Value),
    /// A second manager applies these contents.
    Share(Value),
    ReadScale {
        /// The fields of the Scale that the new release takes from nowhere, each with its path.
        unfounded: Vec<(FieldPath, String)>,
    },
    Rescale,
    /// A field selector.
    Select(String),
    Column {
        name: String,
        reads: ColumnPath,
    },
    /// Whether the CRD answers to this name.
    Name(String),
}

/// What a column reads in the new release.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum ColumnPath {
    Same,
    Another,
    /// With the path, which names no field.
    Unfounded(String),
}

/// All that is to be tried for one change.
#[derive(Debug)]
pub(super) struct Aimed {
    pub change: ChangeId,
    pub version: String,
    pub trials: Vec<Trial>,
    /// The verdict if the trials show nothing.
    pub if_quiet: Verdict,
}

impl Aimed {
    /// That of its likeliest trial.
    pub fn likelihood(&self) -> Likelihood {
        let likeliest = self.trials.iter().map(|it| &it.likelihood).min();
        likeliest.cloned().unwrap_or_default()
    }
}

/// `None` for a change that no one version's objects can show. `described` is `old` with its
/// descriptions, which would slow the search down.
pub(super) fn aim(
    id: ChangeId,
    change: &Change,
    [old, new]: [&Crd; 2],
    described: &Crd,
) -> Option<Aimed> {
    let common = || old.served().find(|version| new.serves(version));
    let version = change
        .versions
        .first()
        .map(String::as_str)
        .or_else(common)?;
    let target = Target::new(old, new, version);
    let (mut trials, if_quiet) = match &change.path {
        Some(path) => fields::trials(&target, change, path, described.schema(version))?,
        None => around::trials(&target, change, old.entry(version), new.entry(version))?,
    };
    // A controller writes at one version, which is all but always the one that is stored.
    let is_in_status = change.path.as_ref().is_some_and(SchemaPath::is_in_status);
    if is_in_status && change.versions.iter().all(|it| it != new.storage()) {
        trials
            .iter_mut()
            .for_each(|trial| trial.likelihood = Likelihood::FarFetched);
    }
    Some(Aimed {
        change: id,
        version: version.to_owned(),
        trials,
        if_quiet,
    })
}
