//! The barrier after a CRD is created, changed or deleted.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};

use super::{
    PROBE_LABEL,
    cache::COLD,
    crd_discovery::is_discovered,
    queues::Queues,
    sentinel::{Sentinel, Sentinels, sentinel_name},
};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::ApiServer,
    model::{CRDS, Json, escape, group_version_path},
    support::Poll,
};

const SENTINEL_GROUP: &str = "skewer.invalid";
pub(crate) const LONG_AGO: &str = "2000-01-01T00:00:00Z";
const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";
/// The condition that a CRD gets in one of Kubernetes' own groups.
const APPROVAL: &str = "KubernetesAPIApprovalPolicyConformant";
/// The queue of the controller that sets that condition.
const APPROVAL_QUEUE: &str = "kubernetes_api_approval_conformant_condition_controller";

/// Settles the CRDs with these names, or all of them if there are no names or one is empty.
pub(super) async fn settle(
    server: &ApiServer,
    sentinels: &Sentinels,
    names: &[&str],
) -> Result<(), ApiError> {
    let direct = &server.direct;
    let names = expand_names(direct, names).await?;
    if names.is_empty() {
        return Ok(());
    }
    let mut poll = Poll::new();
    let mut crds = all_at_rest(direct, &names).await?;
    loop {
        flush_informer(server, sentinels).await?;
        // Waits for the controller's queue and not for the condition, since the server never puts
        // back a condition that a client has removed.
        if crds.iter().any(awaits_approval) {
            while !Queues::read(direct).await?.is_idle(APPROVAL_QUEUE) {
                poll.pause().await;
            }
        }
        // The server's controllers may have answered the write with another one.
        let latest = all_at_rest(direct, &names).await?;
        if latest == crds {
            break;
        }
        crds = latest;
    }
    for (name, crd) in names.iter().zip(&crds) {
        while !is_discovered(direct, name, crd).await? {
            poll.pause().await;
        }
    }
    Ok(())
}

/// `names`, and those of all CRDs if there are no names or one is empty.
async fn expand_names(direct: &Connection, names: &[&str]) -> Result<BTreeSet<String>, ApiError> {
    let mut names: BTreeSet<String> = names.iter().map(|name| (*name).to_owned()).collect();
    let means_all = names.is_empty() || names.contains("");
    if means_all {
        names.remove("");
        let all = direct.demand(Request::get(CRDS)).await?;
        for crd in all["items"].items() {
            names.insert(crd.name().to_owned());
        }
    }
    Ok(names)
}

async fn all_at_rest(
    direct: &Connection,
    names: &BTreeSet<String>,
) -> Result<Vec<Value>, ApiError> {
    let mut crds = Vec::new();
    let mut poll = Poll::new();
    for name in names {
        crds.push(at_rest(direct, name, &mut poll).await?);
    }
    Ok(crds)
}

/// The CRD once it is established, refused or stuck in deletion, or null once it is gone.
async fn at_rest(direct: &Connection, name: &str, poll: &mut Poll) -> Result<Value, ApiError> {
    let path = format!("{CRDS}/{}", escape(name));
    loop {
        let Some(crd) = direct.look(&path).await? else {
            return Ok(Value::Null);
        };
        if crd.is_being_deleted() {
            if is_deletion_stuck(direct, &crd).await? {
                return Ok(crd);
            }
        } else if is_established(&crd) || is_refused(&crd) {
            match tidy(direct, &path, crd).await? {
                Some(crd) => return Ok(crd),
                None => continue,
            }
        }
        poll.pause().await;
    }
}

fn is_established(crd: &Value) -> bool {
    crd.condition("Established")["status"] == "True"
}

fn is_refused(crd: &Value) -> bool {
    crd.condition("Established")["reason"] == "InvalidCABundle"
        || crd.condition("NamesAccepted")["status"] == "False"
}

fn awaits_approval(crd: &Value) -> bool {
    let group = format!(".{}", crd["spec"]["group"].text());
    let approval = crd["metadata"]["annotations"]["api-approved.kubernetes.io"].text();
    let is_protected = group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io");
    is_protected && crd.condition(APPROVAL)["message"] != format!("approved in {approval}")
}

