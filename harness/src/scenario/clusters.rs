//! The `clusters:` section.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    flags::{self, FlagValue},
    manifest::Files,
    source::Problem,
    step::plain_name,
    yaml::Node,
};
use crate::model::Minor;

#[derive(Clone, Debug)]
pub(crate) struct NamedCluster {
    pub name: String,
    pub spec: ClusterSpec,
}

/// The cluster of a scenario that names none.
impl Default for NamedCluster {
    fn default() -> Self {
        Self {
            name: "default".to_owned(),
            spec: ClusterSpec::default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ClusterSpec {
    /// Pins the minor that the cluster starts on.
    pub version: Option<Minor>,
    /// The names of several API servers on one etcd. The default is one server.
    pub servers: Vec<String>,
    /// Feature gates, by name.
    pub feature_gates: BTreeMap<String, bool>,
    /// kube-apiserver flags: a map from name to text or `{file: PATH}`, or a list of `--name=value`.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, schema_with = "flags::schema")]
    pub api_server_flags: BTreeMap<String, FlagValue>,
    /// The controllers of kube-controller-manager to run. The default is none.
    pub controllers: Vec<String>,
    /// `ready` simulates pods: workloads become ready, Jobs complete and claims bind.
    pub workloads: Option<Simulation>,
    /// A full cluster that runs pods. It needs the kind back end.
    pub node: bool,
    /// Images in the local Docker to load into the node.
    pub images: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Simulation {
    Ready,
}

impl ClusterSpec {
    /// From a cluster's keys. Paths in them start in `folder`.
    pub fn parse(keys: &Node, folder: &Path) -> Result<Self, Problem> {
        parse_spec(keys, &Files::new(folder.to_owned()))
    }
}

/// Each takes some 250 MiB.
const MAX_SERVERS: usize = 7;

fn check_servers(node: &Node) -> Result<(), Problem> {
    let mut names = Vec::new();
    for item in node.items()? {
        let name = plain_name(item)?;
        if names.contains(&name) {
            return Err(item.problem(format!("there is a server `{name}` already")));
        }
        names.push(name);
    }
    if names.len() > MAX_SERVERS {
        return Err(node.problem(format!("a cluster has at most {MAX_SERVERS} servers")));
    }
    Ok(())
}

fn parse_spec(node: &Node, files: &Files) -> Result<ClusterSpec, Problem> {
    let mut spec: ClusterSpec = node.decode_beside(&["apiServerFlags"])?;
    if let Some(written) = node.get("apiServerFlags") {
        for (name, value) in flags::parse(written, files)? {
            let value = value.ok_or_else(|| {
                written.problem(format!("expected text for `--{name}`, found nothing"))
            })?;
            spec.api_server_flags.insert(name, value);
        }
    }
    if let Some(servers) = node.get("servers") {
        check_servers(servers)?;
    }
    if spec.node && spec.servers.len() > 1 {
        return Err(node
            .at("servers")
            .problem("a cluster with `node: true` has one server"));
    }
    if !spec.node && !spec.images.is_empty() {
        return Err(node
            .at("images")
            .problem("only a node has images")
            .help("add `node: true`"));
    }
    if spec.node && spec.workloads.is_some() {
        return Err(node
            .at("workloads")
            .problem("a cluster with `node: true` runs real pods"));
    }
    if spec.node && !spec.controllers.is_empty() {
        return Err(node
            .at("controllers")
            .problem("a cluster with `node: true` runs every controller"));
    }
    Ok(spec)
}

pub(super) fn parse(section: Option<&Node>, files: &Files) -> Result<Vec<NamedCluster>, Problem> {
    let mut clusters = Vec::new();
    if let Some(section) = section {
        for (name, node) in section.entries()? {
            let spec = parse_spec(node, files)?;
            let name = plain_name(name)?;
            clusters.push(NamedCluster { name, spec });
        }
    }
    if clusters.is_empty() {
        clusters.push(NamedCluster::default());
    }
    Ok(clusters)
}
