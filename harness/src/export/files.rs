//! Copies the files that a scenario's programs read into its export.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Component, Path, PathBuf},
};

use crate::scenario::{Scenario, is_hidden};

/// Returns a line for each file that it left out. An export is for publishing, so it takes nothing
/// from outside the scenario's folder.
pub(crate) fn copy_program_files(scenario: &Scenario, out: &Path) -> io::Result<BTreeSet<String>> {
    fs::create_dir_all(out)?;
    let mut copier = Copier {
        home: scenario.files.folder.join(".").canonicalize()?,
        export: out.canonicalize()?,
        entered: Vec::new(),
        left_out: BTreeSet::new(),
    };
    for path in &scenario.program_files() {
        if path.components().any(|part| part == Component::ParentDir) {
            copier.leave_out(path, "it is outside the scenario's folder");
        } else {
            copier.copy(path)?;
        }
    }
    Ok(copier.left_out)
}

/// All its paths are canonical.
struct Copier {
    /// The scenario's folder.
    home: PathBuf,
    export: PathBuf,
    /// The folders around the file that is being copied.
    entered: Vec<PathBuf>,
    left_out: BTreeSet<String>,
}

impl Copier {
    fn leave_out(&mut self, path: &Path, reason: &str) {
        self.left_out
            .insert(format!("the file `{}`: {reason}", path.display()));
    }

    /// `path` is relative to the scenario's folder. A link that stays inside it becomes a copy.
    fn copy(&mut self, path: &Path) -> io::Result<()> {
        let Ok(real) = self.home.join(path).canonicalize() else {
            self.leave_out(path, "it is a link that leads nowhere");
            return Ok(());
        };
        if real.starts_with(&self.export) {
            // `--out` may be inside a folder that a program is given.
        } else if !real.starts_with(&self.home) {
            self.leave_out(path, "a link leads out of the scenario's folder");
        } else if self.entered.contains(&real) {
            self.leave_out(path, "it is a link to a folder around it");
        } else if real.is_dir() {
            self.copy_folder(path, real)?;
        } else if real.is_file() {
            let target = self.export.join(path);
            fs::create_dir_all(target.parent().unwrap_or(&target))?;
            fs::copy(real, target)?;
        } else {
            self.leave_out(path, "it is no ordinary file");
        }
        Ok(())
    }

    fn copy_folder(&mut self, path: &Path, real: PathBuf) -> io::Result<()> {
        let entries = fs::read_dir(&real)?;
        self.entered.push(real);
        for entry in entries {
            let entry = path.join(entry?.file_name());
            if is_hidden(&entry) && !entry.ends_with(".helmignore") {
                self.leave_out(&entry, "it is hidden");
            } else {
                self.copy(&entry)?;
            }
        }
        self.entered.pop();
        Ok(())
    }
}
