//! The verbs that hold other steps.

use std::num::NonZeroU16;

use schemars::{Schema, SchemaGenerator, json_schema};

use super::{Action, Arguments};
use crate::scenario::{
    context::Context,
    expect::{Condition, Expect},
    source::Problem,
    step::{Step, plain_name},
    yaml::Node,
};

#[derive(Clone, Debug)]
pub(crate) struct Repeat {
    pub times: NonZeroU16,
    pub steps: Vec<Step>,
}

impl Arguments for Repeat {
    const IS_BLOCK: bool = true;

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["times", "steps"])?;
        let steps = Step::parse_list(node.require("steps")?, cx)?;
        refuse_forks(&steps, "repeat")?;
        Ok(Self {
            times: node.require("times")?.decode()?,
            steps,
        })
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

/// Named lists of steps. What one defines, the others do not see.
fn named_lists(
    node: &Node,
    cx: &mut Context<'_>,
    name: fn(&Node) -> Result<String, Problem>,
) -> Result<Vec<(String, Vec<Step>)>, Problem> {
    if node.entries()?.is_empty() {
        return Err(node.mismatch("a map from names to steps"));
    }
    node.entries()?
        .iter()
        .map(|(key, steps)| Ok((name(key)?, Step::parse_list(steps, &mut cx.clone())?)))
        .collect()
}

fn refuse_forks<'a>(steps: impl IntoIterator<Item = &'a Step>, block: &str) -> Result<(), Problem> {
    let fork = steps.into_iter().find(|step| step.action.is_fork());
    fork.map_or(Ok(()), |step| {
        Err(Problem::at(
            step.span,
            format!("`{}` cannot stand inside `{block}`", step.action.verb()),
        ))
    })
}

fn named_lists_schema() -> serde_json::Value {
    serde_json::json!({"type": "object", "additionalProperties": {"$ref": "#/definitions/Steps"}})
}

#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub arms: Vec<(String, Vec<Step>)>,
}

impl Arguments for Branch {
    const IS_BLOCK: bool = true;

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["arms"])?;
        Ok(Self {
            arms: named_lists(node.require("arms")?, cx, Node::decode)?,
        })
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "properties": {"arms": named_lists_schema()}, "required": ["arms"], "additionalProperties": false})
    }

    fn nested(&self) -> Vec<&Step> {
        self.arms.iter().flat_map(|(_, steps)| steps).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Race {
    pub actors: Vec<(String, Vec<Step>)>,
    pub then: Vec<Step>,
    pub max_orders: usize,
    pub seed: u64,
    pub allow_deadlock: bool,
}

impl Arguments for Race {
    const IS_BLOCK: bool = true;

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["actors", "then", "maxOrders", "seed", "allowDeadlock"])?;
        let race = Self {
            actors: named_lists(node.require("actors")?, cx, plain_name)?,
            then: node
                .get("then")
                .map(|steps| Step::parse_list(steps, cx))
                .transpose()?
                .unwrap_or_default(),
            max_orders: node
                .optional::<NonZeroU16>("maxOrders")?
                .map_or(200, |budget| budget.get().into()),
            seed: node.optional("seed")?.unwrap_or(1),
            allow_deadlock: node.optional("allowDeadlock")?.unwrap_or(false),
        };
        if race.actors.len() < 2 {
            return Err(node
                .at("actors")
                .problem("a race needs at least two actors"));
        }
        refuse_forks(race.nested(), "race")?;
        let is_unordered = |step: &&Step| match &step.action {
            Action::Exec(exec) => exec.background,
            other => {
                ["controller", "upgrade", "restart", "fault", "heal"].contains(&other.verb())
                    || Action::is_fixture(other.verb())
            }
        };
        match race
            .actors
            .iter()
            .flat_map(|(_, steps)| steps)
            .flat_map(Step::flatten)
            .find(is_unordered)
        {
            Some(step) => Err(Problem::at(
                step.span,
                "a race orders requests, and this step is not one",
            )
            .help("put it before the race")),
            None => Ok(race),
        }
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "actors": named_lists_schema(),
                "then": {"$ref": "#/definitions/Steps"},
                "maxOrders": {"type": "integer", "minimum": 1},
                "seed": {"type": "integer", "minimum": 0},
                "allowDeadlock": {"type": "boolean"},
            },
            "required": ["actors"],
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        self.actors
            .iter()
            .flat_map(|(_, steps)| steps)
            .chain(&self.then)
            .collect()
    }
}

impl Race {
    /// Refuses expectations that are about nobody.
    pub fn check_claims(&self, expect: &Expect) -> Result<(), Problem> {
        if let Expect::Cases(cases, span) = expect
            && cases.iter().any(|case| case.kubernetes.is_some())
        {
            return Err(
                Problem::at(*span, "a race's own expectations cannot go by version")
                    .help("those of its steps can"),
            );
        }
        for check in expect.checks() {
            let claims = match &check.condition {
                Condition::Always(claims) | Condition::Sometimes(claims) => &claims.0[..],
                Condition::Outcomes(_) => &[],
                _ => {
                    return Err(Problem::at(
                        check.span,
                        "put this under `always` or `sometimes`",
                    ));
                }
            };
            for claim in claims {
                match &claim.actor {
                    Some(name) if !self.actors.iter().any(|(actor, _)| actor == name) => {
                        return Err(Problem::unknown(
                            "actor",
                            name,
                            self.actors.iter().map(|(actor, _)| actor),
                        )
                        .or_at(claim.span));
                    }
                    None if self.then.is_empty() => {
                        return Err(Problem::at(
                            claim.span,
                            "name an `actor` here, or give the race `then` steps",
                        ));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

impl Action {
    /// Whether the scenario goes on in several ways from here.
    pub fn is_fork(&self) -> bool {
        matches!(self, Self::Branch(_) | Self::Race(_))
    }
}
