//! The barrier after a role or a binding is written.

use serde_json::{Value, json};

use super::{
    PROBE_LABEL,
    sentinel::{Sentinel, Sentinels, sentinel_name},
};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::ApiServer,
    model::ACCESS_REVIEWS,
    support::Poll,
};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

const NAMESPACE: &str = "kube-system";

/// Each kind of role, and the namespace of its sentinels. The kind is also the verb that its
/// sentinel grants, which tells the two grants apart.
const GRANTS: [(&str, Option<&str>); 2] = [("Role", Some(NAMESPACE)), ("ClusterRole", None)];

/// Grants a made-up user one verb through a Role and one through a ClusterRole, and waits until
/// both are allowed. With their bindings, that covers all four of the authorizer's informers.
pub(super) async fn settle(server: &ApiServer, sentinels: &Sentinels) -> Result<(), ApiError> {
    let name = sentinel_name();
    let wait = until_allowed(&server.direct, &name);
    sentinels.during(server, grants(&name), wait).await
}

fn grants(name: &str) -> Vec<Sentinel> {
    let metadata = json!({"name": name, "labels": {PROBE_LABEL: "rbac"}});
    let mut sentinels = Vec::new();
    for (kind, namespace) in GRANTS {
        let role = json!({
            "metadata": metadata,
            "rules": [{"apiGroups": ["skewer.invalid"], "resources": ["probes"], "verbs": [kind]}],
        });
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"apiGroup": GROUP, "kind": "User", "name": name}],
        });
        let stem = kind.to_lowercase();
        sentinels.push(sentinel(&format!("{stem}s"), namespace, role));
        sentinels.push(sentinel(&format!("{stem}bindings"), namespace, binding));
    }
    sentinels
}

fn sentinel(resource: &str, namespace: Option<&str>, object: Value) -> Sentinel {
    let (path, stored_in) = match namespace {
        Some(namespace) => (
            format!("namespaces/{namespace}/{resource}"),
            format!("{resource}/{namespace}"),
        ),
        None => (resource.to_owned(), resource.to_owned()),
    };
    Sentinel {
        collection: format!("/apis/{GROUP}/v1/{path}"),
        stored_in,
        object,
    }
}

async fn until_allowed(direct: &Connection, user: &str) -> Result<(), ApiError> {
    let mut poll = Poll::new();
    for (verb, _) in GRANTS {
        let attributes = json!({
            "namespace": NAMESPACE,
            "group": "skewer.invalid",
            "resource": "probes",
            "verb": verb,
        });
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let request = Request::post(ACCESS_REVIEWS, &review);
        while direct.demand(request.clone()).await?["status"]["allowed"] != true {
            poll.pause().await;
        }
    }
    Ok(())
}
