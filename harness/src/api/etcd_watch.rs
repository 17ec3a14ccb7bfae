//! Every write to etcd, as it happens.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use prost::Message;

use super::etcd::{Etcd, EtcdError, FRAME_HEADER, REGISTRY};

const METHOD: &str = "Watch/Watch";
/// As both ends of a range, it stands for all keys.
const ALL_KEYS: &str = "\0";

pub(crate) struct EtcdWatch {
    body: Incoming,
    unread: BytesMut,
}

pub(crate) struct KeyEvent {
    /// Without the `/registry/` in front. `None` for a key that is no object's.
    pub key: Option<String>,
    pub revision: i64,
    pub change: KeyChange,
    /// For a deletion, the last that the key had.
    pub value: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KeyChange {
    Created,
    Updated,
    Deleted,
}

#[derive(Message)]
struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    create: Option<Create>,
}

#[derive(Clone, PartialEq, Message)]
struct Create {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    end: String,
    #[prost(int64, tag = "3")]
    first_revision: i64,
    #[prost(bool, tag = "6")]
    wants_previous: bool,
}

#[derive(Message)]
struct WatchResponse {
    #[prost(bool, tag = "4")]
    is_cancelled: bool,
    #[prost(message, repeated, tag = "11")]
    events: Vec<Event>,
}

#[derive(Clone, PartialEq, Message)]
struct Event {
    #[prost(bool, tag = "1")]
    is_deletion: bool,
    #[prost(message, optional, tag = "2")]
    entry: Option<Entry>,
    #[prost(message, optional, tag = "3")]
    previous: Option<Entry>,
}

#[derive(Clone, PartialEq, Message)]
struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(int64, tag = "2")]
    created_at: i64,
    #[prost(int64, tag = "3")]
    revision: i64,
    #[prost(bytes = "bytes", tag = "5")]
    value: Bytes,
}

impl From<Event> for KeyEvent {
    fn from(event: Event) -> Self {
        let entry = event.entry.unwrap_or_default();
        let (change, value) = if event.is_deletion {
            (KeyChange::Deleted, event.previous.unwrap_or_default().value)
        } else if entry.created_at == entry.revision {
            (KeyChange::Created, entry.value)
        } else {
            (KeyChange::Updated, entry.value)
        };
        Self {
            key: String::from_utf8_lossy(&entry.key)
                .strip_prefix(REGISTRY)
                .map(str::to_owned),
            revision: entry.revision,
            change,
            value,
        }
    }
}

impl Etcd {
    /// Each revision after this one gives at least one event.
    pub async fn watch_after(&self, revision: i64) -> Result<EtcdWatch, EtcdError> {
        let create = Create {
            key: ALL_KEYS.to_owned(),
            end: ALL_KEYS.to_owned(),
            first_revision: revision + 1,
            wants_previous: true,
        };
        let response = self
            .open(
                METHOD,
                WatchRequest {
                    create: Some(create),
                },
            )
            .await?;
        Ok(EtcdWatch {
            body: response.into_body(),
            unread: BytesMut::new(),
        })
    }
}

impl EtcdWatch {
    /// All the events of a revision come together.
    pub async fn next(&mut self) -> Result<Vec<KeyEvent>, EtcdError> {
        let ended = || EtcdError::of(METHOD, &io::Error::other("the watch ended"));
        loop {
            if let Some(message) = self.take_message() {
                let response =
                    WatchResponse::decode(message).map_err(|it| EtcdError::of(METHOD, &it))?;
                if response.is_cancelled {
                    return Err(ended());
                }
                return Ok(response.events.into_iter().map(KeyEvent::from).collect());
            }
            let frame = self.body.frame().await.ok_or_else(ended)?;
            let frame = frame.map_err(|error| EtcdError::of(METHOD, &error))?;
            self.unread
                .extend_from_slice(&frame.into_data().unwrap_or_default());
        }
    }

    fn take_message(&mut self) -> Option<Bytes> {
        let length = self.unread.get(1..FRAME_HEADER)?.get_u32() as usize;
        if self.unread.len() < FRAME_HEADER + length {
            return None;
        }
        Some(
            self.unread
                .split_to(FRAME_HEADER + length)
                .freeze()
                .slice(FRAME_HEADER..),
        )
    }
}
