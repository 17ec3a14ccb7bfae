//! The barrier after a role or a binding is written.

use serde_json::json;

use super::{PROBE_LABEL, Sentinel, sentinel_name, with_sentinels};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::Cluster,
    support::Poll,
};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

/// Each kind of role, and the stem of the paths of its roles and bindings. The kind is also the
/// verb that its sentinel grants, which tells the two grants apart.
const GRANTS: [(&str, &str); 2] = [
    ("Role", "namespaces/kube-system/role"),
    ("ClusterRole", "clusterrole"),
];

/// Grants a made-up user one verb through a Role and one through a ClusterRole, and waits until
/// both are allowed. With their bindings, that covers all four of the authorizer's informers.
pub(super) async fn settle(cluster: &Cluster) -> Result<(), ApiError> {
    let name = sentinel_name();
    let wait = until_allowed(&cluster.direct, &name);
    with_sentinels(cluster, &sentinels(&name), wait).await
}

fn sentinels(name: &str) -> Vec<Sentinel> {
    let metadata = json!({"name": name, "labels": {PROBE_LABEL: "rbac"}});
    let mut sentinels = Vec::new();
    for (kind, stem) in GRANTS {
        let role = json!({
            "metadata": metadata,
            "rules": [{"apiGroups": ["skewer.invalid"], "resources": ["probes"], "verbs": [kind]}],
        });
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"apiGroup": GROUP, "kind": "User", "name": name}],
        });
        sentinels.push(Sentinel {
            collection: format!("/apis/{GROUP}/v1/{stem}s"),
            object: role,
        });
        sentinels.push(Sentinel {
            collection: format!("/apis/{GROUP}/v1/{stem}bindings"),
            object: binding,
        });
    }
    sentinels
}

async fn until_allowed(direct: &Connection, user: &str) -> Result<(), ApiError> {
    const REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    let mut poll = Poll::new();
    for (verb, _) in GRANTS {
        let attributes = json!({
            "namespace": "kube-system",
            "group": "skewer.invalid",
            "resource": "probes",
            "verb": verb,
        });
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let request = Request::post(REVIEWS, &review);
        while direct.demand(request.clone()).await?["status"]["allowed"] != true {
            poll.pause().await;
        }
    }
    Ok(())
}
