//! The barrier before a step that may read OpenAPI.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{api_service::is_built_in, crd::served_versions, queues::Queues};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::ApiServer,
    model::{CRDS, Json, Minor},
    support::Poll,
};

/// Before this minor, the aggregator copies its three local servers' v2 documents once a second.
const LIVE_V2_SINCE: Minor = Minor::new(28);
const LOCAL_SERVERS: u64 = 3;
const V2_QUEUE: &str = "open_api_aggregation_controller";
const V3_QUEUE: &str = "open_api_v3_aggregation_controller";

pub(super) async fn settle(server: &ApiServer) -> Result<(), ApiError> {
    let direct = &server.direct;
    let mut poll = Poll::new();
    // The aggregator refreshes its v3 index once a second.
    while !is_index_current(direct).await? {
        poll.pause().await;
    }
    await_aggregated(direct).await?;
    let queues = loop {
        let queues = Queues::read(direct).await?;
        if queues.is_idle("crd_openapi_controller") && queues.is_idle("crd_openapi_v3_controller") {
            break queues;
        }
        poll.pause().await;
    };
    if server.minor() < LIVE_V2_SINCE {
        // One more than a round, since a copy may be under way.
        let enough = queues.finished(V2_QUEUE) + LOCAL_SERVERS + 1;
        while Queues::read(direct).await?.finished(V2_QUEUE) < enough {
            poll.pause().await;
        }
    }
    Ok(())
}

/// Whether the v3 index lists every version that a CRD serves, and none that has left discovery.
async fn is_index_current(direct: &Connection) -> Result<bool, ApiError> {
    let Some(index) = direct.look("/openapi/v3").await? else {
        return Ok(true);
    };
    let indexed = indexed_versions(&index);
    let crds = direct.demand(Request::get(CRDS)).await?;
    let crds = crds["items"].items();
    let groups = direct.demand(Request::get("/apis")).await?;
    let discovered = discovered_versions(&groups);

    if !crds.iter().all(|crd| is_indexed(crd, &indexed)) {
        return Ok(false);
    }
    for undiscovered in indexed.difference(&discovered) {
        let (group, version) = undiscovered.split_once('/').unwrap_or_default();
        // The server goes on publishing a version that a CRD stopped serving, until the CRD is
        // deleted.
        let has_crd = crds.iter().any(|crd| crd["spec"]["group"] == group);
        if !has_crd && !is_built_in(direct, group, version).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Each `GROUP/VERSION` in the v3 index.
fn indexed_versions(index: &Value) -> BTreeSet<&str> {
    let Some(paths) = index["paths"].as_object() else {
        return BTreeSet::new();
    };
    paths
        .keys()
        .filter_map(|path| path.strip_prefix("apis/"))
        .filter(|path| path.contains('/'))
        .collect()
}

/// Each `GROUP/VERSION` in legacy discovery.
fn discovered_versions(groups: &Value) -> BTreeSet<&str> {
    groups["groups"]
        .items()
        .iter()
        .flat_map(|group| group["versions"].items())
        .map(|version| version["groupVersion"].text())
        .collect()
}

fn is_indexed(crd: &Value, indexed: &BTreeSet<&str>) -> bool {
    let group = crd["spec"]["group"].text();
    served_versions(crd)
        .iter()
        .all(|version| indexed.contains(format!("{group}/{version}").as_str()))
}

/// The aggregator fetches a backend's v3 index a second after it hears of it. One that is broken
/// never shows, so the wait also ends after two rounds of the queue that would have fetched it.
async fn await_aggregated(direct: &Connection) -> Result<(), ApiError> {
    let wanted = aggregated_paths(direct).await?;
    let mut limit = None;
    let mut poll = Poll::new();
    while let Some(index) = direct.look("/openapi/v3").await? {
        if wanted.iter().all(|path| index["paths"].get(path).is_some()) {
            break;
        }
        let finished = Queues::read(direct).await?.finished(V3_QUEUE);
        let enough = *limit.get_or_insert(finished + 2 * LOCAL_SERVERS + 1);
        if finished >= enough {
            break;
        }
        poll.pause().await;
    }
    Ok(())
}

/// The path in the v3 index of each available APIService that has a backend.
async fn aggregated_paths(direct: &Connection) -> Result<Vec<String>, ApiError> {
    let request = Request::get("/apis/apiregistration.k8s.io/v1/apiservices");
    let services = direct.demand(request).await?;
    let mut paths = Vec::new();
    for service in services["items"].items() {
        let spec = &service["spec"];
        if spec["service"].is_object() && service.condition("Available")["status"] == "True" {
            let group = spec["group"].text();
            let version = spec["version"].text();
            paths.push(format!("apis/{group}/{version}"));
        }
    }
    Ok(paths)
}
