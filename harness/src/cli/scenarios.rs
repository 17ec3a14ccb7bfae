//! The scenarios that a command is given.

use std::path::PathBuf;

use super::stop::Stop;
use crate::{
    report::Terminal,
    scenario::{self, Scenario},
};

/// Loads them, and says what was passed over.
pub(super) fn load(paths: &[PathBuf], terminal: &Terminal) -> Result<Vec<Scenario>, Stop> {
    let found = scenario::find_all(paths).map_err(Stop::Input)?;
    for line in &found.passed_over {
        terminal.note(line);
    }
    Ok(found.scenarios)
}
