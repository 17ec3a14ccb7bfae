//! What a step's writes did, from the proxy's record, and the barriers that follow them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{StepContext, StepError, context::counted};
use crate::{
    barriers::Written,
    model::{ApiVerb, Json, ObjectKey},
    proxy::{ObjectWrites, State},
    scenario::expect::{Condition, Expect},
    transcript::{Entry, Masks, Outcome, describe_change, describe_object},
};

impl From<ObjectKey> for Written {
    fn from(key: ObjectKey) -> Self {
        Self {
            group: key.group,
            resource: key.resource,
            name: key.name,
        }
    }
}

/// Takes what the step has written, and waits until the server has acted on it.
async fn settled_writes(cx: &StepContext<'_>) -> Result<Vec<ObjectWrites>, StepError> {
    let all = cx.caller.take_writes();
    for object in &all {
        if let Some(prefix) = &object.writes[0].call.generate_name {
            cx.session.masks().learn_name(prefix, &object.object.name);
        }
    }
    if cx.settles() {
        let stored = all
            .iter()
            .filter(|object| object.is_real())
            .map(|object| object.object.clone());
        let written: BTreeSet<_> = stored.map(Written::from).collect();
        cx.barrier(
            "the server to act on its writes",
            cx.stage.barriers.after_writes(&cx.stage.cluster, &written),
        )
        .await?;
    }
    Ok(all)
}

/// For a step that is one request. Says whether it was a write.
pub(super) async fn add_own(
    cx: &StepContext<'_>,
    outcome: &mut Outcome,
) -> Result<bool, StepError> {
    let Some(object) = settled_writes(cx).await?.pop() else {
        return Ok(false);
    };
    outcome.changed = cx.session.has_transcript.then(|| is_changed(&object));
    outcome.details.extend(describe(cx, &object));
    Ok(true)
}

/// For a program: each object that it wrote. Programs write concurrently, so these are sorted.
pub(super) async fn add_programs(
    cx: &StepContext<'_>,
    outcome: &mut Outcome,
) -> Result<(), StepError> {
    let all = settled_writes(cx).await?;
    outcome.changed = cx
        .session
        .has_transcript
        .then(|| all.iter().any(is_changed));
    let replies = all
        .iter()
        .flat_map(|object| &object.writes)
        .filter_map(|write| write.reply.as_ref());
    outcome
        .warnings
        .extend(replies.flat_map(|reply| reply.warnings()));
    let entry = |object: &ObjectWrites| {
        let name = cx.session.masks().text(&object.object.to_string());
        let mut entry = Entry::from_iter([
            ("object".into(), name.into()),
            ("requests".into(), requests(object)),
        ]);
        entry.extend(describe(cx, object));
        Value::from(entry)
    };
    let mut entries: Vec<Value> = all.iter().map(entry).collect();
    entries.sort_by_cached_key(Value::to_string);
    if !entries.is_empty() {
        outcome.show("wrote", entries);
    }
    Ok(())
}

fn requests(object: &ObjectWrites) -> Value {
    let lines = object.writes.iter().map(|write| {
        let call = &write.call;
        let subresource = call
            .subresource
            .as_ref()
            .map(|name| format!(" {name}"))
            .unwrap_or_default();
        let dry_run = if call.dry_run { ", dry-run" } else { "" };
        let answer = write
            .reply
            .as_ref()
            .map_or("no answer".to_owned(), |reply| {
                reply.code.as_u16().to_string()
            });
        format!(
            "{}{subresource} at {}{dry_run} → {answer}",
            call.verb, call.version
        )
    });
    counted(&lines.collect::<Vec<_>>())
}

fn describe(cx: &StepContext<'_>, object: &ObjectWrites) -> Entry {
    let Some(after) = object.after.as_ref().filter(|_| cx.session.has_transcript) else {
        return Entry::new();
    };
    let masks = cx.session.masks();
    let applies = object
        .writes
        .iter()
        .filter(|write| write.call.verb == ApiVerb::Apply);
    let appliers: Vec<&str> = applies.map(|write| write.call.manager.as_str()).collect();
    let mut entry = match (&object.before, after) {
        (_, State::Unknown) => return Entry::new(),
        (State::Unknown, State::Present(after)) => describe_object(after, &masks),
        (State::Absent, State::Absent) => {
            Entry::from_iter([("result".into(), "created, then deleted".into())])
        }
        (before, after) => describe_change(before.object(), after.object(), &appliers, &masks),
    };
    if let Some(result) = entry.get_mut("result") {
        if !object.is_real() {
            *result = format!("would be {}", result.text()).into();
        } else if *result == "unchanged" && is_changed(object) && expects_changed(&cx.step.expect) {
            // Up to 1.30 this turns on the clock, so it shows only in a step that asks about it.
            *result = "rewritten with the same content".into();
        }
    }
    entry
}

fn expects_changed(expect: &Expect) -> bool {
    expect
        .checks()
        .any(|check| matches!(check.condition, Condition::Changed(_)))
}

fn is_changed(object: &ObjectWrites) -> bool {
    match (&object.before, &object.after) {
        (_, None) | (State::Absent, Some(State::Absent)) => false,
        (State::Present(before), Some(State::Present(after))) if object.is_real() => {
            before["metadata"]["resourceVersion"] != after["metadata"]["resourceVersion"]
        }
        (State::Present(before), Some(State::Present(after))) => {
            describe_change(Some(before), Some(after), &[], &Masks::default())["result"]
                != "unchanged"
        }
        _ => true,
    }
}
