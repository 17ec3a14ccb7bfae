//! What a caller wrote: for each object, the requests and its state before and after them.

use serde_json::Value;

use super::{ApiVerb, Call, ObjectKey, relay::Upstream};
use crate::{
    api::{Reply, Request},
    model::Json,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    Absent,
    Present(Value),
    /// The server would not say, or the write was to a whole collection.
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub call: Call,
    /// What the server answered, if the request reached it.
    pub reply: Option<Reply>,
}

#[derive(Clone, Debug)]
pub(crate) struct ObjectWrites {
    pub object: ObjectKey,
    pub writes: Vec<Write>,
    pub before: State,
    /// After the last write that succeeded. A dry-run counts only if no real write did.
    pub after: Option<State>,
}

impl Write {
    pub fn succeeded(&self) -> bool {
        self.reply.as_ref().is_some_and(Reply::is_success)
    }
}

impl ObjectWrites {
    /// Whether anything was stored.
    pub fn is_real(&self) -> bool {
        self.writes
            .iter()
            .any(|write| write.succeeded() && !write.call.dry_run)
    }
}

#[derive(Default)]
pub(super) struct Record {
    pub objects: Vec<ObjectWrites>,
    pub injections: Vec<String>,
}

impl Record {
    pub fn knows(&self, object: &ObjectKey) -> bool {
        self.objects.iter().any(|known| known.object == *object)
    }

    /// `before` matters only for the first write to an object.
    pub fn add(&mut self, write: Write, before: State, after: Option<State>) {
        let index = self
            .objects
            .iter()
            .position(|known| known.object == write.call.object)
            .unwrap_or_else(|| {
                self.objects.push(ObjectWrites {
                    object: write.call.object.clone(),
                    writes: Vec::new(),
                    before,
                    after: None,
                });
                self.objects.len() - 1
            });
        let known = &mut self.objects[index];
        if after.is_some() && !(write.call.dry_run && known.is_real()) {
            known.after = after;
        }
        known.writes.push(write);
    }
}

impl State {
    pub fn object(&self) -> Option<&Value> {
        if let Self::Present(object) = self {
            Some(object)
        } else {
            None
        }
    }

    pub(super) async fn probe(access: &Upstream, call: &Call) -> Self {
        if call.object.name.is_empty() {
            return if call.verb == ApiVerb::Create {
                Self::Absent
            } else {
                Self::Unknown
            };
        }
        if !access.health.can_read_objects() {
            return Self::Unknown;
        }
        match access.direct.send(Request::get(call.object_path())).await {
            Ok(reply) if reply.code == 404 => Self::Absent,
            Ok(reply) if reply.is_success() => reply.json().map_or(Self::Unknown, Self::Present),
            _ => Self::Unknown,
        }
    }

    /// The answer is preferred to a second look, which a controller's write could get ahead of.
    pub(super) async fn after(access: &Upstream, call: &Call, reply: &Reply) -> Self {
        let is_whole_object = matches!(call.subresource.as_deref(), None | Some("status"))
            && !call.object.name.is_empty();
        match reply.json().filter(|_| is_whole_object) {
            Some(object) if call.verb == ApiVerb::Delete && !outlives_deletion(&object) => {
                Self::Absent
            }
            Some(object) if object["kind"] != "Table" => Self::Present(object),
            _ if call.dry_run => Self::Unknown,
            _ => Self::probe(access, call).await,
        }
    }
}

fn outlives_deletion(object: &Value) -> bool {
    let metadata = &object["metadata"];
    metadata.get("deletionTimestamp").is_some()
        && (!metadata["finalizers"].items().is_empty()
            || metadata["deletionGracePeriodSeconds"].as_u64() > Some(0)
            || object["kind"] == "Namespace")
}

/// Gives a call the name that the server generated for its object.
pub(super) fn learn_name(call: &mut Call, reply: &Reply) {
    if call.verb == ApiVerb::Create && call.object.name.is_empty() && reply.is_success() {
        call.object.name =
            crate::model::object_in(&reply.body).unwrap_or_default()["metadata"]["name"]
                .text()
                .to_owned();
    }
}
