//! `skewer accept`.

use std::path::Path;

use super::stop::Stop;
use crate::{
    report::{Exit, Terminal},
    scenario::Problem,
    transcript::Snapshots,
};

pub(super) fn accept(names: &[String], folder: &Path, terminal: &Terminal) -> Result<Exit, Stop> {
    let snapshots = Snapshots::new(folder);
    let pending = snapshots.pending().map_err(Stop::environment)?;
    if let Some(name) = names.iter().find(|name| !pending.contains(*name)) {
        return Err(Problem::unknown("proposal", name, &pending).into());
    }
    let is_chosen = |name: &&String| names.is_empty() || names.contains(name);
    let mut accepted = 0;
    for name in pending.iter().filter(is_chosen) {
        for path in snapshots.accept(name).map_err(Stop::environment)? {
            terminal.line(format!("accepted {}", path.display()));
            accepted += 1;
        }
    }
    if accepted == 0 {
        terminal.line(format!(
            "there is nothing from `skewer run` to accept in {}",
            folder.display()
        ));
    }
    Ok(Exit::Held)
}
