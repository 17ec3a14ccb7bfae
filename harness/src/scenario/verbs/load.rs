//! `load`.

use std::num::NonZeroU16;

use schemars::{Schema, SchemaGenerator, json_schema};

use super::{
    Arguments, Create, Export, Form, Keys, On, Request, Traits, Verb, checks, exactly_one_of,
};
use crate::scenario::{context::Context, source::Problem, step::Step, yaml::Node};

/// Each client holds four sockets in skewer and the server, and many systems allow a process 1024.
const MAX_CONCURRENCY: u16 = 200;

#[derive(Clone, Debug)]
pub(crate) struct Load {
    /// For `heal`.
    pub name: Option<String>,
    pub concurrency: NonZeroU16,
    pub work: Work,
}

/// What each client sends again and again.
#[derive(Clone, Debug)]
pub(crate) enum Work {
    Create(On<Create>),
    Request(Request),
}

impl Load {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("load")
    }
}

impl Arguments for Load {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        node.only_keys(&["name", "concurrency", "create", "request"])?;
        exactly_one_of(node, &["create", "request"])?;
        let work = match node.get("create") {
            Some(create) => Work::Create(Arguments::parse(create, cx)?),
            None => Work::Request(Arguments::parse(node.at("request"), cx)?),
        };
        let load = Self {
            name: node.optional("name")?,
            concurrency: node.require("concurrency")?.decode()?,
            work,
        };
        if load.concurrency.get() > MAX_CONCURRENCY {
            let expected = format!("at most {MAX_CONCURRENCY}");
            return Err(node.at("concurrency").mismatch(&expected));
        }
        cx.define("fault", load.name());
        Ok(load)
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "For `heal`. The default is `load`."},
                "concurrency": {
                    "type": "integer",
                    "description": "How many clients there are. Each has one request out at a time.",
                    "minimum": 1,
                    "maximum": MAX_CONCURRENCY,
                },
                "create": {"$ref": "#/definitions/Step/properties/create"},
                "request": {"$ref": "#/definitions/Step/properties/request"},
            },
            "required": ["concurrency"],
            "additionalProperties": false,
        })
    }

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

impl Verb for Load {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        let keys = Keys::new()
            .text("name", &self.name)
            .value("concurrency", self.concurrency.get());
        match &self.work {
            Work::Create(create) => keys.value("create", create.keys()),
            Work::Request(request) => keys.value("request", request.keys()),
        }
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
