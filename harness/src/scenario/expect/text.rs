//! A text that is expected: some words, or `{matches: REGEX}`.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json};

use crate::scenario::{
    decode::{Pattern, Word},
    source::{Problem, Span},
    yaml::{Kind, Node},
};

#[derive(Clone, Debug)]
pub(crate) enum Text {
    Words(String),
    Matches(Pattern),
}

impl Text {
    pub(super) fn parse(node: &Node) -> Result<Self, Problem> {
        if !matches!(node.kind, Kind::Map(_)) {
            let Word(words) = node.decode()?;
            return Ok(Self::Words(words));
        }
        node.only_keys(&["matches"])?;
        let written = node.require("matches")?;
        let pattern: Pattern = written.decode()?;
        if pattern.0.as_str().is_empty() {
            return Err(written.problem("there is nothing to check here"));
        }
        Ok(Self::Matches(pattern))
    }

    pub fn is_in(&self, text: &str) -> bool {
        match self {
            Self::Words(words) => text.contains(words),
            // A program ends its last line, which would defeat a `$`.
            Self::Matches(pattern) => {
                pattern.0.is_match(text) || pattern.0.is_match(text.trim_end())
            }
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = Node::from_json(&Value::deserialize(deserializer)?, Span::default());
        Self::parse(&node).map_err(|problem| D::Error::custom(problem.message()))
    }
}

impl From<&Text> for Value {
    fn from(text: &Text) -> Self {
        match text {
            Text::Words(words) => words.as_str().into(),
            Text::Matches(pattern) => json!({"matches": pattern.0.as_str()}),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(words) => write!(f, "with `{words}`"),
            Self::Matches(pattern) => write!(f, "that matches `{}`", pattern.0),
        }
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [
            {"type": ["string", "number", "boolean"]},
            {
                "type": "object",
                "properties": {
                    "matches": {"type": "string", "description": "A regular expression."},
                },
                "required": ["matches"],
                "additionalProperties": false,
            },
        ]})
    }
}
