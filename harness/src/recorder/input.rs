//! The files that a call reads, as they are when it begins.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::arguments::Reads;
use crate::{
    model::Json,
    scenario::{KUSTOMIZATIONS, has_yaml_name, yaml},
    support::{FileSet, normalised},
};

/// All its paths are absolute.
#[derive(Debug)]
pub(super) struct Input {
    /// What the argument names. There may be nothing there.
    pub path: PathBuf,
    pub is_folder: bool,
    /// The paths at and below which the call would notice any file but these.
    pub roots: Vec<PathBuf>,
    pub files: FileSet,
    /// Hidden files and build folders that the call may read too.
    pub left_out: Vec<PathBuf>,
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(map) => map.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    let mut paths = KUSTOMIZATIONS.iter().map(|name| folder.join(name));
    paths.find(|path| path.is_file())
}

/// The text without the marks of the server that its objects were read from, if it has any.
///
/// In `kubectl get -o yaml | kubectl replace -f -` they are current. In a replay they would be stale.
pub(super) fn without_server_marks(text: &str) -> Option<String> {
    if !text.contains("uid") {
        return None;
    }
    let original = yaml::maps_in(text)?;
    let mut documents = original.clone();
    for document in &mut documents {
        unmark(document);
        if let Some(Value::Array(items)) = document.get_mut("items") {
            items.iter_mut().for_each(unmark);
        }
    }
    (documents != original).then(|| yaml::write_like(text, &documents))
}

fn unmark(object: &mut Value) {
    if !object.uid().is_empty()
        && let Some(Value::Object(metadata)) = object.get_mut("metadata")
    {
        metadata.shift_remove("uid");
        metadata.shift_remove("resourceVersion");
    }
}

impl Input {
    /// `None` for a word that may have been a local chart, and is not.
    pub fn read(path: PathBuf, reads: Reads) -> io::Result<Option<Self>> {
        let is_chart = path.join("Chart.yaml").is_file() || path.is_file();
        let mut input = Self {
            path: path.clone(),
            is_folder: path.is_dir(),
            roots: Vec::new(),
            files: FileSet::default(),
            left_out: Vec::new(),
        };
        match reads {
            Reads::Chart if !is_chart => return Ok(None),
            Reads::Chart | Reads::Everything => input.add(path, usize::MAX, |_| true)?,
            Reads::Manifests(depth) => input.add(path, depth, has_yaml_name)?,
            Reads::Kustomization => match kustomization_in(&path) {
                Some(file) => input.add_kustomization(&file)?,
                None => input.roots.push(path),
            },
        }
        Ok(Some(input))
    }

    fn add(&mut self, path: PathBuf, depth: usize, is_read: fn(&Path) -> bool) -> io::Result<()> {
        let left_out = self.files.read(&path, depth, is_read)?;
        self.left_out.extend(left_out);
        self.roots.push(path);
        Ok(())
    }

    /// Many of its keys take paths, so any text in it that leads to a file or to another
    /// kustomization is followed.
    fn add_kustomization(&mut self, file: &Path) -> io::Result<()> {
        if self.files.has(file) {
            return Ok(());
        }
        self.add(file.to_owned(), 0, |_| true)?;
        let documents = self.files.text(file).and_then(yaml::maps_in);
        for text in texts_in(&documents.unwrap_or_default().into()) {
            let written = text.split_once('=').map_or(text, |(_, path)| path);
            let path = normalised(&file.with_file_name("").join(written));
            if let Some(other) = kustomization_in(&path) {
                self.add_kustomization(&other)?;
            } else if path.is_file() && Path::new(written).is_relative() {
                self.add(path, 0, |_| true)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kustomization_brings_what_it_names_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let mut all = FileSet::default();
        all.set_text(
            "prod/kustomization.yaml",
            "resources: [../base, .]\nconfigMapGenerator: [files: [key=a.txt]]",
        );
        all.set_text("base/Kustomization", "resources: [b.yaml, ../prod]");
        for name in ["prod/a.txt", "prod/unused.yaml", "base/b.yaml"] {
            all.set_text(name, "");
        }
        all.write_into(folder.path()).unwrap();

        let input = Input::read(folder.path().join("prod"), Reads::Kustomization);
        let files = input.unwrap().unwrap().files;
        let relative = |name: &Path| name.strip_prefix(folder.path()).ok().map(Path::to_owned);
        all.remove(Path::new("prod/unused.yaml"));
        assert_eq!(files.renamed(relative), all);
    }

    #[test]
    fn only_an_object_from_a_server_loses_its_version() {
        let read = r#"{"metadata":{"name":"a","uid":"1","resourceVersion":"7"}}"#;
        assert_eq!(
            without_server_marks(read).as_deref(),
            Some(r#"{"metadata":{"name":"a"}}"#)
        );
        let written = "metadata: {name: fluid, resourceVersion: '7'}";
        assert_eq!(without_server_marks(written), None);
    }
}
