//! The verbs that hold other steps.

use std::num::NonZeroU16;

use schemars::{Schema, SchemaGenerator, json_schema};

use super::Arguments;
use crate::scenario::{context::Context, source::Problem, step::Step, yaml::Node};

#[derive(Clone, Debug)]
pub(crate) struct Repeat {
    pub times: NonZeroU16,
    pub steps: Vec<Step>,
}

impl Arguments for Repeat {
    const IS_BLOCK: bool = true;

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["times", "steps"])?;
        Ok(Self { times: node.require("times")?.decode()?, steps: Step::parse_list(node.require("steps")?, cx)? })
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {"times": {"type": "integer", "minimum": 1}, "steps": {"$ref": "#/definitions/Steps"}},
            "required": ["times", "steps"],
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        self.steps.iter().collect()
    }
}
