//! The verbs that look at the server, or wait for it.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::{Arguments, ObjectOptions, On, Plain, at_most_one_of};
use crate::{
    model::FieldPath,
    scenario::{context::Context, decode::OneOrMany, source::Problem, yaml::Node},
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Discovery {
    /// An API group, or "" for the core group. Without it, the step lists the groups.
    pub group: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OpenApi {
    /// Which OpenAPI document.
    pub version: OpenApiVersion,
    /// The default is `json`.
    #[serde(default)]
    pub encoding: Encoding,
    /// A group, or a group and version such as `example.com/v1`. Without it, v3 reads the index.
    pub group: Option<String>,
    /// Definitions to show, by full name or by its end, such as `v1.Valve`.
    #[serde(default)]
    pub definitions: OneOrMany<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OpenApiVersion {
    V2,
    V3,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    #[default]
    Json,
    Protobuf,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stored {}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Logs {
    /// Text that a line must have; with a list, all of them.
    #[serde(rename = "match")]
    pub texts: OneOrMany<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Wait {
    NextSecond,
    Until(On<Until>),
}

/// With none of these keys, the wait is for the objects to exist.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Until {
    /// A condition in the status: `Ready`, or `Available=False`.
    pub condition: Option<String>,
    /// A path that must exist.
    pub field: Option<FieldPath>,
    /// The value that `field` must have.
    pub equals: Option<Value>,
    /// Wait for the objects, or with `field` for that field, to be gone.
    pub absent: bool,
    /// Alone: wait for the clock's next whole second.
    pub next_second: bool,
}

impl Plain for Discovery {}

impl Plain for OpenApi {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        let reads_index = self.version == OpenApiVersion::V3 && self.group.is_none();
        if reads_index && (!self.definitions.0.is_empty() || self.encoding == Encoding::Protobuf) {
            return Err(node
                .problem("OpenAPI v3 has a document for each group")
                .help("add `group`"));
        }
        Ok(())
    }
}

impl ObjectOptions for Stored {}

impl Plain for Logs {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        if self.texts.0.iter().all(String::is_empty) {
            return Err(node
                .at("match")
                .problem("the whole log is never the same twice: name some text to match"));
        }
        Ok(())
    }
}

impl ObjectOptions for Until {
    fn check(&self, node: &Node) -> Result<(), Problem> {
        at_most_one_of(node, &["condition", "field"])?;
        at_most_one_of(node, &["condition", "equals", "absent"])?;
        if node.get("equals").is_some() {
            node.require("field")?;
        }
        Ok(())
    }
}

impl Arguments for Wait {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        if node.optional("nextSecond")? != Some(true) {
            return On::parse(node, cx).map(Self::Until);
        }
        match node.entries()? {
            [_] => Ok(Self::NextSecond),
            _ => Err(node
                .at("nextSecond")
                .problem("`nextSecond` takes no other keys")),
        }
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"allOf": [On::<Until>::schema(generator)]})
    }
}
