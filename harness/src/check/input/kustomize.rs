//! What skewer needs to know of kustomizations. kubectl builds them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::CRD_KIND;
use crate::{
    model::Json,
    scenario::{
        Source,
        yaml::{self, Duplicates},
    },
};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PARTS: [&str; 4] = ["resources", "bases", "components", "crds"];
const PATCHES: [&str; 3] = ["patches", "patchesStrategicMerge", "patchesJson6902"];

/// The kustomization in `folder`.
pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES
        .iter()
        .map(|name| folder.join(name))
        .find(|it| it.is_file())
}

/// The local files that a kustomization is built from. What cannot be read is left for kubectl to
/// report.
#[derive(Default)]
pub(super) struct Ingredients {
    pub resources: Vec<Arc<Source>>,
    pub patches: Vec<Arc<Source>>,
    /// Whether a patch that is written in a kustomization itself sets a CRD's conversion.
    has_inline_conversion: bool,
    visited: BTreeSet<PathBuf>,
}

impl Ingredients {
    pub fn of(folder: &Path) -> Self {
        let mut ingredients = Self::default();
        ingredients.follow(folder);
        ingredients
    }

    fn follow(&mut self, folder: &Path) {
        let is_new = folder
            .canonicalize()
            .is_ok_and(|it| self.visited.insert(it));
        let Some(kustomization) = file_in(folder).filter(|_| is_new).and_then(|it| read(&it))
        else {
            return;
        };
        for entry in PARTS.iter().flat_map(|key| kustomization[key].items()) {
            let path = folder.join(entry.text());
            if path.is_dir() {
                self.follow(&path);
            } else {
                self.resources.extend(Source::read(&path));
            }
        }
        for patch in PATCHES.iter().flat_map(|key| kustomization[key].items()) {
            let name = patch.as_str().unwrap_or(patch["path"].text());
            self.patches.extend(Source::read(&folder.join(name)));
            self.has_inline_conversion |=
                sets_conversion(name) || sets_conversion(patch["patch"].text());
        }
    }

    pub fn has_crd(&self) -> bool {
        self.resources.iter().any(|it| it.text.contains(CRD_KIND))
    }

    /// Whether it takes the file, or a file in the folder, at this canonical path.
    pub fn takes(&self, real: &Path) -> bool {
        let mut all = self.resources.iter().chain(&self.patches);
        all.any(|it| it.path.canonicalize().is_ok_and(|it| it.starts_with(real)))
    }
}

fn read(file: &Path) -> Option<Value> {
    let source = Source::read(file).ok()?;
    Some(
        yaml::parse(&source, Duplicates::LastWins)
            .ok()?
            .first()?
            .to_json(),
    )
}

fn sets_conversion(patch: &str) -> bool {
    patch.contains("conversion") && patch.contains("Webhook")
}

/// A warning, if `path` is what a kustomization one or two folders up is built from.
pub(super) fn warning_for(path: &Path) -> Option<String> {
    let real = path.canonicalize().ok()?;
    let mut outer = path
        .ancestors()
        .skip(1)
        .take(2)
        .map(Path::to_owned)
        .collect::<Vec<_>>();
    outer.push(path.join(".."));
    outer.into_iter().find_map(|folder| {
        let folder = if folder.as_os_str().is_empty() {
            PathBuf::from(".")
        } else {
            folder
        };
        let file = file_in(&folder)?;
        let ingredients = Ingredients::of(&folder);
        let adds_webhook = ingredients.has_inline_conversion
            || ingredients
                .patches
                .iter()
                .any(|it| sets_conversion(&it.text));
        let effect = if adds_webhook {
            "adds a conversion webhook to"
        } else {
            "is built from"
        };
        ingredients.takes(&real).then(|| {
            format!(
                "{} {effect} {}, which is checked without it: name {} to check what users get",
                file.display(),
                path.display(),
                folder.display()
            )
        })
    })
}
