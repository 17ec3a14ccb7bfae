//! `skewer.yaml`: the versions a project pins, so that upgrading skewer changes no snapshot.

use std::path::PathBuf;

use super::{
    decode::OneOrMany,
    document::check_header,
    mask::Mask,
    source::{Problem, Source},
    yaml::{self, Node},
};
use crate::model::{ClientVersions, EtcdPin, Minor, OLD_ETCD, Release, Selection, USUAL_ETCD};

pub(crate) const PROJECT_FILE: &str = "skewer.yaml";

#[derive(Debug, Default)]
pub(crate) struct Project {
    /// The minors that `run` uses without `--k8s`.
    pub kubernetes: Option<Vec<Minor>>,
    pub clients: ClientVersions,
    pub etcd: Option<EtcdPin>,
    /// For every scenario.
    pub masks: Vec<Mask>,
}

impl Project {
    /// The relative path to the nearest folder, from the current one upwards, that has a
    /// `skewer.yaml`. It is empty if that is the current folder, or if there is none.
    pub fn root() -> PathBuf {
        let folder = std::env::current_dir().unwrap_or_default();
        let levels = folder
            .ancestors()
            .position(|folder| folder.join(PROJECT_FILE).is_file());
        std::iter::repeat_n("..", levels.unwrap_or(0)).collect()
    }

    /// Reads the `skewer.yaml` in the current folder or the nearest one above it.
    pub fn find() -> Result<Self, Problem> {
        let path = Self::root().join(PROJECT_FILE);
        if !path.is_file() {
            return Ok(Self::default());
        }
        let source = Source::read(&path)?;
        Self::parse(&yaml::parse_one(&source)?).map_err(|problem| problem.within(&source))
    }

    fn parse(root: &Node) -> Result<Self, Problem> {
        check_header(root, "Project")?;
        root.only_keys(&[
            "apiVersion",
            "kind",
            "kubernetes",
            "etcd",
            "kubectl",
            "helm3",
            "helm4",
            "mask",
        ])?;
        let defaults = ClientVersions::default();
        let clients = ClientVersions {
            kubectl: client_version(root, "kubectl", defaults.kubectl)?,
            helm3: client_version(root, "helm3", defaults.helm3)?,
            helm4: client_version(root, "helm4", defaults.helm4)?,
        };
        Ok(Self {
            kubernetes: root.get("kubernetes").map(minors).transpose()?,
            clients,
            etcd: root.get("etcd").map(etcd_pin).transpose()?,
            masks: Mask::all_in(root)?,
        })
    }
}

/// The version under `key`, which must have the same major as the default.
fn client_version(root: &Node, key: &str, default: Release) -> Result<Release, Problem> {
    let Some(node) = root.get(key) else {
        return Ok(default);
    };
    match node.decode::<String>()?.parse::<Release>() {
        Ok(release) if release.major == default.major => Ok(release),
        _ => Err(node.mismatch(&format!("a version such as {default}"))),
    }
}

fn etcd_pin(node: &Node) -> Result<EtcdPin, Problem> {
    let pin = node.text().and_then(|text| text.parse().ok());
    pin.ok_or_else(|| {
        node.mismatch(&format!("etcd {USUAL_ETCD} or {OLD_ETCD}"))
            .help("the patch number may be left out")
    })
}

fn minors(node: &Node) -> Result<Vec<Minor>, Problem> {
    let OneOrMany(terms) = node.decode::<OneOrMany<String>>()?;
    match terms.join(",").parse() {
        Ok(Selection::These(minors)) => Ok(minors),
        Ok(Selection::All) => Err(node
            .problem("`all` changes with skewer's releases")
            .help("name the minors")),
        Err(error) => Err(node.problem(error.to_string())),
    }
}
