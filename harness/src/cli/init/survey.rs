//! Finds a project's charts and CRDs.
//!
//! A chart or a CRD that does not parse still counts. Its scenario then fails, and Helm or kubectl
//! says what is wrong.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::{
    check::is_kustomization,
    model::Json,
    scenario::{
        Source, has_yaml_name, is_hidden,
        yaml::{self, Duplicates, Node},
    },
};

const MAX_DEPTH: usize = 4;
/// Charts and CRDs under these are fixtures, or somebody else's.
const NOT_SEARCHED: [&str; 8] = [
    "node_modules",
    "scenarios",
    "target",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
];
const CRD_KIND: &str = "CustomResourceDefinition";

/// Its paths start at the current folder, and are text without control characters.
#[derive(Default)]
pub(super) struct Survey {
    pub charts: Vec<Chart>,
    pub crd_folders: Vec<CrdFolder>,
    /// What was left out, and what the user must see to.
    pub notes: Vec<String>,
}

pub(super) struct Chart {
    pub path: String,
    pub has_dependencies: bool,
    /// What `skewer check` is to read, if it has CRDs.
    crds: Option<String>,
}

/// A `config/crd`, as kubebuilder and the Operator SDK lay it out.
pub(super) struct CrdFolder {
    pub path: String,
    pub is_kustomization: bool,
    /// The files of `config/samples` that can be applied without a conversion webhook.
    pub samples: Vec<String>,
    /// The namespaces that those name.
    pub namespaces: BTreeSet<String>,
}

impl Survey {
    pub fn of_current_folder() -> Self {
        let mut survey = Self::default();
        let walk = WalkDir::new(".").max_depth(MAX_DEPTH).sort_by_file_name();
        let mut folders = walk.into_iter().filter_entry(is_searched);
        while let Some(entry) = folders.next() {
            let folder = match entry {
                Ok(entry) => entry.into_path(),
                Err(error) => {
                    survey.notes.push(format!("not searched: {error}"));
                    continue;
                }
            };
            if is_chart(&folder) {
                survey.add_chart(&folder);
                // The charts inside a chart are its dependencies.
                folders.skip_current_dir();
            } else if folder.ends_with("config/crd") {
                survey.add_crd_folder(&folder);
            }
        }
        survey
    }

    pub fn is_empty(&self) -> bool {
        self.charts.is_empty() && self.crd_folders.is_empty()
    }

    /// Each needs a `skewer check` of its own, since a chart often has a copy of `config/crd`.
    pub fn paths_to_check(&self) -> Vec<&str> {
        let folders = self.crd_folders.iter().map(|it| it.path.as_str());
        let charts = self.charts.iter().filter_map(|it| it.crds.as_deref());
        folders.chain(charts).collect()
    }

    fn add_chart(&mut self, folder: &Path) {
        let Some(path) = self.text_of(folder) else {
            return;
        };
        let about = documents_in(&folder.join("Chart.yaml"))
            .pop()
            .unwrap_or_default();
        if about["type"] == "library" {
            self.notes.push(format!(
                "{path} gets no scenario: a library chart cannot be installed"
            ));
            return;
        }
        if path == "." {
            self.notes.push(
                "Helm packs every file of this folder into the chart: add /scenarios/, /snapshots/, \
                 /skewer.* and /.github/ to .helmignore"
                    .to_owned(),
            );
        }
        let has_dependencies =
            !about["dependencies"].items().is_empty() || folder.join("requirements.yaml").is_file();
        let crds = self.crds_of_chart(folder, &path, has_dependencies);
        self.charts.push(Chart {
            path,
            has_dependencies,
            crds,
        });
    }

    fn crds_of_chart(
        &mut self,
        folder: &Path,
        path: &str,
        has_dependencies: bool,
    ) -> Option<String> {
        if has_crd(&folder.join("templates")) {
            if !has_dependencies {
                return Some(path.to_owned());
            }
            self.notes.push(format!(
                "the CRDs in {path}/templates get no `check` job: Helm cannot render an old commit \
                 without its dependencies. Use `skewer check --from` with a packed release"
            ));
        }
        // Some charts keep them in a subchart, so that a value can turn them off.
        let mut places = ["crds", "charts/crds/crds"].into_iter();
        let place = places.find(|it| has_crd(&folder.join(it)))?;
        Some(format!("{path}/{place}"))
    }

