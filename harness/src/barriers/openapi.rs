//! The barrier before a step that may read OpenAPI.

use std::collections::BTreeSet;

use super::{crd::served_versions, queues::Queues};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::Cluster,
    model::{CRDS, Json, Minor},
    support::Poll,
};

/// Until this minor, the aggregator copies the v2 document of its three local servers once a second.
const LIVE_V2_SINCE: Minor = Minor::new(28);
const LOCAL_SERVERS: u64 = 3;

pub(super) async fn settle(cluster: &Cluster) -> Result<(), ApiError> {
    let (direct, mut poll) = (&cluster.direct, Poll::new());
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
    if cluster.minor() < LIVE_V2_SINCE {
        // One more than a round, since a copy may be under way.
        let enough = queues.finished("open_api_aggregation_controller") + LOCAL_SERVERS + 1;
        while Queues::read(direct)
            .await?
            .finished("open_api_aggregation_controller")
            < enough
        {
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
    let paths = index["paths"]
        .as_object()
        .into_iter()
        .flat_map(|paths| paths.keys());
    let listed: BTreeSet<&str> = paths
        .filter_map(|path| path.strip_prefix("apis/"))
        .filter(|path| path.contains('/'))
        .collect();
    let crds = direct.demand(Request::get(CRDS)).await?;
    let has_all = crds["items"].items().iter().all(|crd| {
        served_versions(crd).all(|version| {
            listed.contains(format!("{}/{version}", crd["spec"]["group"].text()).as_str())
        })
    });
    let groups = direct.demand(Request::get("/apis")).await?;
    let versions = groups["groups"]
        .items()
        .iter()
        .flat_map(|group| group["versions"].items());
    let discovered: BTreeSet<&str> = versions
        .map(|version| version["groupVersion"].text())
        .collect();
    // The server goes on publishing a version that a CRD stopped serving, until the CRD is deleted.
    let is_kept = |path: &str| {
        crds["items"]
            .items()
            .iter()
            .any(|crd| path.split('/').next() == crd["spec"]["group"].as_str())
    };
    Ok(has_all && listed.difference(&discovered).all(|path| is_kept(path)))
}

/// The aggregator fetches a backend's v3 index a second after it hears of it. One that is broken
/// never shows, so the wait also ends after two rounds of the queue that would have fetched it.
async fn await_aggregated(direct: &Connection) -> Result<(), ApiError> {
    const QUEUE: &str = "open_api_v3_aggregation_controller";
    let services = direct
        .demand(Request::get("/apis/apiregistration.k8s.io/v1/apiservices"))
        .await?;
    let remote = services["items"].items().iter().filter(|it| {
        it["spec"]["service"].is_object() && it.condition("Available")["status"] == "True"
    });
    let wanted: Vec<_> = remote
        .map(|it| {
            format!(
                "apis/{}/{}",
                it["spec"]["group"].text(),
                it["spec"]["version"].text()
            )
        })
        .collect();
    let (mut enough, mut poll) = (None, Poll::new());
    while let Some(index) = direct.look("/openapi/v3").await?
        && !wanted.iter().all(|path| index["paths"].get(path).is_some())
    {
        let finished = Queues::read(direct).await?.finished(QUEUE);
        if finished >= *enough.get_or_insert(finished + 2 * LOCAL_SERVERS + 1) {
            break;
        }
        poll.pause().await;
    }
    Ok(())
}
