//! `upgrade`, `restart`, `backup` and `restore`.

use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::{Arguments, Export, Form, Keys, Plain, Requirement, Traits, Verb, checks};
use crate::{
    model::Minor,
    scenario::{
        Reconfiguration,
        context::Context,
        schema::property,
        source::Problem,
        step::{Step, plain_name},
        yaml::Node,
    },
};

const RESTART_LIMIT: Duration = Duration::from_secs(300);
const BACKUP: &str = "backup";

fn traits(needs: Vec<Requirement>) -> Traits {
    Traits {
        needs,
        time_limit: RESTART_LIMIT,
        ..Traits::of_set_up()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Upgrade {
    pub to: Minor,
    pub changes: Reconfiguration,
}

impl Arguments for Upgrade {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&[&["to"][..], &Reconfiguration::KEYS].concat())?;
        Ok(Self {
            to: node.require("to")?.decode()?,
            changes: Reconfiguration::parse(node, cx.files)?,
        })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = Reconfiguration::properties(generator);
        let about = "The minor version to run from here on.";
        let (key, to) = property("to", about, generator.subschema_for::<Minor>());
        properties[key] = to;
        json_schema!({
            "type": "object",
            "properties": properties,
            "required": ["to"],
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

impl Verb for Upgrade {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::READINESS;

    fn traits(&self) -> Traits {
        traits(vec![Requirement::ControlPlane(self.to)])
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("to", self.to.to_string())
            .and(self.changes.keys())
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Restart {
    pub changes: Reconfiguration,
}

impl Arguments for Restart {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&Reconfiguration::KEYS)?;
        let changes = Reconfiguration::parse(node, cx.files)?;
        Ok(Self { changes })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": Reconfiguration::properties(generator),
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

impl Verb for Restart {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::READINESS;

    fn traits(&self) -> Traits {
        traits(Vec::new())
    }

    fn keys(&self) -> Keys {
        self.changes.keys()
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Backup {
    /// For `restore`. The same name again replaces the backup.
    pub name: String,
}

impl Plain for Backup {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        cx.define(BACKUP, &plain_name(node.at("name"))?);
        Ok(())
    }
}

impl Verb for Backup {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        traits(Vec::new())
    }

    fn keys(&self) -> Keys {
        Keys::new().value("name", self.name.as_str())
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Restore {
    /// That of an earlier `backup` of this cluster.
    pub name: String,
}

impl Plain for Restore {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        cx.require(BACKUP, &self.name)
            .map_err(|problem| problem.or_at(node.at("name").span))
    }
}

impl Verb for Restore {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        traits(Vec::new())
    }

    fn keys(&self) -> Keys {
        Keys::new().value("name", self.name.as_str())
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
