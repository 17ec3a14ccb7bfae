//! A scenario, and what it did.

use std::{path::Path, sync::Arc};

use crate::{
    record::RunRecord,
    scenario::{self, Problem},
    transcript,
};

/// A scenario that has been read and checked, with every file that it names.
// It is shared, since skewer's own runtime cannot borrow from the test.
#[derive(Clone, Debug)]
pub struct Scenario(pub(super) Arc<scenario::Scenario>);

impl Scenario {
    /// Reads `<name>/scenario.yaml` or `<name>.scenario.yaml`. The folder `<name>` will do too.
    ///
    /// It also gets the masks of the `skewer.yaml` in the current folder, or the nearest above it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Problem> {
        Ok(Self(Arc::new(scenario::Scenario::load(path)?)))
    }

    /// The name of the scenario's folder or file, which its snapshots carry.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The scenario's file.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Whether every cluster names its version, so that the scenario runs once whatever is asked
    /// for.
    pub fn is_pinned(&self) -> bool {
        self.0.is_pinned()
    }
}

/// What a scenario did.
#[derive(Debug)]
pub struct Replay {
    transcript: String,
    unmet: Vec<Problem>,
}

impl Replay {
    pub(super) fn of(scenario: &scenario::Scenario, record: RunRecord) -> Self {
        Self {
            transcript: transcript::render(scenario, &record),
            unmet: record.unmet,
        }
    }

    /// The masked transcript: the body of a snapshot.
    pub fn transcript(&self) -> &str {
        &self.transcript
    }

    /// The expectations that did not hold, and what stopped the scenario if anything did.
    pub fn unmet(&self) -> &[Problem] {
        &self.unmet
    }
}
