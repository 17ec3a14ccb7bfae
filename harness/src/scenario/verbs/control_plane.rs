//! `upgrade` and `restart`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Export, Form, InRace, Keys, Plain, Requirement, Traits, Verb, checks};
use crate::model::Minor;

const RESTART_LIMIT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upgrade {
    /// The minor version to run from here on.
    pub to: Minor,
}

impl Plain for Upgrade {}

impl Verb for Upgrade {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits {
            needs: vec![Requirement::ControlPlane(self.to)],
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: true,
            names_its_clusters: false,
            time_limit: RESTART_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new().value("to", self.to.to_string())
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Restart {}

impl Plain for Restart {}

impl Verb for Restart {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits {
            needs: Vec::new(),
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: true,
            names_its_clusters: false,
            time_limit: RESTART_LIMIT,
        }
    }

    fn keys(&self) -> Keys {
        Keys::new()
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