    fn add_crd_folder(&mut self, folder: &Path) {
        let Some(path) = self.text_of(folder) else {
            return;
        };
        if !has_crd(folder) {
            self.notes.push(format!(
                "{path} has no CRD: generate them, and run `skewer init` again"
            ));
            return;
        }
        let crds: Vec<Value> = manifests_under(folder)
            .flat_map(|file| documents_in(&file))
            .filter(|it| it["kind"] == CRD_KIND)
            .collect();
        let mut found = CrdFolder {
            path,
            is_kustomization: is_kustomization(folder),
            samples: Vec::new(),
            namespaces: BTreeSet::new(),
        };
        for file in manifests_under(&folder.with_file_name("samples")) {
            self.add_sample(&file, &crds, &mut found);
        }
        self.crd_folders.push(found);
    }

    fn add_sample(&mut self, file: &Path, crds: &[Value], found: &mut CrdFolder) {
        if file.file_stem().is_some_and(|it| it == "kustomization") {
            return;
        }
        let Some(path) = self.text_of(file) else {
            return;
        };
        let objects = documents_in(file);
        let is_stored = |object| crds.iter().any(|crd| is_at_storage_version(object, crd));
        if !objects.iter().any(is_stored) {
            self.notes.push(format!(
                "{path} is not applied: it has no object at the storage version of a CRD in {}",
                found.path
            ));
            return;
        }
        if objects
            .iter()
            .any(|it| it.get("spec") == Some(&Value::Null))
        {
            self.notes.push(format!(
                "{path} is not applied: its `spec` is not filled in"
            ));
            return;
        }
        let namespaces = objects.iter().filter_map(Json::namespace);
        let namespaces = namespaces.filter(|it| !["", "default"].contains(it));
        found.namespaces.extend(namespaces.map(str::to_owned));
        found.samples.push(path);
    }

    /// The path as a scenario, a workflow and a command can all spell it.
    fn text_of(&mut self, path: &Path) -> Option<String> {
        let Some(text) = path.to_str().filter(|it| !it.contains(char::is_control)) else {
            self.notes.push(format!(
                "{path:?} is left out: its name has a control character, or is not UTF-8"
            ));
            return None;
        };
        // Without its `./`, a name that starts with a dash would be a flag.
        let short = text.strip_prefix("./").filter(|it| !it.starts_with('-'));
        Some(short.unwrap_or(text).to_owned())
    }
}

fn is_searched(entry: &DirEntry) -> bool {
    if entry.depth() == 0 {
        return true;
    }
    let is_excluded = NOT_SEARCHED.iter().any(|name| entry.file_name() == *name);
    entry.file_type().is_dir()
        && !is_hidden(entry.path())
        && (!is_excluded || is_chart(entry.path()))
}

fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").is_file()
}

fn is_at_storage_version(object: &Value, crd: &Value) -> bool {
    let spec = &crd["spec"];
    let mut versions = spec["versions"].items().iter();
    let Some(stored) = versions.find(|it| it["storage"] == true) else {
        return false;
    };
    object["kind"] == spec["names"]["kind"]
        && object["apiVersion"] == format!("{}/{}", spec["group"].text(), stored["name"].text())
}

/// It goes by the text, since a chart's template is not YAML yet.
fn has_crd(folder: &Path) -> bool {
    let is_crds_kind = |line: &str| {
        let key = line.trim_start().trim_start_matches('"');
        key.starts_with("kind") && line.contains(CRD_KIND)
    };
    manifests_under(folder)
        .flat_map(|file| Source::read(&file))
        .any(|source| source.text.lines().any(is_crds_kind))
}

fn manifests_under(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    walk.filter_entry(|it| !is_hidden(it.path()))
        .flatten()
        .map(DirEntry::into_path)
        .filter(|it| has_yaml_name(it) && it.is_file())
}

fn documents_in(file: &Path) -> Vec<Value> {
    let parsed = Source::read(file).and_then(|source| yaml::parse(&source, Duplicates::LastWins));
    parsed.iter().flatten().map(Node::to_json).collect()
}
