//! Files as they were at one moment, to be written somewhere else.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use walkdir::{DirEntry, WalkDir};

const MAX_MIB: u64 = 512;
const MAX_FILES: usize = 10_000;
const BUILD_FOLDERS: [&str; 2] = ["target", "node_modules"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FileSet {
    files: BTreeMap<PathBuf, File>,
}

#[derive(Clone, Debug, PartialEq)]
struct File {
    bytes: Arc<[u8]>,
    is_executable: bool,
}

/// Without `.`, and with `..` only at its start. Links are not looked at.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => {
                result.pop();
            }
            Component::ParentDir if result.has_root() => {}
            part => result.push(part),
        }
    }
    result
}

/// Hidden files are where secrets and repositories are kept. Helm reads this one.
fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_hidden = name.starts_with('.') && name != ".helmignore";
    let is_built = entry.file_type().is_dir() && BUILD_FOLDERS.contains(&&*name);
    entry.depth() == 0 || !(is_hidden || is_built)
}

impl FileSet {
    /// Adds the file at `path`, or those in the folder down to `depth` that `is_read` accepts.
    /// Each is named by its path. Hidden files and build folders in a folder are left out.
    pub fn read(
        &mut self,
        path: &Path,
        depth: usize,
        is_read: impl Fn(&Path) -> bool,
    ) -> io::Result<()> {
        let mut bytes: u64 = self.files.values().map(|it| it.bytes.len() as u64).sum();
        let walk = WalkDir::new(path).follow_links(true).max_depth(depth);
        // What cannot be listed here cannot be read by the program that names it either.
        for entry in walk.into_iter().filter_entry(is_wanted).flatten() {
            let is_meant = entry.depth() == 0 || is_read(entry.path());
            if !entry.file_type().is_file() || !is_meant || self.has(entry.path()) {
                continue;
            }
            let metadata = entry.metadata()?;
            bytes += metadata.len();
            if bytes > MAX_MIB << 20 || self.files.len() >= MAX_FILES {
                let limit = format!("it has more than {MAX_MIB} MiB or {MAX_FILES} files");
                return Err(io::Error::other(limit));
            }
            let file = File {
                bytes: fs::read(entry.path())?.into(),
                is_executable: metadata.permissions().mode() & 0o100 != 0,
            };
            self.files.insert(entry.into_path(), file);
        }
        Ok(())
    }

    /// The same files under other names. Those that get none are left out.
    pub fn renamed(&self, rename: impl Fn(&Path) -> Option<PathBuf>) -> Self {
        let files = self.files.iter();
        let files = files.filter_map(|(name, file)| Some((rename(name)?, file.clone())));
        Self {
            files: files.collect(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    pub fn has(&self, name: &Path) -> bool {
        self.files.contains_key(name)
    }

    /// Whether both have this file, and the same in it.
    pub fn agrees_with(&self, other: &Self, name: &Path) -> bool {
        self.has(name) && self.files.get(name) == other.files.get(name)
    }

    /// `None` if there is no such file, or it is not UTF-8.
    pub fn text(&self, name: &Path) -> Option<&str> {
        str::from_utf8(&self.files.get(name)?.bytes).ok()
    }

    pub fn set_text(&mut self, name: impl Into<PathBuf>, text: &str) {
        let file = File {
            bytes: text.as_bytes().into(),
            is_executable: false,
        };
        self.files.insert(name.into(), file);
    }

    pub fn remove(&mut self, name: &Path) {
        self.files.remove(name);
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
    }

    /// The names must be relative by now.
    pub fn write_into(&self, folder: &Path) -> io::Result<()> {
        for (name, file) in &self.files {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, &file.bytes)?;
            if file.is_executable {
                fs::set_permissions(&path, Permissions::from_mode(0o755))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("./a/./b/../c", "a/c")]
    #[case("a/../../b", "../b")]
    #[case("../../a", "../../a")]
    #[case("/../a/", "/a")]
    #[case(".", "")]
    fn a_path_is_normalised(#[case] path: &str, #[case] expected: &str) {
        assert_eq!(normalised(Path::new(path)), Path::new(expected));
    }

    #[test]
    fn hidden_files_are_read_only_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let mut all = FileSet::default();
        for name in [".env", ".git/config", ".helmignore", "a/b", "target/c"] {
            all.set_text(name, name);
        }
        all.write_into(folder.path()).unwrap();

        let names_in = |path: &Path| {
            let mut files = FileSet::default();
            files.read(path, usize::MAX, |_| true).unwrap();
            let texts = files.names().filter_map(|name| files.text(name));
            Vec::from_iter(texts.map(str::to_owned))
        };
        assert_eq!(names_in(folder.path()), [".helmignore", "a/b"]);
        assert_eq!(names_in(&folder.path().join(".env")), [".env"]);
    }
}
