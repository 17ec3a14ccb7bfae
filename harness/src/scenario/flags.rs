//! `apiServerFlags` and `featureGates`, and changes to them.

use std::{collections::BTreeMap, sync::Arc};

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{
    ClusterSpec,
    decode::Word,
    manifest::Files,
    source::Problem,
    verbs::Keys,
    yaml::{Kind, Node},
};

/// Flags that skewer needs to reach the server, and that keep it on loopback.
const RESERVED: [&str; 8] = [
    "advertise-address",
    "bind-address",
    "etcd-prefix",
    "etcd-servers",
    "secure-port",
    "tls-cert-file",
    "tls-private-key-file",
    "token-auth-file",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FlagValue {
    Text(String),
    /// The server gets the path of a copy.
    File {
        written: String,
        contents: Arc<str>,
    },
}

impl FlagValue {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::File { .. } => None,
        }
    }
}

impl From<&FlagValue> for Value {
    fn from(value: &FlagValue) -> Self {
        match value {
            FlagValue::Text(text) => text.as_str().into(),
            FlagValue::File { written, .. } => json!({"file": written}),
        }
    }
}

/// What `upgrade` or `restart` changes. `None` takes a flag or a gate back.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reconfiguration {
    flags: BTreeMap<String, Option<FlagValue>>,
    gates: BTreeMap<String, Option<bool>>,
}

impl Reconfiguration {
    pub(super) const KEYS: [&str; 2] = ["apiServerFlags", "featureGates"];

    /// Reads its keys from the map that has them.
    pub(super) fn parse(node: &Node, files: &Files) -> Result<Self, Problem> {
        let mut changes = Self::default();
        if let Some(flags) = node.get("apiServerFlags") {
            changes.flags = parse(flags, files)?;
        }
        if let Some(gates) = node.get("featureGates") {
            changes.gates = gates.decode()?;
        }
        Ok(changes)
    }

    pub fn apply_to(&self, spec: &mut ClusterSpec) {
        fn apply<T: Clone>(changes: &BTreeMap<String, Option<T>>, to: &mut BTreeMap<String, T>) {
            for (name, value) in changes {
                match value {
                    Some(value) => to.insert(name.clone(), value.clone()),
                    None => to.remove(name),
                };
            }
        }
        apply(&self.flags, &mut spec.api_server_flags);
        apply(&self.gates, &mut spec.feature_gates);
    }

    /// A flag or a gate that it takes back, although `spec` does not set it.
    pub fn idle_removal(&self, spec: &ClusterSpec) -> Option<&str> {
        let mut flags = self.flags.iter();
        let flag =
            flags.find(|(name, it)| it.is_none() && !spec.api_server_flags.contains_key(*name));
        let mut gates = self.gates.iter();
        let gate = gates.find(|(name, it)| it.is_none() && !spec.feature_gates.contains_key(*name));
        Some(flag.map(|it| it.0).or(gate.map(|it| it.0))?)
    }

    pub fn keys(&self) -> Keys {
        let flag = |keys: Keys, (name, value): (&String, &Option<FlagValue>)| {
            keys.value(name, value.as_ref().map(Value::from))
        };
        let gate = |keys: Keys, (name, value): (&String, &Option<bool>)| keys.value(name, *value);
        Keys::new()
            .nested("apiServerFlags", self.flags.iter().fold(Keys::new(), flag))
            .nested("featureGates", self.gates.iter().fold(Keys::new(), gate))
    }

    pub(super) fn properties(generator: &mut SchemaGenerator) -> Value {
        let mut flags = schema(generator);
        let about = "Flags to set from here on: text, `{file: PATH}`, or null to take one back.";
        flags.insert("description".to_owned(), about.into());
        json!({
            "apiServerFlags": flags,
            "featureGates": {
                "type": "object",
                "description": "Feature gates to set from here on, or null to take one back.",
                "additionalProperties": {"type": ["boolean", "null"]},
            },
        })
    }
}

pub(super) fn schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["object", "array"], "items": {"type": "string"}})
}

/// A map from name to value, or a list of `--name=value`.
pub(super) fn parse(
    node: &Node,
    files: &Files,
) -> Result<BTreeMap<String, Option<FlagValue>>, Problem> {
    let mut flags = BTreeMap::new();
    let mut add = |node: &Node, name: &str, value| {
        let name = name.trim_start_matches('-');
        if RESERVED.contains(&name) {
            return Err(node.problem(format!("skewer sets `--{name}` itself")));
        }
        if flags.insert(name.to_owned(), value).is_some() {
            let problem = node.problem(format!("`--{name}` is given twice"));
            return Err(problem.help("join the values with commas"));
        }
        Ok(())
    };
    let mut add_text = |node: &Node, flag: &str| {
        let (name, value) = flag.split_once('=').unwrap_or((flag, "true"));
        add(node, name, Some(FlagValue::Text(value.to_owned())))
    };
    if let Kind::List(items) = &node.kind {
        for item in items {
            add_text(item, &item.decode::<String>()?)?;
        }
        return Ok(flags);
    }
    for (key, value) in node.entries()? {
        let name: String = key.decode()?;
        match value.kind {
            Kind::Null => add(key, &name, None)?,
            Kind::Map(_) => add(key, &name, Some(file_for(key, value, files)?))?,
            _ => {
                let flag = format!("{name}={}", value.decode::<Word>()?.0);
                let (name, text) = flag.split_once('=').unwrap_or_default();
                add(key, name, Some(FlagValue::Text(text.to_owned())))?;
            }
        }
    }
    Ok(flags)
}

fn file_for(flag: &Node, value: &Node, files: &Files) -> Result<FlagValue, Problem> {
    // The copy is named after the flag.
    super::step::plain_name(flag)?;
    value.only_keys(&["file"])?;
    let path = value.require("file")?;
    let written: String = path.decode()?;
    let source = files.load_text(&files.folder_at(path.span).join(&written));
    let source = source.map_err(|problem| problem.or_at(path.span))?;
    Ok(FlagValue::File {
        written,
        contents: source.text.as_str().into(),
    })
}