/// Whether only something outside the server can finish the deletion.
async fn is_deletion_stuck(direct: &Connection, crd: &Value) -> Result<bool, ApiError> {
    let finalizers = crd["metadata"]["finalizers"].items();
    let awaits_cleanup = finalizers.contains(&json!(CLEANUP_FINALIZER));
    let terminating = crd.condition("Terminating");
    let has_failed = terminating["reason"] == "InstanceDeletionFailed";
    // The server tries again, and a cache that was only cold has filled by then.
    let met_a_cold_cache = terminating["message"].text().ends_with(COLD);
    if !awaits_cleanup || (has_failed && !met_a_cold_cache) {
        return Ok(true);
    }
    let group = crd["spec"]["group"].text();
    let plural = crd["spec"]["names"]["plural"].text();
    let path = |version| format!("{}/{plural}", group_version_path(group, version));
    let served = served_versions(crd);
    if has_failed {
        // If the stored objects cannot be read, the cache will never fill.
        for version in &served {
            if direct
                .look(format!("{}?limit=500", path(version)))
                .await?
                .is_none()
            {
                return Ok(true);
            }
        }
    }
    let Some(version) = served.first() else {
        return Ok(has_failed);
    };
    let list = direct.look(path(version)).await?.unwrap_or_default();
    let instances = list["items"].items();
    Ok(!instances.is_empty() && instances.iter().all(Json::is_being_deleted))
}

/// The CRD's conditions, with `Established` backdated and the approval moved last.
///
/// The server stalls every POST for 2 s while `Established` is recent. It puts the approval before,
/// between or after the other conditions, which would make transcripts vary.
fn tidy_conditions(crd: &Value) -> Vec<Value> {
    let mut conditions = crd["status"]["conditions"].items().to_vec();
    for condition in &mut conditions {
        if condition["type"] == "Established" && condition["status"] == "True" {
            condition["lastTransitionTime"] = LONG_AGO.into();
        }
    }
    conditions.sort_by_key(|condition| condition["type"] == APPROVAL);
    conditions
}

/// Stores the CRD's [`tidy_conditions`] and returns the CRD, or `None` if it changed meanwhile.
///
/// The write is made under the server's own manager name, so ownership stays as it was.
async fn tidy(direct: &Connection, path: &str, crd: Value) -> Result<Option<Value>, ApiError> {
    let conditions = tidy_conditions(&crd);
    if conditions == crd["status"]["conditions"].items() {
        return Ok(Some(crd));
    }
    let patch = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": crd.resource_version()},
        {"op": "replace", "path": "/status/conditions", "value": conditions},
    ]);
    let request = Request::new(Method::PATCH, format!("{path}/status"))
        .query("fieldManager", "kube-apiserver")
        .json("application/json-patch+json", &patch);
    let reply = direct.send(request).await?;
    Ok(match reply.code.as_u16() {
        200 => reply.json(),
        409 => None,
        // A webhook may forbid the write. The only cost is that POSTs stall.
        _ => Some(crd),
    })
}

/// Returns once the server's request handler has seen every CRD event so far.
///
/// An updated CRD stays `Established`, so nothing on it says when its old schema stops being used.
/// But a new CRD becomes `Established` only through the same event handler that drops old schemas.
async fn flush_informer(server: &ApiServer, sentinels: &Sentinels) -> Result<(), ApiError> {
    let object = sentinel();
    let request = Request::get(format!("{CRDS}/{}", object.name()));
    let sentinel = Sentinel {
        collection: CRDS.to_owned(),
        stored_in: "apiextensions.k8s.io/customresourcedefinitions".to_owned(),
        object,
    };
    let wait = async {
        let mut poll = Poll::new();
        while !is_established(&server.direct.demand(request.clone()).await?) {
            poll.pause().await;
        }
        Ok(())
    };
    sentinels.during(server, vec![sentinel], wait).await
}

/// A CRD with a new name. It serves no version, so it never shows in discovery or OpenAPI.
fn sentinel() -> Value {
    let plural = format!("s{}", sentinel_name().replace('-', ""));
    let name = format!("{plural}.{SENTINEL_GROUP}");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "labels": {PROBE_LABEL: "crd"}},
        "spec": {
            "group": SENTINEL_GROUP,
            "scope": "Cluster",
            "names": {"plural": plural, "kind": plural.to_uppercase()},
            "versions": [{
                "name": "v1",
                "served": false,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }],
        },
    })
}

/// The versions that discovery and OpenAPI should have: none until the CRD is established.
pub(super) fn served_versions(crd: &Value) -> Vec<&str> {
    if is_established(crd) {
        promised_versions(crd)
    } else {
        Vec::new()
    }
}

/// The versions that the spec marks as served, whether or not the CRD is established.
pub(super) fn promised_versions(crd: &Value) -> Vec<&str> {
    crd["spec"]["versions"]
        .items()
        .iter()
        .filter(|version| version["served"] == true)
        .map(|version| version["name"].text())
        .collect()
}
