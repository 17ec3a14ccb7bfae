//! An object before or after a write.

use std::sync::Arc;

use serde_json::Value;

use super::upstream::Upstream;
use crate::{
    api::{Reply, Request},
    model::{ApiVerb, Call, Json},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ObjectState {
    Absent,
    /// Its JSON, which takes a fraction of the room of a parsed tree.
    Present(Arc<[u8]>),
    /// The server would not say, or the write was to a whole collection.
    Unknown,
}

impl ObjectState {
    pub fn object(&self) -> Option<Value> {
        match self {
            Self::Present(json) => serde_json::from_slice(json).ok(),
            Self::Absent | Self::Unknown => None,
        }
    }

    /// Reads the call's object from the server.
    pub(super) async fn look_up(upstream: &Upstream, call: &Call) -> Self {
        if call.object.is_collection() {
            return match call.verb {
                ApiVerb::Create => Self::Absent,
                _ => Self::Unknown,
            };
        }
        if !upstream.health.can_read_objects() {
            return Self::Unknown;
        }
        match upstream.direct.send(Request::get(call.object_path())).await {
            Ok(reply) if reply.code == 404 => Self::Absent,
            Ok(reply) if reply.is_success() && reply.json().is_some() => Self::in_body_of(&reply),
            _ => Self::Unknown,
        }
    }

    /// The answer is preferred to a second look, which a controller's write could get ahead of.
    pub(super) async fn after(upstream: &Upstream, call: &Call, reply: &Reply) -> Self {
        let is_whole_object = matches!(call.subresource.as_deref(), None | Some("status"))
            && !call.object.is_collection();
        if is_whole_object && let Some(object) = reply.json() {
            if call.verb == ApiVerb::Delete && !object.outlives_deletion() {
                return Self::Absent;
            }
            if !matches!(object.kind(), "Table" | "PartialObjectMetadata") {
                return Self::in_body_of(reply);
            }
        }
        if call.dry_run {
            return Self::Unknown;
        }
        Self::look_up(upstream, call).await
    }

    /// A copy, since the body shares its memory with the connection's buffer.
    fn in_body_of(reply: &Reply) -> Self {
        Self::Present(reply.body[..].into())
    }
}
