//! Reading the value under a verb.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use crate::scenario::{context::Context, source::Problem, step::Step, yaml::Node};

pub(super) trait Arguments: Sized {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem>;

    fn schema(generator: &mut SchemaGenerator) -> Schema;

    /// The steps directly inside it.
    fn nested(&self) -> Vec<&Step>;
}

/// Arguments that serde can read.
pub(super) trait Plain: DeserializeOwned + JsonSchema {
    /// Checks what types cannot say, and loads the files that the keys name.
    fn prepare(&mut self, _node: &Node, _cx: &mut Context<'_>) -> Result<(), Problem> {
        Ok(())
    }
}

impl<T: Plain> Arguments for T {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        let mut arguments: T = node.decode()?;
        arguments.prepare(node, cx)?;
        Ok(arguments)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

pub(super) fn at_most_one_of(node: &Node, keys: &[&str]) -> Result<(), Problem> {
    let mut given = keys.iter().filter(|key| node.get(key).is_some());
    let (Some(first), Some(second)) = (given.next(), given.next()) else {
        return Ok(());
    };
    let message = format!("`{first}` and `{second}` exclude each other");
    Err(node.at(second).problem(message))
}

pub(super) fn exactly_one_of(node: &Node, keys: &[&str]) -> Result<(), Problem> {
    if keys.iter().all(|key| node.get(key).is_none()) {
        return Err(node.problem(format!("expected one of these keys: {}", keys.join(", "))));
    }
    at_most_one_of(node, keys)
}

pub(super) fn check_error_status(status: Option<u16>, node: &Node) -> Result<(), Problem> {
    if status.is_some_and(|code| !(400..600).contains(&code)) {
        return Err(node.mismatch("an HTTP error from 400 to 599"));
    }
    Ok(())
}
