//! The barrier after a CRD is created, changed or deleted.

use std::collections::BTreeSet;

use http::Method;
use serde_json::{Value, json};

use super::{queues::Queues, sentinel_name};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::Cluster,
    model::{AGGREGATED_DISCOVERY, CRDS, Json, escape, group_version_path},
    support::Poll,
};

const SENTINEL_GROUP: &str = "skewer.invalid";
const LONG_AGO: &str = "2000-01-01T00:00:00Z";
/// The condition of a CRD in one of Kubernetes' own groups, and the queue of the controller that sets it.
const APPROVAL: &str = "KubernetesAPIApprovalPolicyConformant";
const APPROVAL_QUEUE: &str = "kubernetes_api_approval_conformant_condition_controller";

/// Settles the CRDs with these names, or all of them if there are no names or one is empty.
pub(super) async fn settle(cluster: &Cluster, names: &[&str]) -> Result<(), ApiError> {
    let direct = &cluster.direct;
    let mut names: BTreeSet<String> = names.iter().map(|name| (*name).to_owned()).collect();
    if names.is_empty() || names.remove("") {
        let all = direct.demand(Request::get(CRDS)).await?;
        names.extend(
            all["items"]
                .items()
                .iter()
                .map(|crd| crd["metadata"]["name"].text().to_owned()),
        );
    }
    if names.is_empty() {
        return Ok(());
    }
    let (mut crds, mut poll) = (at_rest(direct, &names).await?, Poll::new());
    loop {
        flush_informer(cluster).await?;
        // Not for the condition itself: the server never puts back one that a client has removed.
        while crds.iter().any(awaits_approval)
            && !Queues::read(direct).await?.is_idle(APPROVAL_QUEUE)
        {
            poll.pause().await;
        }
        // The server's controllers may have answered the write with another one.
        let earlier = std::mem::replace(&mut crds, at_rest(direct, &names).await?);
        if earlier == crds {
            break;
        }
    }
    let mut poll = Poll::new();
    for (name, crd) in names.iter().zip(&crds) {
        while !is_discovered(direct, name, crd).await? {
            poll.pause().await;
        }
    }
    Ok(())
}

/// The CRDs, null if gone, once the server has nothing more to say about each.
async fn at_rest(direct: &Connection, names: &BTreeSet<String>) -> Result<Vec<Value>, ApiError> {
    let (mut crds, mut poll) = (Vec::new(), Poll::new());
    for name in names {
        let path = format!("{CRDS}/{}", escape(name));
        crds.push(loop {
            let Some(crd) = direct.look(&path).await? else {
                break Value::Null;
            };
            if crd["metadata"].get("deletionTimestamp").is_some() {
                if is_deletion_stuck(direct, &crd).await? {
                    break crd;
                }
            } else if has_verdict(&crd) {
                match tidy(direct, &path, crd).await? {
                    Some(crd) => break crd,
                    None => continue,
                }
            }
            poll.pause().await;
        });
    }
    Ok(crds)
}

fn has_verdict(crd: &Value) -> bool {
    let established = crd.condition("Established");
    established["status"] == "True"
        || established["reason"] == "InvalidCABundle"
        || crd.condition("NamesAccepted")["status"] == "False"
}

fn awaits_approval(crd: &Value) -> bool {
    let group = format!(".{}", crd["spec"]["group"].text());
    let approval = crd["metadata"]["annotations"]["api-approved.kubernetes.io"].text();
    (group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io"))
        && crd.condition(APPROVAL)["message"] != format!("approved in {approval}")
}

/// Whether only something outside the server can finish the deletion.
async fn is_deletion_stuck(direct: &Connection, crd: &Value) -> Result<bool, ApiError> {
    let awaits_cleanup = crd["metadata"]["finalizers"]
        .items()
        .contains(&json!("customresourcecleanup.apiextensions.k8s.io"));
    if !awaits_cleanup || crd.condition("Terminating")["reason"] == "InstanceDeletionFailed" {
        return Ok(true);
    }
    let Some(version) = served_versions(crd).next() else {
        return Ok(false);
    };
    let path = format!(
        "{}/{}",
        group_version_path(crd["spec"]["group"].text(), version),
        crd["spec"]["names"]["plural"].text()
    );
    let instances = direct.look(path).await?.unwrap_or_default();
    let instances = instances["items"].items();
    Ok(!instances.is_empty()
        && instances
            .iter()
            .all(|object| object["metadata"].get("deletionTimestamp").is_some()))
}

/// The conditions as they would stand if time and chance played no part. The server stalls every POST
/// for 2 s while `Established` is recent, and the approval lands before, between or after the others.
fn tidy_conditions(crd: &Value) -> Vec<Value> {
    let mut conditions = crd["status"]["conditions"].items().to_vec();
    for condition in conditions
        .iter_mut()
        .filter(|it| it["type"] == "Established" && it["status"] == "True")
    {
        condition["lastTransitionTime"] = LONG_AGO.into();
    }
    conditions.sort_by_key(|condition| condition["type"] == APPROVAL);
    conditions
}

/// The write is made under the server's own manager name, so ownership stays as it was. `None` means
/// the CRD changed meanwhile.
async fn tidy(direct: &Connection, path: &str, crd: Value) -> Result<Option<Value>, ApiError> {
    let conditions = tidy_conditions(&crd);
    if conditions == crd["status"]["conditions"].items() {
        return Ok(Some(crd));
    }
    let patch = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": crd["metadata"]["resourceVersion"]},
        {"op": "replace", "path": "/status/conditions", "value": conditions},
    ]);
    let request = Request::new(Method::PATCH, format!("{path}/status"))
        .query("fieldManager", "kube-apiserver");
    let reply = direct
        .send(request.json("application/json-patch+json", &patch))
        .await?;
    Ok(match reply.code.as_u16() {
        200 => reply.json(),
        409 => None,
        // A webhook may forbid it, which costs time and nothing else.
        _ => Some(crd),
    })
}

