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
    /// A full cluster that runs pods. It needs the kind back end.
    pub node: bool,
    /// Images in the local Docker to load into the node.
    pub images: Vec<String>,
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

fn flags(node: &Node) -> Result<BTreeMap<String, String>, Problem> {
    let written: Vec<(&Node, String)> = match &node.kind {
        Kind::List(items) => items
            .iter()
            .map(|item| Ok((item, item.decode()?)))
            .collect::<Result<_, Problem>>()?,
        _ => (node.entries()?.iter())
            .map(|(key, value)| {
                Ok((
                    key,
                    format!("{}={}", key.decode::<String>()?, value.decode::<Word>()?.0),
                ))
            })
            .collect::<Result<_, Problem>>()?,
    };
    let mut flags = BTreeMap::new();
    for (node, flag) in written {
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

pub(super) fn parse(node: Option<&Node>) -> Result<Vec<NamedCluster>, Problem> {
    let mut clusters = Vec::new();
    for (name, node) in node.map_or(Ok(&[][..]), Node::entries)? {
        let mut spec: ClusterSpec = node.decode_beside(&["apiServerFlags"])?;
        spec.api_server_flags = node
            .get("apiServerFlags")
            .map(flags)
            .transpose()?
            .unwrap_or_default();
        if !spec.node && !spec.images.is_empty() {
            return Err(node
                .at("images")
                .problem("only a node has images")
                .help("add `node: true`"));
        }
        if spec.node && !spec.controllers.is_empty() {
            return Err(node
                .at("controllers")
                .problem("a cluster with `node: true` runs every controller"));
        }
        clusters.push(NamedCluster {
            name: plain_name(name)?,
            spec,
        });
    }
    if clusters.is_empty() {
        clusters.push(NamedCluster {
            name: "default".to_owned(),
            spec: ClusterSpec::default(),
        });
    }
    Ok(clusters)
}
