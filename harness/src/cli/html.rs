//! The file of `--html`. However a command ends, an earlier run's page does not stay in it.

use std::{
    cell::Cell,
    path::{Path, PathBuf},
};

use super::{output::write_file, stop::Stop};
use crate::report::{Exit, Terminal, html::Unfinished};

/// Or `skewer run --html a.scenario.yaml` would overwrite the scenario that it was meant to run.
pub(super) fn page_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    let extension = path.extension().and_then(|it| it.to_str());
    if matches!(extension, Some("yaml" | "yml" | "json" | "tgz" | "snap")) {
        return Err("this is the name of an input; give the page its own, such as report.html");
    }
    Ok(path)
}

pub(super) struct PageFile<'a> {
    command: &'static str,
    /// `None` if no page was asked for.
    path: Option<&'a Path>,
    had_results: Cell<bool>,
}

impl<'a> PageFile<'a> {
    /// Replaces an earlier page now, since a command that is killed cannot do it later.
    pub fn begin(command: &'static str, path: Option<&'a Path>) -> Self {
        if let Some(path) = path
            && path.is_file()
        {
            // The last write reports a file that cannot be written.
            write_file(path, &Unfinished::UnderWay.text(command)).ok();
        }
        Self {
            command,
            path,
            had_results: Cell::new(false),
        }
    }

    pub fn write(&self, results: impl FnOnce() -> String) -> Result<(), Stop> {
        self.had_results.set(true);
        self.path
            .map_or(Ok(()), |path| write_file(path, &results()))
    }

    /// Says why there are no results, if there are none.
    pub fn end(&self, result: &Result<Exit, Stop>, terminal: &Terminal) {
        if self.had_results.get() {
            return;
        }
        let why = match result {
            Err(Stop::Input(problems)) => Unfinished::BadInput(problems),
            Err(Stop::Environment(error)) => Unfinished::Environment(error),
            // Nothing else ends a command early without an error.
            Ok(_) => Unfinished::Interrupted,
        };
        if let Err(stop) = self.write(|| why.text(self.command)) {
            stop.tell(terminal);
        }
    }
}
