//! The barrier after a webhook configuration or an admission policy is written.

use serde_json::{Value, json};

use super::{PROBE_LABEL, sentinel_name, with_sentinels};
use crate::{
    api::{ApiError, Request},
    cluster::Cluster,
    model::Json,
    support::Poll,
};

pub(super) const GROUP: &str = "admissionregistration.k8s.io";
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
            Self::Policy => "validatingadmissionpolic",
        }
    }

    /// Objects that make this plugin refuse a probe labelled `name`, and nothing else.
    fn sentinels(self, name: &str) -> Vec<(String, Value)> {
        let collection = |resource: &str| format!("/apis/{GROUP}/v1/{resource}");
        let selector = json!({"matchLabels": {PROBE_LABEL: name}});
        let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["podtemplates"]}]);
        if self == Self::Policy {
            let policy = json!({"matchConstraints": {"resourceRules": rules, "objectSelector": selector}, "validations": [{"expression": "false"}]});
            let binding = json!({"policyName": name, "validationActions": ["Deny"]});
            return vec![
                (
                    collection("validatingadmissionpolicies"),
                    json!({"metadata": {"name": name}, "spec": policy}),
                ),
                (
                    collection("validatingadmissionpolicybindings"),
                    json!({"metadata": {"name": name}, "spec": binding}),
                ),
            ];
        }
        let webhook = json!({
            "name": format!("{name}.skewer.invalid"),
            // With no usable certificate the call fails before any connection is made.
            "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": "Cg=="},
            "rules": rules,
            "objectSelector": selector,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        vec![(
            collection(self.resource_prefix()),
            json!({"metadata": {"name": name}, "webhooks": [webhook]}),
        )]
    }
}

pub(super) async fn settle(cluster: &Cluster, plugin: Plugin) -> Result<(), ApiError> {
    let name = sentinel_name();
    let sentinels = plugin.sentinels(&name);
    if plugin == Plugin::Policy && cluster.direct.look(&sentinels[0].0).await?.is_none() {
        return Ok(());
    }
    let probe = json!({
        "metadata": {"name": "probe", "labels": {PROBE_LABEL: name}},
        "template": {"spec": {"containers": [{"name": "probe", "image": "probe"}]}},
    });
    let until_refused = async {
        let (mut poll, mut blocked) = (Poll::new(), 0);
        while blocked < BLOCKED_PROBES {
            let request = Request::post("/api/v1/namespaces/kube-system/podtemplates", &probe)
                .query("dryRun", "All");
            match cluster.direct.send(request).await?.status() {
                Some(status) if status["message"].text().contains(&name) => break,
                Some(_) => blocked += 1,
                None => {}
            }
            poll.pause().await;
        }
        Ok(())
    };
    with_sentinels(cluster, &sentinels, until_refused).await
}
