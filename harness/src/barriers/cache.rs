//! The barrier before a list or a watch.

use std::collections::BTreeSet;

use serde_json::Value;

use super::timed;
use crate::{
    api::{ApiError, Connection, Request},
    cluster::{ApiServer, Cluster},
    model::{Json, Minor},
    support::Poll,
};

/// From this minor, the 429 from a cache that has failed to fill names the cause after this text.
const FIRST_TO_EXPLAIN: Minor = Minor::new(33);
pub(super) const COLD: &str = "storage is (re)initializing";

/// Waits until the resource's watch cache is ready, or cannot become so.
///
/// The cache starts on first use, and from 1.31 a watch or a list without a limit gets
/// 429 while it is filling.
pub(crate) async fn warm_cache(cluster: &Cluster, collection: &str) -> Result<(), ApiError> {
    for server in cluster.live_servers() {
        timed("warm_cache", until_warm(server, collection)).await?;
    }
    Ok(())
}

/// Waits until the cache has every write so far, and says whether the objects can be read at all.
pub(crate) async fn fresh_cache(direct: &Connection, collection: &str) -> Result<bool, ApiError> {
    timed("fresh_cache", until_fresh(direct, collection)).await
}

/// [`fresh_cache`] for each built-in resource that has one of these keys in etcd.
pub(crate) async fn fresh_caches(cluster: &Cluster, keys: &[String]) -> Result<(), ApiError> {
    for server in cluster.live_servers() {
        fresh_caches_of(&server.direct, keys).await?;
    }
    Ok(())
}

async fn fresh_caches_of(direct: &Connection, keys: &[String]) -> Result<(), ApiError> {
    let stored_as = |key: &'_ String| {
        key.split('/')
            .take(2)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let names: BTreeSet<String> = keys.iter().flat_map(stored_as).collect();
    let groups = direct.demand(Request::get("/apis")).await?;
    let versions = groups["groups"]
        .items()
        .iter()
        .map(|it| &it["preferredVersion"]["groupVersion"]);
    let roots = versions.map(|version| format!("/apis/{}", version.text()));
    for root in roots.chain(["/api/v1".to_owned()]) {
        for resource in direct.look(&root).await?.unwrap_or_default()["resources"].items() {
            let plural = resource["name"].text();
            if names.contains(plural) {
                fresh_cache(direct, &format!("{root}/{plural}")).await?;
            }
        }
    }
    Ok(())
}

async fn until_warm(server: &ApiServer, collection: &str) -> Result<(), ApiError> {
    let direct = &server.direct;
    let mut poll = Poll::new();
    loop {
        let from_cache = Request::get(collection).query("resourceVersion", "0");
        let reply = direct.send(from_cache).await?;
        if reply.code != 429 {
            return Ok(());
        }
        let is_unexplained = server.minor() >= FIRST_TO_EXPLAIN
            && reply.status().is_some_and(|it| it["message"] == COLD);
        // If the stored objects cannot be read, the cache will never fill.
        let from_storage = Request::get(collection).query("limit", "500");
        if !is_unexplained && !direct.send(from_storage).await?.is_success() {
            return Ok(());
        }
        poll.pause().await;
    }
}

async fn until_fresh(direct: &Connection, collection: &str) -> Result<bool, ApiError> {
    let from_cache = format!("{collection}?resourceVersion=0");
    let mut poll = Poll::new();
    loop {
        let Some(stored) = direct.look(collection).await? else {
            return Ok(false);
        };
        let Some(cached) = direct.look(&from_cache).await? else {
            return Ok(false);
        };
        if resource_versions(&stored) == resource_versions(&cached) {
            return Ok(true);
        }
        poll.pause().await;
    }
}

fn resource_versions(list: &Value) -> BTreeSet<&str> {
    let objects = list["items"].items();
    objects.iter().map(Json::resource_version).collect()
}
