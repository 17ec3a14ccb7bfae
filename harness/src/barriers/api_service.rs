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
    let (direct, mut poll) = (&cluster.direct, Poll::new());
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
        match verdict(direct, &service).await? {
            Some(is_available)
                if should_be_available.is_none_or(|wanted| wanted == is_available) =>
            {
                break is_available;
            }
            _ => poll.pause().await,
        }
    };
    // Only now does the aggregator pass requests on, so only now can it fetch the new documents.
    nudge(cluster, name).await?;
    // A backend that hangs keeps the queue busy for ever, but is soon marked stale.
    while !Queues::read(direct).await?.is_idle(DISCOVERY)
        && (is_available || !is_stale(direct, name).await?)
    {
        poll.pause().await;
    }
    Ok(())
}

/// Makes the aggregator look at the backend now instead of within the next minute, and returns once
/// it has taken the APIService in. Storing the same bytes again changes nothing but the resourceVersion.
async fn nudge(cluster: &Cluster, name: &str) -> Result<(), ApiError> {
    let (before, mut poll) = (
        Queues::read(&cluster.direct).await?.finished(REGISTRATION),
        Poll::new(),
    );
    if !cluster
        .etcd
        .touch(&format!(
            "/registry/apiregistration.k8s.io/apiservices/{name}"
        ))
        .await?
    {
        return Ok(());
    }
    loop {
        let queues = Queues::read(&cluster.direct).await?;
        if queues.finished(REGISTRATION) > before && queues.is_idle(REGISTRATION) {
            return Ok(());
        }
        poll.pause().await;
    }
}

/// Whether the APIService is available, once the server has said so on current evidence.
async fn verdict(direct: &Connection, service: &Value) -> Result<Option<bool>, ApiError> {
    let (condition, backend) = (service.condition("Available"), &service["spec"]["service"]);
    if condition["reason"] == "ServiceNotFound" {
        let path = format!(
            "/api/v1/namespaces/{}/services/{}",
            escape(backend["namespace"].text()),
            escape(backend["name"].text())
        );
        return Ok(direct.look(path).await?.is_none().then_some(false));
    }
    Ok(condition["status"].as_str().map(|status| status == "True"))
}

async fn entry(direct: &Connection, name: &str, accept: &str) -> Result<Option<Value>, ApiError> {
    let (version, group) = name.split_once('.').unwrap_or_default();
    let all = direct
        .demand(Request::get("/apis").header("accept", accept))
        .await?;
    let groups = all["groups"].items().iter().chain(all["items"].items());
    let mut versions = groups
        .filter(|it| it["name"] == group || it["metadata"]["name"] == group)
        .flat_map(|it| it["versions"].items());
    Ok(versions.find(|it| it["version"] == version).cloned())
}

async fn is_listed(direct: &Connection, name: &str) -> Result<bool, ApiError> {
    Ok(entry(direct, name, "application/json").await?.is_some()
        || entry(direct, name, AGGREGATED_DISCOVERY).await?.is_some())
}

async fn is_stale(direct: &Connection, name: &str) -> Result<bool, ApiError> {
    Ok(entry(direct, name, AGGREGATED_DISCOVERY)
        .await?
        .is_some_and(|entry| entry["freshness"] == "Stale"))
}
