//! The barrier before a list or a watch.

use crate::{
    api::{ApiError, Connection, Request},
    sync::Poll,
};

/// From 1.31 a watch gets 429 while the resource's cache, which starts on first use, is filling.
pub(crate) async fn warm_cache(direct: &Connection, collection: &str) -> Result<(), ApiError> {
    let mut poll = Poll::new();
    while direct.send(Request::get(collection).query("resourceVersion", "0")).await?.code == 429 {
        // A cache never fills with objects that cannot be read.
        if !direct.send(Request::get(collection).query("limit", "500")).await?.is_success() {
            break;
        }
        poll.pause().await;
    }
    Ok(())
}
