//! A watch that passes a tap, where its events may be held or dropped.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use futures::stream;
use http::{Response, StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::time::{Instant, timeout_at};

use super::{Sight, Tap};
use crate::{
    proxy::framing::Framing,
    support::serve::{Body, HangUp, status_object, whole},
};

#[derive(Clone)]
pub(super) enum Flow {
    Open,
    Held {
        kinds: BTreeSet<String>,
        until: Instant,
    },
    Dropped(String),
}

pub(super) struct TappedWatch {
    tap: Arc<Tap>,
    kind: String,
    events: Body,
    framing: Framing,
    /// An event that has begun to pass is let through.
    is_inside_event: bool,
}

impl TappedWatch {
    pub fn wrap(tap: Arc<Tap>, kind: String, response: Response<Body>) -> Response<Body> {
        let content_type = response.headers().get(header::CONTENT_TYPE);
        let framing = Framing::of(content_type.map_or(b"", |it| it.as_bytes()));
        response.map(|events| {
            let watch = Self {
                tap,
                kind,
                events,
                framing,
                is_inside_event: false,
            };
            let frames = stream::unfold(watch, async |mut watch| {
                Some((watch.next().await.transpose()?.map(Frame::data), watch))
            });
            StreamBody::new(frames).boxed_unsync()
        })
    }

    async fn next(&mut self) -> Result<Option<Bytes>, HangUp> {
        loop {
            let Some(frame) = self.events.frame().await else {
                return Ok(None);
            };
            let chunk = frame?.into_data().unwrap_or_default();
            if chunk.is_empty() {
                continue;
            }
            if !self.is_inside_event {
                if !self.may_pass().await {
                    self.events = self.expiry();
                    continue;
                }
                self.tap.note(Sight::Event(self.kind.clone()));
            }
            self.is_inside_event = self.framing.event_ends(&chunk).last() != Some(&chunk.len());
            return Ok(Some(chunk));
        }
    }

    /// Returns once the event is no longer held, or once events are no longer dropped.
    async fn may_pass(&mut self) -> bool {
        let mut flow = self.tap.flow.subscribe();
        loop {
            let now = flow.borrow_and_update().clone();
            match now {
                Flow::Held { kinds, until }
                    if kinds.contains(&self.kind) && Instant::now() < until =>
                {
                    self.tap.reach();
                    timeout_at(until, flow.changed()).await.ok();
                }
                Flow::Dropped(kind) if kind == self.kind => {
                    self.tap.reach();
                    flow.changed().await.ok();
                    return false;
                }
                _ => return true,
            }
        }
    }

    /// The server cannot be made to say this: its cache may reach back to its first revision.
    fn expiry(&self) -> Body {
        let status = status_object(StatusCode::GONE, None, "too old resource version");
        whole(self.framing.error_event(&status))
    }
}