/// Returns once the server's request handler has seen every CRD event so far.
///
/// An updated CRD stays `Established`, so nothing on it says when its old schema stops being used.
/// But a new CRD becomes `Established` only through the same event handler that drops old schemas.
/// The sentinel serves no version, so it never shows in discovery or OpenAPI.
async fn flush_informer(cluster: &Cluster) -> Result<(), ApiError> {
    let plural = format!("s{}", sentinel_name().replace('-', ""));
    let name = format!("{plural}.{SENTINEL_GROUP}");
    let sentinel = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "labels": {super::PROBE_LABEL: "crd"}},
        "spec": {
            "group": SENTINEL_GROUP,
            "scope": "Cluster",
            "names": {"plural": plural, "kind": plural.to_uppercase()},
            "versions": [{"name": "v1", "served": false, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    });
    let mut crd = cluster
        .direct
        .demand(Request::post(CRDS, &sentinel))
        .await?;
    let mut poll = Poll::new();
    while crd.condition("Established")["status"] != "True" {
        poll.pause().await;
        crd = cluster
            .direct
            .demand(Request::get(format!("{CRDS}/{name}")))
            .await?;
    }
    // Through the API, a finalizer would first start storage for it.
    Ok(cluster
        .etcd
        .delete(&format!(
            "/registry/apiextensions.k8s.io/customresourcedefinitions/{name}"
        ))
        .await?)
}

/// The versions that discovery and OpenAPI should have.
pub(super) fn served_versions(crd: &Value) -> impl Iterator<Item = &str> {
    let is_established = crd.condition("Established")["status"] == "True";
    promised_versions(crd).filter(move |_| is_established)
}

fn promised_versions(crd: &Value) -> impl Iterator<Item = &str> {
    let versions = crd["spec"]["versions"].items().iter();
    versions
        .filter(|version| version["served"] == true)
        .map(|version| version["name"].text())
}

/// A CRD that is not established gets its versions registered, but no resource in them.
async fn is_held_open(direct: &Connection, group: &str, version: &str) -> Result<bool, ApiError> {
    let crds = direct.demand(Request::get(CRDS)).await?;
    let mut idle = crds["items"]
        .items()
        .iter()
        .filter(|crd| crd["spec"]["group"] == group && served_versions(crd).next().is_none());
    Ok(idle.any(|crd| promised_versions(crd).any(|promised| promised == version)))
}

/// Whether legacy and aggregated discovery have this CRD as it is now, and at no other version.
async fn is_discovered(direct: &Connection, name: &str, crd: &Value) -> Result<bool, ApiError> {
    let (plural, group) = name.split_once('.').unwrap_or_default();
    let served: BTreeSet<&str> = served_versions(crd).collect();
    let groups = direct.demand(Request::get("/apis")).await?;
    let listed = groups["groups"]
        .items()
        .iter()
        .filter(|entry| entry["name"] == group);
    let listed: BTreeSet<&str> = listed
        .flat_map(|entry| entry["versions"].items())
        .map(|entry| entry["version"].text())
        .collect();
    let aggregated = direct
        .demand(Request::get("/apis").header("accept", AGGREGATED_DISCOVERY))
        .await?;
    let aggregated_versions = aggregated["items"]
        .items()
        .iter()
        .filter(|entry| entry["metadata"]["name"] == group);
    let aggregated_versions: Vec<&Value> = aggregated_versions
        .flat_map(|entry| entry["versions"].items())
        .collect();

    let accepted = &crd["status"]["acceptedNames"];
    let is_right = |resources: &Value, key: &str, version: &str| match resources
        .items()
        .iter()
        .find(|entry| entry[key] == plural)
    {
        Some(entry) => {
            served.contains(version)
                && ["shortNames", "categories"]
                    .iter()
                    .all(|key| entry[key].items() == accepted[key].items())
        }
        None => !served.contains(version),
    };
    let promised: BTreeSet<&str> = promised_versions(crd).collect();
    let all: BTreeSet<&str> = aggregated_versions
        .iter()
        .map(|entry| entry["version"].text())
        .chain(listed.union(&promised).copied())
        .collect();
    for version in all {
        let Some(service) = direct
            .look(format!(
                "/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}"
            ))
            .await?
        else {
            return Ok(false);
        };
        // A built-in or aggregated API of the same name hides the CRD for good.
        if service["metadata"]["labels"]["kube-aggregator.kubernetes.io/automanaged"] != "true" {
            continue;
        }
        let legacy = direct.look(group_version_path(group, version)).await?;
        let is_unused = !served.contains(version) && listed.contains(version);
        if is_unused
            && (promised.contains(version)
                || (legacy.is_none() && is_held_open(direct, group, version).await?))
        {
            continue;
        }
        let entry = aggregated_versions
            .iter()
            .find(|entry| entry["version"] == version);
        let in_legacy = listed.contains(version)
            && legacy.is_some_and(|list| is_right(&list["resources"], "name", version));
        let in_aggregated = aggregated["kind"] != "APIGroupDiscoveryList"
            || entry.is_some_and(|entry| {
                entry["freshness"] != "Stale" && is_right(&entry["resources"], "resource", version)
            });
        if !(in_legacy && in_aggregated) {
            return Ok(false);
        }
    }
    Ok(true)
}
