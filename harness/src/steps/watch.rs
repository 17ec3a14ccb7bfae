//! `watch`.

use std::time::Duration;

use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::{StepContext, StepError, StepResult, context::short_name, read};
use crate::{
    api::Reply, barriers::fresh_cache, model::Json, scenario::verbs::Watch, transcript::Outcome,
};

pub(super) async fn watch(cx: &StepContext<'_>, watch: &Watch) -> StepResult {
    let mut outcome = follow(cx, watch).await?;
    cx.show_interference(&mut outcome).await;
    Ok(vec![outcome])
}

async fn follow(cx: &StepContext<'_>, watch: &Watch) -> Result<Outcome, StepError> {
    let by_name = watch
        .name
        .as_ref()
        .map(|name| format!("metadata.name={name}"));
    let parameters = [
        ("labelSelector", watch.label_selector.as_deref()),
        ("fieldSelector", by_name.as_deref()),
        (
            "resourceVersion",
            watch
                .resource_version
                .as_ref()
                .map(|version| version.0.as_str()),
        ),
    ];
    let (asked, request) = read::collection(
        cx,
        (&watch.api_version, &watch.kind, watch.namespace.as_deref()),
        &parameters,
    )
    .await?;
    // Without a version, 1.32 and 1.34 first wait for the cache to reach etcd's latest revision. After a write
    // to another resource, etcd 3.4 cannot tell it so. A cache that has every write gives the same events.
    let collection = request.path.split('?').next().unwrap_or_default();
    let can_ask = watch.resource_version.is_none()
        && cx.settles()
        && cx.stage.cluster.health.can_read_objects();
    let is_cached = can_ask
        && cx
            .barrier(
                "the watch cache to catch up",
                fresh_cache(cx.direct(), collection),
            )
            .await?;
    // All that exists is read even if fewer `events` are wanted, so that which come first is no accident.
    let listed = if is_cached && watch.events.is_some() {
        cx.direct().look(&request.path).await?
    } else {
        None
    };
    let existing = listed.map_or(0, |list| list["items"].items().len());
    let request = request.query("resourceVersion", is_cached.then_some("0"));
    let duration = watch
        .duration
        .map(|span| span.0)
        .or(watch.events.is_none().then_some(Duration::from_secs(1)));
    let seconds = duration.map(|duration| duration.as_secs_f64().ceil().max(1.0).to_string());
    let response = match cx
        .proxied()
        .open(
            request
                .query("watch", "true")
                .query("timeoutSeconds", seconds.as_deref()),
        )
        .await
    {
        Ok(response) if response.status().is_success() => response,
        Ok(refusal) => return Ok(Outcome::of_reply(asked, &Reply::read(refusal).await?)),
        Err(error) => return cx.unanswered(asked, error).await,
    };

    let (head, mut body) = response.into_parts();
    let mut outcome = Outcome::of_reply(
        asked,
        &Reply {
            code: head.status,
            headers: head.headers,
            body: Default::default(),
        },
    );
    let (wanted, mut events, mut unread) = (
        watch.events.map_or(usize::MAX, usize::from),
        Vec::<Value>::new(),
        Vec::new(),
    );
    while events.len() < wanted.max(existing) {
        if let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
            events.extend(serde_json::from_slice(unread.drain(..=end).as_slice()));
            continue;
        }
        match body.frame().await {
            Some(Ok(frame)) => unread.extend(frame.into_data().unwrap_or_default()),
            Some(Err(_)) => {
                (outcome.failed, outcome.message) = (
                    true,
                    Some("the connection closed during the watch".to_owned()),
                );
                break;
            }
            None => break,
        }
    }

    let mut lines = Vec::new();
    for event in &events {
        let (kind, object) = (event["type"].text(), &event["object"]);
        cx.session.masks().learn(object);
        if kind == "ERROR" {
            outcome.fail_with(object);
            lines.push(format!(
                "ERROR {} {}",
                object["code"],
                object["reason"].text()
            ));
        } else {
            lines.push(format!("{kind} {}", short_name(object)));
        }
    }
    if watch
        .resource_version
        .as_ref()
        .is_none_or(|version| version.0 == "0")
    {
        // What already exists arrives in the order of a Go map.
        let existing = lines
            .iter()
            .take_while(|line| line.starts_with("ADDED"))
            .count();
        lines[..existing].sort();
        events[..existing].sort_by_key(|event| short_name(&event["object"]));
    }
    events.truncate(wanted);
    lines.truncate(wanted);
    outcome.count = Some(events.len());
    outcome.object = Some(json!({"events": events}));
    outcome.show("events", lines);
    Ok(outcome)
}
