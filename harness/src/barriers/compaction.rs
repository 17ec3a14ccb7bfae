//! The barrier after etcd is compacted.
//!
//! From 1.34 each resource's watch cache keeps past states, and serves pages and exact versions
//! from them. It drops those states on a timer of its own, every 15 seconds.

use serde_json::Value;

use super::{PROBE_LABEL, timed};
use crate::{
    api::{ApiError, Connection, Request},
    cluster::Cluster,
    model::{Json, Minor, group_version_path},
    scenario::{ClusterSpec, FlagValue},
    support::Poll,
};

const FIRST_WITH_PAST_STATES: Minor = Minor::new(34);
const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";

/// Waits until no watch cache serves a revision before `compacted`.
pub(crate) async fn compacted_caches(cluster: &Cluster, compacted: i64) -> Result<(), ApiError> {
    if cluster.health.is_out() {
        return Ok(());
    }
    timed("compacted_caches", async {
        // A server that is down starts again with empty caches.
        for server in cluster.live_servers() {
            if server.minor() < FIRST_WITH_PAST_STATES || has_no_compactor(&server.settings().spec)
            {
                continue;
            }
            for collection in cached_collections(&server.direct).await? {
                until_compacted(&server.direct, &collection, compacted).await?;
            }
        }
        Ok(())
    })
    .await
}

/// Such a server never learns of a compaction.
fn has_no_compactor(spec: &ClusterSpec) -> bool {
    let interval = spec.api_server_flags.get("etcd-compaction-interval");
    interval
        .and_then(FlagValue::text)
        .is_some_and(|it| humantime::parse_duration(it).is_ok_and(|it| it.is_zero()))
}

/// Every resource that the server stores itself, at each version: a CRD has a cache for each.
async fn cached_collections(direct: &Connection) -> Result<Vec<String>, ApiError> {
    let services = direct.demand(Request::get(API_SERVICES)).await?;
    let mut collections = Vec::new();
    for service in services["items"].items() {
        let spec = &service["spec"];
        if !spec["service"].is_null() {
            continue;
        }
        let path = group_version_path(spec["group"].text(), spec["version"].text());
        let discovery = direct.look(&path).await?.unwrap_or_default();
        for resource in discovery["resources"].items() {
            if resource["verbs"].items().contains(&Value::from("watch")) {
                collections.push(format!("{path}/{}", resource["name"].text()));
            }
        }
    }
    Ok(collections)
}

async fn until_compacted(
    direct: &Connection,
    collection: &str,
    compacted: i64,
) -> Result<(), ApiError> {
    // The selector matches nothing, so that no object is converted.
    let list_at = |version: &str| {
        Request::get(collection)
            .query("labelSelector", PROBE_LABEL)
            .query("resourceVersion", version)
    };
    // A cache that is not ready has no past states.
    let latest = direct.look(list_at("0").path).await?.unwrap_or_default();
    let Ok(reached) = latest.resource_version().parse::<i64>() else {
        return Ok(());
    };
    // A revision that the cache has not reached may be passed to etcd, which would prove nothing.
    let discarded = reached.min(compacted - 1).to_string();
    let probe = list_at(&discarded).query("resourceVersionMatch", "Exact");
    let mut poll = Poll::new();
    while direct.send(probe.clone()).await?.is_success() {
        poll.pause().await;
    }
    Ok(())
}
