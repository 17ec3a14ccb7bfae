//! A scenario and its files in memory.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use serde_json::Value;

use crate::{
    model::Json,
    scenario::{Editable, FILE_NAME, Scenario, is_by_product},
    support::{FileSet, normalised},
};

/// Holds the files of a scenario that reads some from above its own folder.
const FILES: &str = "files";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Draft {
    pub(super) scenario: Editable,
    /// By their names in the folder that it is written to.
    pub(super) files: FileSet,
    /// Where its paths start: among `files`, or if it is absolute, where the original's do.
    pub(super) folder: PathBuf,
}

impl Draft {
    /// One that has no files of its own, and reads those in `folder`.
    pub(super) fn in_place(scenario: Editable, folder: PathBuf) -> Self {
        Self {
            scenario,
            files: FileSet::default(),
            folder,
        }
    }

    /// The same, with a copy of each file that `original` names by a relative path.
    pub(super) fn with_files_of(&self, original: &Scenario) -> io::Result<Self> {
        let own_file = original.path().canonicalize()?;
        let mut files = FileSet::default();
        let mut levels_up = 0;
        for input in original.inputs() {
            let written = input.strip_prefix(&original.files.folder).map(normalised);
            let Some(written) = written.ok().filter(|it| it.is_relative()) else {
                continue;
            };
            let ups = written
                .components()
                .filter(|it| *it == Component::ParentDir);
            levels_up = levels_up.max(ups.count());
            let path = normalised(&self.folder.join(written));
            let is_read = |it: &Path| !is_by_product(it) || it.ends_with(".helmignore");
            files.read(&path, usize::MAX, is_read)?;
        }
        files.remove(&own_file);

        let top = self.folder.ancestors().nth(levels_up);
        let prefix = Path::new(if levels_up == 0 { "" } else { FILES });
        let rename = |path: &Path| Some(normalised(&prefix.join(path.strip_prefix(top?).ok()?)));
        let mut files = files.renamed(rename);
        files.remove(Path::new(FILE_NAME));
        Ok(Self {
            scenario: self.scenario.clone(),
            files,
            folder: rename(&self.folder).unwrap_or_default(),
        })
    }

    pub(super) fn steps(&self) -> &[Value] {
        self.scenario.root["steps"].items()
    }

    pub(super) fn steps_mut(&mut self) -> &mut [Value] {
        match &mut self.scenario.root["steps"] {
            Value::Array(steps) => steps,
            _ => &mut [],
        }
    }

    pub fn file_count(&self) -> usize {
        self.files.names().count()
    }

    pub fn field_count(&self) -> usize {
        self.removable_fields().len()
    }

    pub fn write_into(&self, out: &Path) -> io::Result<()> {
        fs::create_dir_all(out)?;
        self.files.write_into(out)?;
        let folder = if self.folder.is_absolute() {
            pathdiff::diff_paths(&self.folder, out.canonicalize()?).unwrap_or_default()
        } else {
            fs::create_dir_all(out.join(&self.folder))?;
            self.folder.clone()
        };

        let mut scenario = self.scenario.clone();
        if let Value::Object(root) = &mut scenario.root {
            root.shift_remove("folder");
            if !folder.as_os_str().is_empty() {
                let position = root.keys().position(|key| key == "steps").unwrap_or(0);
                root.shift_insert(position, "folder".into(), folder.to_string_lossy().into());
            }
        }
        fs::write(out.join(FILE_NAME), scenario.text())
    }
}
