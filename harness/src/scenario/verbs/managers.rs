//! `controller` and `move`: the verbs that stand in for another program.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use super::{Arguments, Get, ObjectOptions, On, Plain};
use crate::scenario::{context::Context, decode::OneOrMany, source::Problem, yaml::Node};

#[derive(Clone, Debug)]
pub(crate) struct Controller {
    pub manager: String,
    /// `None` stops it.
    pub duty: Option<Duty>,
}

#[derive(Clone, Debug)]
pub(crate) struct Duty {
    pub objects: Arc<[Value]>,
    pub watched: Option<Value>,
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
                duty: None,
            });
        }
        let On {
            objects,
            options:
                ControllerKeys {
                    manager,
                    method,
                    force,
                    subresource,
                    ..
                },
        } = On::parse(node, cx)?;
        let watched = match node
            .get("watch")
            .map(|watch| On::<Get>::parse(watch, cx))
            .transpose()?
        {
            Some(watch) if watch.objects.len() > 1 => {
                return Err(node.at("watch").problem("a controller watches one object"));
            }
            watch => watch.map(|watch| watch.objects[0].clone()),
        };
        cx.define("controller", &manager);
        Ok(Self {
            manager,
            duty: Some(Duty {
                objects,
                watched,
                method,
                force,
                subresource,
            }),
        })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        On::<ControllerKeys>::schema(generator)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Move {
    /// The source cluster.
    from: String,
    /// The target cluster.
    to: String,
    /// The default is `default`.
    pub namespace: Option<String>,
    /// The CRDs whose objects move. The default is every namespaced one on the source.
    #[serde(default)]
    pub crds: OneOrMany<String>,
    /// Refuse unless both clusters store this CRD at an accepted version.
    pub gate: Option<Gate>,
    /// Set `spec.paused` on objects of this kind for the time of the move.
    pub pause: Option<Pause>,
    /// Check the gate and dry-run the copies, but change nothing.
    #[serde(default)]
    pub dry_run: bool,
    #[serde(skip)]
    pub source: usize,
    #[serde(skip)]
    pub target: usize,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Gate {
    /// The CRD's name.
    pub crd: String,
    /// The storage versions that pass.
    pub accept: OneOrMany<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pause {
    /// The kind to pause.
    pub kind: String,
    /// The version to patch at. The default is the source's storage version.
    pub version: Option<String>,
}

impl Plain for Move {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        (self.source, self.target) = (cx.cluster(node.at("from"))?, cx.cluster(node.at("to"))?);
        if self.from == self.to {
            Err(node.at("to").problem("a move needs two clusters"))
        } else {
            Ok(())
        }
    }
}
