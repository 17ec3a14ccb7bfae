//! The barrier after an APIService is written, or its backend changes.

use serde_json::Value;

use super::{crd::promised_versions, queues::Queues};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::ApiServer,
    model::{AGGREGATED_DISCOVERY, CRDS, Json, escape, group_version_path},
    support::Poll,
};

const REGISTRATION: &str = "APIServiceRegistrationController";
const DISCOVERY: &str = "discovery-manager";

/// `should_be_available` is what the caller knows about the backend, if anything.
pub(super) async fn settle(
    server: &ApiServer,
    name: &str,
    should_be_available: Option<bool>,
) -> Result<(), ApiError> {
    let direct = &server.direct;
    let mut poll = Poll::new();
    let path = format!(
        "/apis/apiregistration.k8s.io/v1/apiservices/{}",
        escape(name)
    );
    nudge(server, name).await?;
    let is_available = loop {
        let Some(service) = direct.look(&path).await? else {
            if is_withdrawn(direct, name).await? {
                return Ok(());
            }
            poll.pause().await;
            continue;
        };
        if let Some(is_available) = availability(direct, &service).await?
            && should_be_available.is_none_or(|wanted| wanted == is_available)
        {
            break is_available;
        }
        poll.pause().await;
    };
    // Only now does the aggregator pass requests on, so only now can it fetch the new documents.
    nudge(server, name).await?;
    while !Queues::read(direct).await?.is_idle(DISCOVERY) {
        // A backend that hangs keeps the queue busy for ever, but is soon marked stale.
        if !is_available && is_stale(direct, name).await? {
            break;
        }
        poll.pause().await;
    }
    Ok(())
}

/// Makes the aggregator check the backend now instead of within the next minute, and returns once
/// it has processed the APIService. Storing the same bytes again changes only the resourceVersion.
async fn nudge(server: &ApiServer, name: &str) -> Result<(), ApiError> {
    let before = Queues::read(&server.direct).await?.finished(REGISTRATION);
    let key = format!("/registry/apiregistration.k8s.io/apiservices/{name}");
    let exists = server.etcd.touch(&key).await?;
    if !exists {
        return Ok(());
    }
    let mut poll = Poll::new();
    loop {
        let queues = Queues::read(&server.direct).await?;
        if queues.finished(REGISTRATION) > before && queues.is_idle(REGISTRATION) {
            return Ok(());
        }
        poll.pause().await;
    }
}

/// Whether the APIService is available. `None` while its `Available` condition is missing, is from
/// before it gained or lost its backend, or says that a Service which now exists was not found.
async fn availability(direct: &Connection, service: &Value) -> Result<Option<bool>, ApiError> {
    let condition = service.condition("Available");
    let backend = &service["spec"]["service"];
    if (condition["reason"] == "Local") == backend.is_object() {
        return Ok(None);
    }
    if condition["reason"] == "ServiceNotFound" {
        let path = format!(
            "/api/v1/namespaces/{}/services/{}",
            escape(backend["namespace"].text()),
            escape(backend["name"].text())
        );
        return Ok(match direct.look(path).await? {
            Some(_) => None,
            None => Some(false),
        });
    }
    Ok(condition["status"].as_str().map(|status| status == "True"))
}

/// The APIService's version in `/apis`. `accept` chooses legacy or aggregated discovery.
async fn discovery_entry(
    direct: &Connection,
    name: &str,
    accept: &str,
) -> Result<Option<Value>, ApiError> {
    let (version, group) = name.split_once('.').unwrap_or_default();
    let request = Request::get("/apis").header("accept", accept);
    let document = direct.demand(request).await?;
    let legacy_groups = document["groups"].items();
    let aggregated_groups = document["items"].items();
    let entry = legacy_groups
        .iter()
        .chain(aggregated_groups)
        .filter(|entry| entry["name"] == group || entry["metadata"]["name"] == group)
        .flat_map(|entry| entry["versions"].items())
        .find(|entry| entry["version"] == version);
    Ok(entry.cloned())
}

/// Whether discovery has dropped as much of a deleted APIService as it ever will.
async fn is_withdrawn(direct: &Connection, name: &str) -> Result<bool, ApiError> {
    if discovery_entry(direct, name, "application/json")
        .await?
        .is_some()
    {
        return Ok(false);
    }
    let Some(entry) = discovery_entry(direct, name, AGGREGATED_DISCOVERY).await? else {
        return Ok(true);
    };
    // The queues come first: until they are idle, a backend may still answer for the version.
    let queues = Queues::read(direct).await?;
    let is_final =
        queues.is_idle(REGISTRATION) && queues.is_idle(DISCOVERY) && entry["freshness"] != "Stale";
    let (version, group) = name.split_once('.').unwrap_or_default();
    Ok(is_final && is_built_in(direct, group, version).await?)
}

/// Whether the API server itself serves a version that has no APIService. It then keeps the version
/// in aggregated discovery and OpenAPI, and makes no new APIService until it restarts.
pub(super) async fn is_built_in(
    direct: &Connection,
    group: &str,
    version: &str,
) -> Result<bool, ApiError> {
    let may_be_built_in = !group.contains('.') || group.ends_with(".k8s.io");
    if !may_be_built_in
        || direct
            .look(group_version_path(group, version))
            .await?
            .is_none()
    {
        return Ok(false);
    }
    // A CRD's APIService comes back by itself.
    let crds = direct.look(CRDS).await?.unwrap_or_default();
    let is_custom =
        |crd: &Value| crd["spec"]["group"] == group && promised_versions(crd).contains(&version);
    Ok(!crds["items"].items().iter().any(is_custom))
}

async fn is_stale(direct: &Connection, name: &str) -> Result<bool, ApiError> {
    let entry = discovery_entry(direct, name, AGGREGATED_DISCOVERY).await?;
    Ok(entry.is_some_and(|entry| entry["freshness"] == "Stale"))
}
