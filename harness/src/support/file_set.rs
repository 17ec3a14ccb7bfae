//! Files as they were at one moment, to be written somewhere else.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use walkdir::{DirEntry, WalkDir};

const MAX_MIB: u64 = 512;
const MAX_FILES: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FileSet {
    files: BTreeMap<PathBuf, File>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct File {
    bytes: Arc<[u8]>,
    is_executable: bool,
    /// Only its owner may read it, as with a key.
    is_private: bool,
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
    let is_built = name == "node_modules" || entry.path().join("CACHEDIR.TAG").exists();
    entry.depth() == 0 || !(is_hidden || is_built)
}

impl FileSet {
    /// Adds the file at `path`, or those in the folder down to `depth` that `is_read` accepts.
    /// Each is named by its path. Returns the hidden files and build folders that it left out.
    pub fn read(
        &mut self,
        path: &Path,
        depth: usize,
        is_read: impl Fn(&Path) -> bool,
    ) -> io::Result<Vec<PathBuf>> {
        let mut left_out = Vec::new();
        let is_taken = |entry: &DirEntry| {
            let is_meant = if entry.file_type().is_dir() {
                entry.depth() < depth
            } else {
                is_read(entry.path())
            };
            let is_wanted = is_wanted(entry);
            if is_meant && !is_wanted {
                left_out.push(entry.path().to_owned());
            }
            is_wanted
        };
        let mut bytes: u64 = self.files.values().map(|it| it.bytes.len() as u64).sum();
        let walk = WalkDir::new(path).follow_links(true).max_depth(depth);
        // What cannot be listed here cannot be read by the program that names it either.
        for entry in walk.into_iter().filter_entry(is_taken).flatten() {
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
                is_private: metadata.permissions().mode() & 0o044 == 0,
            };
            self.files.insert(entry.into_path(), file);
        }
        left_out.sort();
        Ok(left_out)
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
        self.files.entry(name.into()).or_default().bytes = text.as_bytes().into();
    }

    pub fn remove(&mut self, name: &Path) {
        self.files.remove(name);
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
    }

    /// The names must be relative by now. It overwrites nothing.
    pub fn write_into(&self, folder: &Path) -> io::Result<()> {
        for (name, file) in &self.files {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let rights = if file.is_executable { 0o777 } else { 0o666 };
            let users = if file.is_private { 0o700 } else { 0o777 };
            let mut options = fs::File::options();
            options.write(true).create_new(true).mode(rights & users);
            options.open(path)?.write_all(&file.bytes)?;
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
    fn hidden_files_and_build_folders_are_read_only_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let mut all = FileSet::default();
        let names = ".env .git/config .helmignore built/CACHEDIR.TAG target/c";
        for name in names.split(' ') {
            all.set_text(name, name);
        }
        all.write_into(folder.path()).unwrap();

        let mut files = FileSet::default();
        let left_out = files.read(folder.path(), usize::MAX, |_| true).unwrap();
        let expected = [".env", ".git", "built"].map(|it| folder.path().join(it));
        assert_eq!(left_out, expected);
        files.read(&expected[0], usize::MAX, |_| true).unwrap();
        let texts = Vec::from_iter(files.names().filter_map(|name| files.text(name)));
        assert_eq!(texts, [".env", ".helmignore", "target/c"]);
    }

    #[test]
    fn a_copy_of_a_key_is_private_and_replaces_nothing() {
        let key = tempfile::NamedTempFile::new().unwrap();
        let mut files = FileSet::default();
        files.read(key.path(), 0, |_| true).unwrap();
        let files = files.renamed(|_| Some("key".into()));

        let folder = tempfile::tempdir().unwrap();
        files.write_into(folder.path()).unwrap();
        let copy = fs::metadata(folder.path().join("key")).unwrap();
        assert_eq!(copy.permissions().mode() & 0o777, 0o600);
        let again = files.write_into(folder.path()).unwrap_err();
        assert_eq!(again.kind(), io::ErrorKind::AlreadyExists);
    }
}
