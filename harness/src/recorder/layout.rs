//! Where in the scenario's folder each input goes. A file keeps its name if it can.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use super::input::Input;
use crate::{
    scenario::FILE_NAME,
    support::{FileSet, normalised},
};

pub(super) struct Layout {
    files: FileSet,
    folders: BTreeSet<PathBuf>,
    /// An earlier step has read all that is at and below these, so nothing can be added there.
    claimed: BTreeSet<PathBuf>,
    /// The folders that hold inputs. The first is the scenario's own.
    prefixes: Vec<PathBuf>,
}

impl Default for Layout {
    fn default() -> Self {
        let mut files = FileSet::default();
        files.set_text(FILE_NAME, "to be written");
        Self {
            files,
            folders: BTreeSet::new(),
            claimed: [FILE_NAME.into()].into(),
            prefixes: vec![PathBuf::new()],
        }
    }
}

/// The folder that an input's names start from: the call's own, if all of it is in there.
pub(super) fn anchor<'a>(input: &'a Input, working: &'a Path) -> &'a Path {
    let paths = || input.roots.iter().chain([&input.path]);
    let holds_all = |folder: &&Path| paths().all(|it| it.starts_with(folder));
    let mut candidates = [working].into_iter().chain(input.path.ancestors().skip(1));
    candidates.find(holds_all).unwrap_or(&input.path)
}

impl Layout {
    /// Returns the input's path from the scenario's folder.
    pub fn place(&mut self, input: &Input, working: &Path, step: usize) -> PathBuf {
        let anchor = anchor(input, working);
        let mut new_prefixes = (1..).map(|round| match round {
            1 => PathBuf::from(format!("step-{step}")),
            _ => PathBuf::from(format!("step-{step}-{round}")),
        });
        let mut known_prefixes = self.prefixes.clone().into_iter();
        loop {
            let prefix = known_prefixes.next().or_else(|| new_prefixes.next());
            let prefix = prefix.unwrap_or_default();
            let rename =
                |path: &Path| Some(normalised(&prefix.join(path.strip_prefix(anchor).ok()?)));
            let files = input.files.renamed(rename);
            let roots = Vec::from_iter(input.roots.iter().filter_map(|it| rename(it)));
            let path = rename(&input.path).unwrap_or_default();
            // Another step's version of a file does not go into the folder named after this one.
            let is_new = files.names().any(|name| !self.files.has(name));
            let is_others = !prefix.as_os_str().is_empty() && !is_of_step(&prefix, step);
            if (is_others && is_new) || !self.admits(&files, &roots) {
                continue;
            }
            self.files.extend(files);
            self.claimed.extend(roots);
            if input.is_folder {
                self.folders.insert(path.clone());
            }
            if !self.prefixes.contains(&prefix) {
                self.prefixes.push(prefix);
            }
            return path;
        }
    }

    /// Whether this step would find just these files, and no earlier one would find more.
    fn admits(&self, files: &FileSet, roots: &[PathBuf]) -> bool {
        let is_unclaimed = |name: &Path| !name.ancestors().any(|it| self.claimed.contains(it));
        let is_read = |name: &&Path| roots.iter().any(|root| name.starts_with(root));
        files
            .names()
            .all(|name| self.files.agrees_with(files, name) || is_unclaimed(name))
            && (self.files.names().filter(is_read)).all(|name| files.agrees_with(&self.files, name))
    }

    pub fn write_into(&self, out: &Path) -> io::Result<()> {
        for folder in &self.folders {
            fs::create_dir_all(out.join(folder))?;
        }
        self.files.write_into(out)
    }
}

fn is_of_step(prefix: &Path, step: usize) -> bool {
    prefix.to_string_lossy().split('-').nth(1) == Some(&step.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Places the inputs of one step after another, in `/project`. Each is a path with its files.
    fn places(inputs: &[(&str, &[(&str, &str)])]) -> Vec<String> {
        let mut layout = Layout::default();
        let mut places = Vec::new();
        for (index, (path, texts)) in inputs.iter().enumerate() {
            let mut files = FileSet::default();
            for (name, text) in *texts {
                files.set_text(name, text);
            }
            let input = Input {
                path: path.into(),
                is_folder: false,
                roots: vec![path.into()],
                files,
                left_out: Vec::new(),
            };
            let place = layout.place(&input, Path::new("/project"), index + 1);
            places.push(place.display().to_string());
        }
        places
    }

    #[test]
    fn each_version_of_a_file_is_kept_once() {
        let version = |text| [("/project/a", text)];
        let [one, two] = [version("1"), version("2")];
        let inputs = [&one, &two, &one, &two].map(|it| ("/project/a", &it[..]));
        assert_eq!(places(&inputs), ["a", "step-2/a", "a", "step-2/a"]);
    }

    #[test]
    fn a_file_that_was_missing_stays_missing() {
        let inputs = [
            ("/project/a", &[][..]),
            ("/project/a", &[("/project/a", "1")]),
        ];
        assert_eq!(places(&inputs), ["a", "step-2/a"]);
    }

    #[test]
    fn a_folder_gains_no_file_that_it_did_not_have() {
        let (a, b) = (("/project/d/a", "1"), ("/project/d/b", "2"));
        let later = [("/project/d", &[a][..]), ("/project/d/b", &[b])];
        assert_eq!(places(&later), ["d", "step-2/d/b"]);
        let earlier = [("/project/d/b", &[b][..]), ("/project/d", &[a])];
        assert_eq!(places(&earlier), ["d/b", "step-2/d"]);
    }

    #[test]
    fn nothing_lands_outside_or_on_the_scenario() {
        let inputs = [
            ("/etc/a", &[("/etc/a", "1")][..]),
            ("/project/scenario.yaml", &[("/project/scenario.yaml", "2")]),
            ("/project", &[("/project/b", "3")]),
        ];
        assert_eq!(places(&inputs), ["a", "step-2/scenario.yaml", "step-3"]);
    }
}
