//! Passes a write on, and notes what it did to its object.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::Instant,
};

use bytes::Bytes;
use http::Request;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use super::{Activity, Caller, ObjectState, Write, journal::Entry, upstream::Upstream};
use crate::{
    api::Reply,
    model::{ApiVerb, Call, Json, ObjectKey, object_in},
    support::Locked,
};

/// Keeps other writes from landing between the look at an object and a program's write to it,
/// where they would be taken for the program's.
#[derive(Default)]
pub(super) struct ObjectLocks(Mutex<HashMap<ObjectKey, Weak<tokio::sync::Mutex<()>>>>);

impl ObjectLocks {
    pub async fn lock(&self, object: &ObjectKey) -> Option<OwnedMutexGuard<()>> {
        if object.is_collection() {
            return None;
        }
        let lock = {
            let mut locks = self.0.locked();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks
                .get(object)
                .and_then(Weak::upgrade)
                .unwrap_or_default();
            locks.insert(object.clone(), Arc::downgrade(&lock));
            lock
        };
        Some(lock.lock_owned().await)
    }
}

/// Enters the object before and after the write into the journal.
pub(super) async fn of_step(
    upstream: &Upstream,
    call: Call,
    request: Request<Bytes>,
    caller: &Caller,
    entry: &Entry,
) -> Option<Reply> {
    let wants_before = !caller.has_written(&call.object);
    let (reply, write) = pass_on(upstream, call, request, wants_before).await;
    entry.update(|exchange| exchange.write = Some(write));
    reply
}

/// Adds the write to the program's net changes.
pub(super) async fn of_program(
    upstream: &Upstream,
    call: Call,
    request: Request<Bytes>,
    activity: &Activity,
    entry: &Entry,
) -> Option<Reply> {
    if call.dry_run || call.object.is_chatter() {
        return upstream.fetch(request).await;
    }
    if call.verb == ApiVerb::Delete && call.object.is_collection() {
        return delete_collection(upstream, call, request, activity).await;
    }

    let (reply, mut write) = pass_on(upstream, call, request, true).await;
    match (write.before.take(), write.after.take()) {
        (_, None) => {}
        (None | Some(ObjectState::Unknown), _) | (_, Some(ObjectState::Unknown)) => {
            activity.note_unknown_write(&write.call);
        }
        (Some(before), Some(after)) => {
            activity.note_write(&write.call, before.object(), after.object())
        }
    }
    entry.update(|exchange| exchange.write = Some(write));
    reply
}

async fn pass_on(
    upstream: &Upstream,
    mut call: Call,
    request: Request<Bytes>,
    wants_before: bool,
) -> (Option<Reply>, Write) {
    let mut before = None;
    if wants_before {
        before = Some(ObjectState::look_up(upstream, &call).await);
    }
    let reply = upstream.fetch(request).await;

    let mut after = None;
    if let Some(reply) = &reply
        && reply.is_success()
    {
        if call.verb == ApiVerb::Create && call.object.is_collection() {
            let created = object_in(&reply.body).unwrap_or_default();
            call.object.name = created.name().to_owned();
        }
        after = Some(ObjectState::after(upstream, &call, reply).await);
    }
    let write = Write {
        call,
        code: reply.as_ref().map(|reply| reply.code),
        warnings: reply.as_ref().map(Reply::warnings).unwrap_or_default(),
        finished: Instant::now(),
        before,
        after,
        simulated: None,
    };
    (reply, write)
}

/// It counts as a deletion of each object that it selects.
async fn delete_collection(
    upstream: &Upstream,
    call: Call,
    request: Request<Bytes>,
    activity: &Activity,
) -> Option<Reply> {
    let selection = request.uri().path_and_query().map(ToString::to_string);
    let selection = selection.unwrap_or_default();
    let list = async || -> Option<Value> { upstream.direct.look(&selection).await.ok()? };

    let before = list().await;
    let reply = upstream.fetch(request).await?;
    if !reply.is_success() {
        return Some(reply);
    }
    let (Some(before), Some(after)) = (before, list().await) else {
        activity.note_unknown_write(&call);
        return Some(reply);
    };
    for old in before["items"].items() {
        let new = after["items"]
            .items()
            .iter()
            .find(|it| it.uid() == old.uid());
        let mut call = call.clone();
        call.object.name = old.name().to_owned();
        activity.note_write(&call, Some(old.clone()), new.cloned());
    }
    Some(reply)
}
