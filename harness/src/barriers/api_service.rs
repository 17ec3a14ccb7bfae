//! The barrier after an APIService is written, or its backend changes.

use serde_json::Value;

use super::queues::Queues;
use crate::{
    api::{ApiError, Connection, Request},
    cluster::Cluster,
    model::{AGGREGATED_DISCOVERY, Json, escape},
    support::Poll,
};

const REGISTRATION: &str = "APIServiceRegistrationController";
const DISCOVERY: &str = "discovery-manager";

/// `should_be_available` is what the caller knows about the backend, if anything.
pub(super) async fn settle(
    cluster: &Cluster,
    name: &str,
    should_be_available: Option<bool>,
) -> Result<(), ApiError> {
    let direct = &cluster.direct;
    let mut poll = Poll::new();
    let path = format!(
        "/apis/apiregistration.k8s.io/v1/apiservices/{}",
        escape(name)
    );
    nudge(cluster, name).await?;
    let is_available = loop {
        let Some(service) = direct.look(&path).await? else {
            if !is_listed(direct, name).await? {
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
    nudge(cluster, name).await?;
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
async fn nudge(cluster: &Cluster, name: &str) -> Result<(), ApiError> {
    let before = Queues::read(&cluster.direct).await?.finished(REGISTRATION);
    let key = format!("/registry/apiregistration.k8s.io/apiservices/{name}");
    let exists = cluster.etcd.touch(&key).await?;
    if !exists {
        return Ok(());
    }
    let mut poll = Poll::new();
    loop {
        let queues = Queues::read(&cluster.direct).await?;
        if queues.finished(REGISTRATION) > before && queues.is_idle(REGISTRATION) {
            return Ok(());
        }
        poll.pause().await;
    }
}

/// Whether the APIService is available. `None` while its `Available` condition is missing, or
/// still says that a Service which now exists was not found.
async fn availability(direct: &Connection, service: &Value) -> Result<Option<bool>, ApiError> {
    let condition = service.condition("Available");
    if condition["reason"] == "ServiceNotFound" {
        let backend = &service["spec"]["service"];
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

async fn is_listed(direct: &Connection, name: &str) -> Result<bool, ApiError> {
    for accept in ["application/json", AGGREGATED_DISCOVERY] {
        if discovery_entry(direct, name, accept).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn is_stale(direct: &Connection, name: &str) -> Result<bool, ApiError> {
    let entry = discovery_entry(direct, name, AGGREGATED_DISCOVERY).await?;
    Ok(entry.is_some_and(|entry| entry["freshness"] == "Stale"))
}
