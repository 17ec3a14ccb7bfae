//! `route`.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Export, Form, Keys, Plain, Traits, Verb, at_most_one_of, checks, exactly_one_of, fixture,
};
use crate::scenario::{context::Context, source::Problem, yaml::Node};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Route {
    /// The Service's name. It need not exist yet.
    pub service: String,
    /// The Service's namespace. The default is `default`.
    pub namespace: Option<String>,
    /// The started program that answers there.
    pub program: Option<String>,
    /// Or the fixture that does.
    pub fixture: Option<String>,
    /// The port on loopback at which the program listens. The default is its $SKEWER_PORT.
    pub port: Option<NonZeroU16>,
    /// Leave every `caBundle` as it is, and let the API server judge the program's certificate.
    #[serde(default)]
    pub own_certificate: bool,
}

impl Route {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }
}

impl Plain for Route {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        exactly_one_of(node, &["program", "fixture"])?;
        at_most_one_of(node, &["fixture", "port"])?;
        at_most_one_of(node, &["fixture", "ownCertificate"])?;
        for (key, name) in [("service", &*self.service), ("namespace", self.namespace())] {
            let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            if (name.is_empty() || !name.chars().all(is_allowed)) && !node.at(key).is_template() {
                return Err(node
                    .at(key)
                    .mismatch("a name of lower-case letters, digits and `-`"));
            }
        }
        match &self.fixture {
            Some(name) => cx
                .require(fixture::FIXTURE, name)
                .map_err(|problem| problem.or_at(node.at("fixture").span)),
            None if self.program.is_none() => Err(node.mismatch("a `program` or a `fixture`")),
            None => Ok(()),
        }
    }
}

impl Verb for Route {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("service", &*self.service)
            .text("namespace", &self.namespace)
            .text("program", &self.program)
            .text("fixture", &self.fixture)
            .optional("port", self.port.map(u16::from))
            .flag("ownCertificate", self.own_certificate)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
