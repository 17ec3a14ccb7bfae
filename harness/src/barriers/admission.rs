//! The barrier after a webhook configuration or an admission policy is written.

use serde_json::{Value, json};

use super::{
    PROBE_LABEL,
    sentinel::{Sentinel, Sentinels, sentinel_name},
};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::Cluster,
    model::Json,
    support::Poll,
};

pub(super) const GROUP: &str = "admissionregistration.k8s.io";
const POLICIES: &str = "validatingadmissionpolicies";
const BINDINGS: &str = "validatingadmissionpolicybindings";
/// How often another webhook may refuse the probe before skewer concludes that it always will.
const BLOCKED_PROBES: usize = 20;

/// An admission plugin, each with informers of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plugin {
    Mutating,
    Validating,
    Policy,
}

impl Plugin {
    pub const ALL: [Self; 3] = [Self::Mutating, Self::Validating, Self::Policy];

    pub fn resource_prefix(self) -> &'static str {
        match self {
            Self::Mutating => "mutatingwebhookconfigurations",
            Self::Validating => "validatingwebhookconfigurations",
            // Both the policies and their bindings.
            Self::Policy => "validatingadmissionpolic",
        }
    }

    /// Objects that make this plugin refuse a probe labelled `name`, and nothing else.
    fn sentinels(self, name: &str) -> Vec<Sentinel> {
        match self {
            Self::Mutating | Self::Validating => {
                vec![webhook_sentinel(self.resource_prefix(), name)]
            }
            Self::Policy => policy_sentinels(name),
        }
    }
}

pub(super) async fn settle(
    cluster: &Cluster,
    sentinels: &Sentinels,
    plugin: Plugin,
) -> Result<(), ApiError> {
    let direct = &cluster.direct;
    let name = sentinel_name();
    // Older servers do not serve policies at v1.
    if plugin == Plugin::Policy && direct.look(collection(POLICIES)).await?.is_none() {
        return Ok(());
    }
    let wait = until_refused(direct, &name);
    sentinels
        .during(cluster, plugin.sentinels(&name), wait)
        .await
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
        collection: collection(resource),
        stored_in: resource.to_owned(),
        object: json!({"metadata": {"name": name}, "webhooks": [webhook]}),
    }
}

fn policy_sentinels(name: &str) -> Vec<Sentinel> {
    let policy = json!({
        "matchConstraints": {
            "resourceRules": probe_rules(),
            "objectSelector": probe_selector(name),
        },
        "validations": [{"expression": "false"}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    vec![
        Sentinel {
            collection: collection(POLICIES),
            stored_in: POLICIES.to_owned(),
            object: json!({"metadata": {"name": name}, "spec": policy}),
        },
        Sentinel {
            collection: collection(BINDINGS),
            stored_in: BINDINGS.to_owned(),
            object: json!({"metadata": {"name": name}, "spec": binding}),
        },
    ]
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

fn collection(resource: &str) -> String {
    format!("/apis/{GROUP}/v1/{resource}")
}
