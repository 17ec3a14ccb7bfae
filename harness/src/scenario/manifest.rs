//! Kubernetes objects in users' files and folders.

use std::{
    borrow::Cow,
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde_json::Value;

use super::{
    include::Inclusion,
    source::{Problem, Source},
    template::Variables,
    yaml::{self, Duplicates, Kind, Node},
};
use crate::support::Locked;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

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
    texts: Mutex<HashMap<PathBuf, Arc<Source>>>,
    pub(super) inclusions: Mutex<Vec<Inclusion>>,
}

impl Files {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            read: Mutex::default(),
            texts: Mutex::default(),
            inclusions: Mutex::default(),
        }
    }

    /// The file at `path`, or the YAML and JSON files directly in that folder, by name.
    pub fn load(&self, path: &Path) -> Result<Vec<Arc<File>>, Problem> {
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

    /// A file that a server reads, in whatever format.
    pub(super) fn load_text(&self, path: &Path) -> Result<Arc<Source>, Problem> {
        let path = self.locate(path)?;
        if let Some(source) = self.texts.locked().get(&path) {
            return Ok(source.clone());
        }
        let source = Source::read(&path)?;
        self.texts.locked().insert(path, source.clone());
        Ok(source)
    }

    /// Where a path written in the scenario leads. It must exist.
    pub fn locate(&self, written: &Path) -> Result<PathBuf, Problem> {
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
        let as_written = names.map(|name| written.with_file_name(name).display().to_string());
        Err(Problem::unknown(
            "file",
            &written.to_string_lossy(),
            as_written.take(200),
        ))
    }

    /// The folders that were loaded.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let read = self.read.locked();
        read.keys().filter(|path| path.is_dir()).cloned().collect()
    }

    /// The first file at `written` that is reached through a link out of the scenario's folder.
    pub fn linked_from_outside(&self, written: &Path) -> Option<PathBuf> {
        let home = self.folder.join(".").canonicalize().ok()?;
        let files = self.load(written).ok()?;
        let mut paths = files.iter().map(|file| &file.source.path);
        let linked = paths.find(|path| {
            let is_outside =
                |path: &Path| path.canonicalize().is_ok_and(|it| !it.starts_with(&home));
            // Links above the scenario's folder are no part of what it wrote.
            let mut parts = path.ancestors().take_while(|part| *part != self.folder);
            path.starts_with(&self.folder)
                && is_outside(path)
                && parts.any(|part| part.is_symlink() && is_outside(part))
        })?;
        Some(linked.strip_prefix(&self.folder).ok()?.to_owned())
    }

    pub fn sources(&self) -> Vec<Arc<Source>> {
        let mut sources = self.included();
        sources.extend(self.texts.locked().values().cloned());
        sources.extend(
            self.read
                .locked()
                .values()
                .flatten()
                .map(|file| file.source.clone()),
        );
        sources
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

pub(crate) fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

/// Whether the name ends as that of a YAML or JSON file, in whichever case.
pub(crate) fn has_yaml_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|it| extension.eq_ignore_ascii_case(it))
}

/// The files that `kubectl -f` would read. One that cannot be read is among them, so that it fails.
fn manifests_in(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut paths = entries_of(folder)?;
    paths.retain(|path| {
        let extension = path.extension().unwrap_or_default();
        // Emacs locks a file with a hidden link to nowhere.
        let is_broken = !path.exists() && !is_hidden(path);
        EXTENSIONS.iter().any(|it| extension == *it) && (path.is_file() || is_broken)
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
            require_text(node.require("kind")?)?;
            let Some(items) = items_of_list(node) else {
                check_identity(node)?;
                objects.push(node.to_json());
                return Ok(());
            };
            for item in items {
                collect_objects(&item, objects)?;
            }
        }
        _ => return Err(node.mismatch("a Kubernetes object")),
    }
    Ok(())
}

/// The items of a `List` or of a typed list such as `PodList`, or `None` for anything else.
pub(crate) fn items_of_list(node: &Node) -> Option<Vec<Cow<'_, Node>>> {
    let item_kind = node.get("kind")?.text()?.strip_suffix("List")?;
    let items = node.get("items")?;
    let items = match &items.kind {
        Kind::List(items) => items.as_slice(),
        Kind::Null => &[],
        _ => std::slice::from_ref(items),
    };
    if item_kind.is_empty() {
        return Some(items.iter().map(Cow::Borrowed).collect());
    }
    // A custom resource such as an AllowList may have items too, but they are no objects.
    let has_name = node
        .get("metadata")
        .is_some_and(|it| it.get("name").is_some());
    if has_name && items.iter().all(|item| item.get("metadata").is_none()) {
        return None;
    }
    Some(
        items
            .iter()
            .map(|item| typed(item, item_kind, node))
            .collect(),
    )
}

/// The server leaves the type out of a typed list's items, and kubectl takes it from the list.
fn typed<'a>(item: &'a Node, kind: &str, list: &Node) -> Cow<'a, Node> {
    let is_untyped = item.get("kind").is_none() && item.get("apiVersion").is_none();
    let (Kind::Map(own), Some(api_version), true) =
        (&item.kind, list.get("apiVersion"), is_untyped)
    else {
        return Cow::Borrowed(item);
    };
    let text = |text: &str| Node::from_json(&text.into(), item.span);
    let mut entries = vec![
        (text("apiVersion"), api_version.clone()),
        (text("kind"), text(kind)),
    ];
    entries.extend_from_slice(own);
    Cow::Owned(Node {
        kind: Kind::Map(entries),
        span: item.span,
    })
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
