//! The `clusters:` section.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    decode::Word,
    source::Problem,
    step::plain_name,
    yaml::{Kind, Node},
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
    /// Feature gates, by name.
    pub feature_gates: BTreeMap<String, bool>,
    /// kube-apiserver flags: a map from name to value, or a list of `--name=value`.
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, schema_with = "flags_schema")]
    pub api_server_flags: BTreeMap<String, String>,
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

fn flags_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["object", "array"], "items": {"type": "string"}})
}

/// Flags that skewer needs to reach the server, and that keep it on loopback.
const RESERVED_FLAGS: [&str; 8] = [
    "advertise-address",
    "bind-address",
    "etcd-prefix",
    "etcd-servers",
    "secure-port",
    "tls-cert-file",
    "tls-private-key-file",
    "token-auth-file",
];

/// Each flag as `name=value` or `name`, with the node that an error about it points at.
fn written_flags(node: &Node) -> Result<Vec<(&Node, String)>, Problem> {
    let mut written = Vec::new();
    if let Kind::List(items) = &node.kind {
        for item in items {
            written.push((item, item.decode()?));
        }
    } else {
        for (key, value) in node.entries()? {
            let name: String = key.decode()?;
            let Word(value) = value.decode()?;
            written.push((key, format!("{name}={value}")));
        }
    }
    Ok(written)
}

fn flags(node: &Node) -> Result<BTreeMap<String, String>, Problem> {
    let mut flags = BTreeMap::new();
    for (node, flag) in written_flags(node)? {
        let (name, value) = flag.split_once('=').unwrap_or((&flag, "true"));
        let name = name.trim_start_matches('-');
        if RESERVED_FLAGS.contains(&name) {
            return Err(node.problem(format!("skewer sets `--{name}` itself")));
        }
        if flags.insert(name.to_owned(), value.to_owned()).is_some() {
            return Err(node
                .problem(format!("`--{name}` is given twice"))
                .help("join the values with commas"));
        }
    }
    Ok(flags)
}

fn parse_spec(node: &Node) -> Result<ClusterSpec, Problem> {
    let mut spec: ClusterSpec = node.decode_beside(&["apiServerFlags"])?;
    if let Some(written) = node.get("apiServerFlags") {
        spec.api_server_flags = flags(written)?;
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

pub(super) fn parse(section: Option<&Node>) -> Result<Vec<NamedCluster>, Problem> {
    let mut clusters = Vec::new();
    if let Some(section) = section {
        for (name, node) in section.entries()? {
            let spec = parse_spec(node)?;
            let name = plain_name(name)?;
            clusters.push(NamedCluster { name, spec });
        }
    }
    if clusters.is_empty() {
        clusters.push(NamedCluster::default());
    }
    Ok(clusters)
}
