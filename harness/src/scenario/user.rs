//! A user, as `as` and a fault's `match` name one.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::{
    source::{Problem, Span},
    yaml::Node,
};

#[derive(Clone, Debug)]
pub(crate) struct UserName(pub String);

impl UserName {
    /// `alice`, or `{serviceAccount: deployer, namespace: shop}`.
    pub(super) fn parse(node: &Node) -> Result<String, Problem> {
        let name = match node.text() {
            Some(name) => name.to_owned(),
            None => {
                node.only_keys(&["serviceAccount", "namespace"])?;
                let account: String = node.require("serviceAccount")?.decode()?;
                let namespace: Option<String> = node.optional("namespace")?;
                let namespace = namespace.as_deref().unwrap_or("default");
                format!("system:serviceaccount:{namespace}:{account}")
            }
        };
        // A header cannot carry control characters, or a space at either end.
        if name.is_empty() || name.contains(char::is_control) || name.trim_matches(' ') != name {
            return Err(node.problem("this is not a user name"));
        }
        Ok(name)
    }

    pub(super) fn schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "object"]})
    }
}

impl<'de> Deserialize<'de> for UserName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = Node::from_json(&Value::deserialize(deserializer)?, Span::default());
        let name = Self::parse(&node).map_err(|problem| D::Error::custom(problem.message()))?;
        Ok(Self(name))
    }
}
