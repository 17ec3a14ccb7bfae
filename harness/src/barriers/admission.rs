//! The barrier after a webhook configuration or an admission policy is written.

use serde_json::{Value, json};

use super::{
    PROBE_LABEL,
    queues::Queues,
    sentinel::{Sentinel, Sentinels, sentinel_name},
};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::ApiServer,
    model::Json,
    support::Poll,
};

pub(super) const GROUP: &str = "admissionregistration.k8s.io";
/// The versions that policies are served at, newest first. Older validating policies have no barrier.
const VALIDATING_VERSIONS: &[&str] = &["v1"];
const MUTATING_VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];
/// How often another webhook may refuse the probe before skewer concludes that it always will.
const BLOCKED_PROBES: usize = 20;

/// An admission plugin, each with informers of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plugin {
    Mutating,
    Validating,
    ValidatingPolicy,
    MutatingPolicy,
}

impl Plugin {
    pub const ALL: [Self; 4] = [
        Self::Mutating,
        Self::Validating,
        Self::ValidatingPolicy,
        Self::MutatingPolicy,
    ];

    pub fn resource_prefix(self) -> &'static str {
        match self {
            Self::Mutating => "mutatingwebhookconfigurations",
            Self::Validating => "validatingwebhookconfigurations",
            // Both the policies and their bindings.
            Self::ValidatingPolicy => "validatingadmissionpolic",
            Self::MutatingPolicy => "mutatingadmissionpolic",
        }
    }

    /// The version to write its sentinels at, unless the server does without this plugin.
    async fn version(self, direct: &Connection) -> Result<Option<&'static str>, ApiError> {
        let versions = match self {
            Self::Mutating | Self::Validating => return Ok(Some("v1")),
            Self::ValidatingPolicy => VALIDATING_VERSIONS,
            Self::MutatingPolicy if is_gated_off(direct).await? => return Ok(None),
            Self::MutatingPolicy => MUTATING_VERSIONS,
        };
        let policies = format!("{}ies", self.resource_prefix());
        for version in versions {
            if direct.look(collection(version, &policies)).await?.is_some() {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// Objects that make this plugin refuse a probe labelled `name`, and nothing else.
    fn sentinels(self, version: &str, name: &str) -> Vec<Sentinel> {
        let prefix = self.resource_prefix();
        let constraints =
            json!({"resourceRules": probe_rules(), "objectSelector": probe_selector(name)});
        let (policy, binding) = match self {
            Self::Mutating | Self::Validating => return vec![webhook_sentinel(prefix, name)],
            Self::ValidatingPolicy => (
                json!({"matchConstraints": constraints, "validations": [{"expression": "false"}]}),
                json!({"policyName": name, "validationActions": ["Deny"]}),
            ),
            Self::MutatingPolicy => {
                let failing = json!({"expression": "[JSONPatch{op: 'remove', path: '/nothing'}]"});
                let policy = json!({
                    "matchConstraints": constraints,
                    "mutations": [{"patchType": "JSONPatch", "jsonPatch": failing}],
                    "reinvocationPolicy": "Never",
                });
                (policy, json!({"policyName": name}))
            }
        };
        let sentinel = |(ending, spec)| Sentinel {
            collection: collection(version, &format!("{prefix}{ending}")),
            stored_in: format!("{prefix}{ending}"),
            object: json!({"metadata": {"name": name}, "spec": spec}),
        };
        [("ies", policy), ("ybindings", binding)]
            .map(sentinel)
            .into()
    }
}

pub(super) async fn settle(
    server: &ApiServer,
    sentinels: &Sentinels,
    plugin: Plugin,
) -> Result<(), ApiError> {
    let direct = &server.direct;
    let name = sentinel_name();
    let Some(version) = plugin.version(direct).await? else {
        return Ok(());
    };
    let wait = until_refused(direct, &name);
    sentinels
        .during(server, plugin.sentinels(version, &name), wait)
        .await
}

/// Mutating policies can be served while their feature gate is off.
async fn is_gated_off(direct: &Connection) -> Result<bool, ApiError> {
    let metrics = Queues::read(direct).await?;
    let is_the_gate = |labels: &str| labels.contains(r#"name="MutatingAdmissionPolicy""#);
    Ok(metrics.sum("kubernetes_feature_enabled", is_the_gate) == 0)
}

/// Dry-runs the probe until the sentinel `name` refuses it, or others have refused it too often.
async fn until_refused(direct: &Connection, name: &str) -> Result<(), ApiError> {
    let probe = json!({
        "metadata": {"name": "probe", "labels": {PROBE_LABEL: name}},
        "template": {"spec": {"containers": [{"name": "probe", "image": "probe"}]}},
    });
    let request =
        Request::post("/api/v1/namespaces/kube-system/podtemplates", &probe).query("dryRun", "All");
    let mut poll = Poll::new();
    let mut blocked = 0;
    while blocked < BLOCKED_PROBES {
        match direct.send(request.clone()).await?.status() {
            Some(status) if status["message"].text().contains(name) => break,
            Some(_) => blocked += 1,
            None => {}
        }
        poll.pause().await;
    }
    Ok(())
}

fn webhook_sentinel(resource: &str, name: &str) -> Sentinel {
    let webhook = json!({
        "name": format!("{name}.skewer.invalid"),
        // With no usable certificate the call fails before any connection is made.
        "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": "Cg=="},
        "rules": probe_rules(),
        "objectSelector": probe_selector(name),
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    Sentinel {
        collection: collection("v1", resource),
        stored_in: resource.to_owned(),
        object: json!({"metadata": {"name": name}, "webhooks": [webhook]}),
    }
}

fn probe_rules() -> Value {
    json!([{
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["podtemplates"],
    }])
}

fn probe_selector(name: &str) -> Value {
    json!({"matchLabels": {PROBE_LABEL: name}})
}

fn collection(version: &str, resource: &str) -> String {
    format!("/apis/{GROUP}/{version}/{resource}")
}
