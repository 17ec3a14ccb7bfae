//! Kubernetes objects in users' files and folders.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde_json::Value;

use super::{
    source::{Problem, Source},
    template::Variables,
    yaml::{self, Duplicates, Kind, Node},
};
use crate::support::Locked;

/// One parsed file.
#[derive(Debug)]
pub(crate) struct File {
    pub source: Arc<Source>,
    pub documents: Vec<Node>,
}

/// The files a scenario names, each read once, before anything boots.
#[derive(Debug)]
pub(crate) struct Files {
    pub folder: PathBuf,
    read: Mutex<HashMap<PathBuf, Vec<Arc<File>>>>,
}

impl Files {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            read: Mutex::default(),
        }
    }

    /// The file at `path`, or the YAML and JSON files directly in that folder, by name.
    pub fn load(&self, path: &str) -> Result<Vec<Arc<File>>, Problem> {
        let path = self.locate(path)?;
        if let Some(files) = self.read.locked().get(&path) {
            return Ok(files.clone());
        }
        let paths = if path.is_dir() {
            manifests_in(&path)?
        } else {
            vec![path.clone()]
        };
        let files: Vec<_> = paths
            .iter()
            .map(|path| File::read(path))
            .collect::<Result<_, _>>()?;
        self.read.locked().insert(path, files.clone());
        Ok(files)
    }

    /// Where a path written in the scenario leads. It must exist.
    pub fn locate(&self, written: &str) -> Result<PathBuf, Problem> {
        let path = self.folder.join(written);
        if path.exists() {
            return Ok(path);
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let neighbours = entries_of(folder).unwrap_or_default();
        let names = neighbours.iter().filter_map(|path| path.file_name());
        let as_written = names.map(|name| {
            Path::new(written)
                .with_file_name(name)
                .display()
                .to_string()
        });
        Err(Problem::unknown("file", written, as_written.take(200)))
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        self.read
            .locked()
            .values()
            .flatten()
            .map(|file| file.source.clone())
            .collect()
    }
}

/// What a folder holds, sorted.
pub(crate) fn entries_of(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let entries =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries
        .map_err(|error| Problem::new(format!("cannot list {}: {error}", folder.display())))?;
    paths.sort();
    Ok(paths)
}

fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut paths = entries_of(folder)?;
    paths.retain(|path| {
        let extension = path.extension().and_then(|extension| extension.to_str());
        path.is_file() && matches!(extension, Some("yaml" | "yml" | "json"))
    });
    Ok(paths)
}

impl File {
    fn read(path: &Path) -> Result<Arc<Self>, Problem> {
        let source = Source::read(path)?;
        let documents = yaml::parse(&source, Duplicates::LastWins)?;
        Ok(Arc::new(Self { source, documents }))
    }

    /// The file's objects. References are filled in if `variables` are given.
    pub fn objects(&self, variables: Option<&Variables>) -> Result<Vec<Value>, Problem> {
        let mut objects = Vec::new();
        for document in &self.documents {
            let collected = match variables {
                Some(variables) => document
                    .fill(variables)
                    .and_then(|filled| collect_objects(&filled, &mut objects)),
                None => collect_objects(document, &mut objects),
            };
            collected.map_err(|problem| problem.within(&self.source))?;
        }
        Ok(objects)
    }
}

/// Adds the object in `node`, or the items of a list or a `List`.
pub(super) fn collect_objects(node: &Node, objects: &mut Vec<Value>) -> Result<(), Problem> {
    match &node.kind {
        Kind::List(items) => {
            for item in items {
                collect_objects(item, objects)?;
            }
        }
        Kind::Map(_) => {
            let kind = require_text(node.require("kind")?)?;
            if kind.ends_with("List")
                && let Some(items) = node.get("items")
            {
                if !matches!(items.kind, Kind::Null) {
                    collect_objects(items, objects)?;
                }
            } else {
                check_identity(node)?;
                objects.push(node.to_json());
            }
        }
        _ => return Err(node.mismatch("a Kubernetes object")),
    }
    Ok(())
}

/// Checks that an object has an `apiVersion` and a name, and that YAML did not read one of these or
/// the namespace as a number or a boolean.
fn check_identity(object: &Node) -> Result<(), Problem> {
    require_text(object.require("apiVersion")?)?;
    let metadata = object.require("metadata")?;
    let name = match metadata.get("generateName") {
        Some(prefix) => prefix,
        None => metadata.require("name")?,
    };
    require_text(name)?;
    if let Some(namespace) = metadata.get("namespace")
        && matches!(namespace.kind, Kind::Literal { .. })
    {
        require_text(namespace)?;
    }
    Ok(())
}

fn require_text(node: &Node) -> Result<&str, Problem> {
    match &node.kind {
        Kind::Text(text) if !text.is_empty() => Ok(text),
        Kind::Literal { spelling, .. } => Err(node
            .mismatch("text")
            .help(format!("quote it: \"{spelling}\""))),
        _ => Err(node.mismatch("text")),
    }
}
