//! The barrier before a list or a watch.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    api::{ApiError, Connection, Request},
    model::Json,
    support::Poll,
};

/// From 1.31 a watch gets 429 while the resource's cache, which starts on first use, is filling.
pub(crate) async fn warm_cache(direct: &Connection, collection: &str) -> Result<(), ApiError> {
    let mut poll = Poll::new();
    while direct
        .send(Request::get(collection).query("resourceVersion", "0"))
        .await?
        .code
        == 429
    {
        // A cache never fills with objects that cannot be read.
        if !direct
            .send(Request::get(collection).query("limit", "500"))
            .await?
            .is_success()
        {
            break;
        }
        poll.pause().await;
    }
    Ok(())
}

/// Waits until the cache has every write so far, and says whether the objects can be read at all.
pub(crate) async fn fresh_cache(direct: &Connection, collection: &str) -> Result<bool, ApiError> {
    let versions = |list: Value| -> BTreeSet<String> {
        list["items"]
            .items()
            .iter()
            .map(|item| item["metadata"]["resourceVersion"].text().to_owned())
            .collect()
    };
    let mut poll = Poll::new();
    loop {
        let Some(stored) = direct.look(collection).await? else {
            return Ok(false);
        };
        let Some(cached) = direct
            .look(format!("{collection}?resourceVersion=0"))
            .await?
        else {
            return Ok(false);
        };
        if versions(stored) == versions(cached) {
            return Ok(true);
        }
        poll.pause().await;
    }
}
