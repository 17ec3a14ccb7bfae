//! The cluster that a test asks for.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};

use crate::{
    model::Minor,
    scenario::{Problem, Scenario, Source, yaml},
};

/// What a cluster is made of: the typed form of an entry under `clusters:` in a scenario.
///
/// ```
/// use skewer::{ClusterSpec, Minor};
///
/// let spec = ClusterSpec::new(Minor::new(34))
///     .controllers(["garbagecollector", "namespace"])
///     .feature_gate("WatchList", true)
///     .api_server_flag("min-request-timeout", "5")
///     .simulated_workloads();
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ClusterSpec {
    pub(super) version: Minor,
    controllers: Vec<String>,
    feature_gates: BTreeMap<String, bool>,
    api_server_flags: BTreeMap<String, Value>,
    simulates_workloads: bool,
}

impl ClusterSpec {
    /// etcd and kube-apiserver of this version, and nothing else.
    pub fn new(version: Minor) -> Self {
        Self {
            version,
            controllers: Vec::new(),
            feature_gates: BTreeMap::new(),
            api_server_flags: BTreeMap::new(),
            simulates_workloads: false,
        }
    }

    /// Also runs these controllers of kube-controller-manager.
    pub fn controllers(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.controllers.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets a feature gate of the API server and the controllers.
    pub fn feature_gate(mut self, name: impl Into<String>, is_enabled: bool) -> Self {
        self.feature_gates.insert(name.into(), is_enabled);
        self
    }

    /// Passes `--name=value` to kube-apiserver. Addresses, ports, serving certificates and etcd are
    /// skewer's to set, so [`lease`](crate::Harness::lease) refuses those.
    pub fn api_server_flag(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let value = Value::String(value.into());
        self.api_server_flags.insert(name.into(), value);
        self
    }

    /// Passes kube-apiserver a flag that names a copy of this file.
    pub fn api_server_flag_file(mut self, name: impl Into<String>, file: impl AsRef<Path>) -> Self {
        let value = json!({"file": file.as_ref().to_string_lossy()});
        self.api_server_flags.insert(name.into(), value);
        self
    }

    /// Simulates pods: workloads become ready, Jobs complete and claims bind.
    pub fn simulated_workloads(mut self) -> Self {
        self.simulates_workloads = true;
        self
    }

    /// A scenario with this cluster and no steps, so that both are checked by the same code.
    pub(super) fn to_scenario(&self) -> Result<Scenario, Problem> {
        let mut cluster = json!({
            "controllers": self.controllers,
            "featureGates": self.feature_gates,
            "apiServerFlags": self.api_server_flags,
        });
        if self.simulates_workloads {
            cluster["workloads"] = "ready".into();
        }
        let text = yaml::write(&json!({"default": cluster}));
        Scenario::of_clusters(&Source::new("ClusterSpec", text))
    }
}
