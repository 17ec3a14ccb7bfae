//! `repeat` and `branch`, and what they share with `race`.

use std::num::NonZeroU16;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Arguments, Export, Form, InRace, Keys, Traits, USUAL_LIMIT, Verb, checks};
use crate::scenario::{context::Context, source::Problem, step::Step, yaml::Node};

/// An arm of a `branch`, or an actor in a `race`.
#[derive(Clone, Debug)]
pub(crate) struct NamedSteps {
    pub name: String,
    pub steps: Vec<Step>,
}

impl NamedSteps {
    /// What one list defines, the others do not see.
    fn parse_all(node: &Node, cx: &Context<'_>) -> Result<Vec<Self>, Problem> {
        if node.entries()?.is_empty() {
            return Err(node.mismatch("a map from names to steps"));
        }
        let mut all = Vec::new();
        for (name, steps) in node.entries()? {
            all.push(Self {
                name: name.decode()?,
                steps: Step::parse_list(steps, &mut cx.clone())?,
            });
        }
        Ok(all)
    }

    pub(super) fn write_all(all: &[Self]) -> Value {
        all.iter()
            .map(|list| (&list.name, Value::from_iter(&list.steps)))
            .collect()
    }

    fn schema() -> Value {
        json!({"type": "object", "additionalProperties": {"$ref": "#/definitions/Steps"}})
    }
}

pub(super) fn refuse_forks<'a>(
    steps: impl IntoIterator<Item = &'a Step>,
    block: &str,
) -> Result<(), Problem> {
    let Some(fork) = steps.into_iter().find(|step| step.action.is_fork()) else {
        return Ok(());
    };
    let message = format!("`{}` cannot stand inside `{block}`", fork.action.verb());
    Err(Problem::at(fork.span, message))
}

#[derive(Clone, Debug)]
pub(crate) struct Repeat {
    pub times: NonZeroU16,
    pub steps: Vec<Step>,
}

impl Arguments for Repeat {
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
            "properties": {
                "times": {"type": "integer", "minimum": 1},
                "steps": {"$ref": "#/definitions/Steps"},
            },
            "required": ["times", "steps"],
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        self.steps.iter().collect()
    }
}

impl Verb for Repeat {
    const FORM: Form = Form::Block;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("times", self.times.get())
            .list("steps", &self.steps)
    }

    fn export(&self) -> Export<'_> {
        Export::Loop(self)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub arms: Vec<NamedSteps>,
}

impl Arguments for Branch {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["arms"])?;
        let arms = NamedSteps::parse_all(node.require("arms")?, cx)?;
        Ok(Self { arms })
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {"arms": NamedSteps::schema()},
            "required": ["arms"],
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        self.arms.iter().flat_map(|arm| &arm.steps).collect()
    }
}

impl Verb for Branch {
    const FORM: Form = Form::Fork;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new().value("arms", NamedSteps::write_all(&self.arms))
    }

    fn export(&self) -> Export<'_> {
        Export::Choice(&self.arms)
    }
}
