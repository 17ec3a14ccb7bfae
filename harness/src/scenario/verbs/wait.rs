//! `wait`.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Arguments, Command, Export, Form, InRace, Keys, ObjectOptions, On, Traits, USUAL_LIMIT, Verb,
    at_most_one_of, checks,
};
use crate::{
    model::FieldPath,
    scenario::{context::Context, source::Problem, step::Step, yaml::Node},
};

#[derive(Clone, Debug)]
pub(crate) enum Wait {
    NextSecond,
    Until(Box<On<Until>>),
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

impl Until {
    /// The type of the condition to wait for, and the status that it must have.
    pub fn condition(&self) -> Option<(&str, &str)> {
        let written = self.condition.as_deref()?;
        Some(written.split_once('=').unwrap_or((written, "True")))
    }

    /// The value of `kubectl wait --for`, if kubectl can say it.
    fn for_kubectl(&self) -> Option<String> {
        if let Some(condition) = &self.condition {
            return Some(format!("condition={condition}"));
        }
        let Some(field) = &self.field else {
            return Some(if self.absent { "delete" } else { "create" }.to_owned());
        };
        // JSONPath has other ways to name a list's items.
        if self.absent || self.equals == Some(Value::Null) || field.to_string().contains('[') {
            return None;
        }
        Some(match &self.equals {
            Some(Value::String(text)) => format!("jsonpath={{{field}}}={text}"),
            Some(value) => format!("jsonpath={{{field}}}={value}"),
            None => format!("jsonpath={{{field}}}"),
        })
    }
}

impl ObjectOptions for Until {
    const SENDS_OBJECTS: bool = false;

    fn check(&self, node: &Node) -> Result<(), Problem> {
        at_most_one_of(node, &["condition", "field"])?;
        at_most_one_of(node, &["condition", "equals", "absent"])?;
        if node.get("equals").is_some() {
            node.require("field")?;
        }
        // The wait would otherwise be only for the object to exist.
        for key in ["condition", "field"] {
            if let Some(value) = node.get(key)
                && value.text().is_none_or(str::is_empty)
            {
                return Err(value.problem("there is nothing to wait for here"));
            }
        }
        Ok(())
    }
}

impl Arguments for Wait {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        if node.optional("nextSecond")? != Some(true) {
            let mut step = On::<Until>::parse(node, cx)?;
            // serde takes `null` for a key that is not there.
            step.options.equals = node.get("equals").map(Node::to_json);
            return Ok(Self::Until(Box::new(step)));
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

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

impl Verb for Wait {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::OBJECT;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Sequential,
            reads_past_proxy: matches!(self, Self::Until(_)),
            leaves_state_outside_etcd: false,
            names_its_clusters: false,
            time_limit: USUAL_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        let Self::Until(on) = self else {
            return Keys::new().flag("nextSecond", true);
        };
        on.target_keys()
            .text("condition", &on.options.condition)
            .text("field", &on.options.field)
            .optional("equals", on.options.equals.clone())
            .flag("absent", on.options.absent)
    }

    fn export(&self) -> Export<'_> {
        let Self::Until(on) = self else {
            return Command::new(["sleep", "1"]).into();
        };
        let Some(goal) = on.options.for_kubectl() else {
            return Export::LeftOut;
        };
        Export::for_each("wait", &on.objects, |command| command.flag("for", &goal))
    }
}
