//! `controller`.

use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use super::{Arguments, Export, Form, Get, Keys, ObjectOptions, On, Traits, Verb, checks};
use crate::scenario::{context::Context, source::Problem, step::Step, yaml::Node};

#[derive(Clone, Debug)]
pub(crate) struct Controller {
    pub manager: String,
    /// The objects that it keeps as they are written. `None` stops it.
    pub keeps: Option<On<Keeping>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Keeping {
    /// Exactly one object.
    pub watched: Option<On<Get>>,
    pub method: Method,
    pub force: bool,
    pub subresource: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Method {
    /// Server-side apply.
    #[default]
    Apply,
    /// A merge patch.
    Update,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Apply => "apply",
            Self::Update => "update",
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "`watch` and `stop` are read from the tree")]
struct ControllerKeys {
    /// Its field manager, and its name. The same name again replaces it.
    manager: String,
    /// It acts only while this object exists. The default is the object it writes.
    watch: Option<Value>,
    /// How it writes. The default is `apply`.
    #[serde(default)]
    method: Method,
    /// Take over conflicting fields.
    #[serde(default)]
    force: bool,
    /// Such as `status`.
    subresource: Option<String>,
    /// With `manager` alone: stop it.
    #[serde(default)]
    stop: bool,
}

impl ObjectOptions for ControllerKeys {
    const SENDS_OBJECTS: bool = true;
}

impl Arguments for Controller {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        if node.optional("stop")? == Some(true) {
            node.only_keys(&["manager", "stop"])?;
            let manager: String = node.require("manager")?.decode()?;
            cx.require("controller", &manager)
                .map_err(|problem| problem.or_at(node.at("manager").span))?;
            return Ok(Self {
                manager,
                keeps: None,
            });
        }
        let On {
            target,
            objects,
            options: keys,
        } = On::<ControllerKeys>::parse(node, cx)?;
        let watched = node.get("watch").map(|watch| On::<Get>::parse(watch, cx));
        let watched = watched.transpose()?;
        if watched.as_ref().is_some_and(|on| on.objects.len() > 1) {
            return Err(node.at("watch").problem("a controller watches one object"));
        }
        cx.define("controller", &keys.manager);
        let options = Keeping {
            watched,
            method: keys.method,
            force: keys.force,
            subresource: keys.subresource,
        };
        Ok(Self {
            manager: keys.manager,
            keeps: Some(On {
                target,
                objects,
                options,
            }),
        })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        On::<ControllerKeys>::schema(generator)
    }

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

impl Verb for Controller {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::MESSAGE;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        let Some(on) = &self.keeps else {
            return Keys::new()
                .value("manager", &*self.manager)
                .flag("stop", true);
        };
        on.target_keys()
            .value("manager", &*self.manager)
            .optional("watch", on.options.watched.as_ref().map(Verb::keys))
            .unless_default("method", on.options.method)
            .flag("force", on.options.force)
            .text("subresource", &on.options.subresource)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
