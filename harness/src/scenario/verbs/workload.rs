//! `workload`.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Export, Form, Keys, Plain, Traits, Verb, checks};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workload {
    /// The object's kind.
    pub kind: WorkloadKind,
    /// Its name, which may end in `*`. It need not exist yet.
    pub name: String,
    /// The default is any namespace.
    pub namespace: Option<String>,
    /// What it is to be from now on, at every generation.
    pub state: WorkloadState,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub(crate) enum WorkloadKind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    Pod,
    PersistentVolumeClaim,
    /// One of type LoadBalancer.
    Service,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WorkloadState {
    Ready,
    Pending,
    Failed,
}

impl fmt::Display for WorkloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Display for WorkloadState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Workload {
    pub fn selects(&self, kind: WorkloadKind, namespace: &str, name: &str) -> bool {
        let has_name = match self.name.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == self.name,
        };
        kind == self.kind && has_name && self.namespace.as_ref().is_none_or(|it| it == namespace)
    }
}

impl Plain for Workload {}

impl Verb for Workload {
    const FORM: Form = Form::Single;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        Keys::new()
            .value("kind", self.kind.to_string())
            .value("name", &*self.name)
            .text("namespace", &self.namespace)
            .value("state", self.state.to_string())
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
