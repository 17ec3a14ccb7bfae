//! The barrier after a role or a binding is written.

use serde_json::json;

use super::{PROBE_LABEL, sentinel_name, with_sentinels};
use crate::{
    api::{ApiError, Request},
    cluster::Cluster,
    support::Poll,
};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

/// Grants a user who does not exist a verb through each of the authorizer's four informers.
pub(super) async fn settle(cluster: &Cluster) -> Result<(), ApiError> {
    let name = sentinel_name();
    let metadata = json!({"name": name, "labels": {PROBE_LABEL: "rbac"}});
    let grants = [
        ("Role", "namespaces/kube-system/role"),
        ("ClusterRole", "clusterrole"),
    ];
    let mut sentinels = Vec::new();
    for (kind, path) in grants {
        let rules =
            json!([{"apiGroups": ["skewer.invalid"], "resources": ["probes"], "verbs": [kind]}]);
        sentinels.push((
            format!("/apis/{GROUP}/v1/{path}s"),
            json!({"metadata": metadata, "rules": rules}),
        ));
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"apiGroup": GROUP, "kind": "User", "name": name}],
        });
        sentinels.push((format!("/apis/{GROUP}/v1/{path}bindings"), binding));
    }
    let until_allowed = async {
        let mut poll = Poll::new();
        for (verb, _) in grants {
            let attributes = json!({"namespace": "kube-system", "group": "skewer.invalid", "resource": "probes", "verb": verb});
            let review = json!({"spec": {"user": name, "resourceAttributes": attributes}});
            let request = Request::post(
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                &review,
            );
            while cluster.direct.demand(request.clone()).await?["status"]["allowed"] != true {
                poll.pause().await;
            }
        }
        Ok(())
    };
    with_sentinels(cluster, &sentinels, until_allowed).await
}
