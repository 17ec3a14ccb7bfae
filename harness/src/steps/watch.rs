//! `watch`.

use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::{Value, json};

use super::{Client, StepError, StepResult, read::Collection};
use crate::{
    api::{Reply, Request},
    barriers::fresh_cache,
    model::Json,
    record::{Detail, Failure, Outcome},
    scenario::verbs::Watch,
};

const USUAL_DURATION: Duration = Duration::from_secs(1);

pub(super) async fn watch(client: &Client<'_>, watch: &Watch) -> StepResult {
    let mut outcome = follow(client, watch).await?;
    client.observe(&mut outcome).await;
    Ok(vec![outcome])
}

async fn follow(client: &Client<'_>, watch: &Watch) -> Result<Outcome, StepError> {
    let by_name = watch.name.as_ref().map(|it| format!("metadata.name={it}"));
    let version = watch.resource_version.as_ref().map(|it| it.0.as_str());
    let collection = Collection {
        verb: "watch",
        api_version: &watch.api_version,
        kind: &watch.kind,
        namespace: watch.namespace.as_deref(),
        parameters: &[
            ("labelSelector", watch.label_selector.as_deref()),
            ("fieldSelector", by_name.as_deref()),
            ("resourceVersion", version),
        ],
    };
    let (asked, mut request) = collection.request(client).await?;

    let mut existing = 0;
    if version.is_none() && cache_has_every_write(client, &request).await? {
        if watch.events.is_some() {
            let list = client.look(&request.path).await?;
            existing = list.unwrap_or_default()["items"].items().len();
        }
        request = request.query("resourceVersion", "0");
    }
    let request = request
        .query("watch", "true")
        .query("timeoutSeconds", timeout_seconds(watch).as_deref());
    let (head, body) = match client.proxied().open(request).await {
        Ok(response) if response.status().is_success() => response.into_parts(),
        Ok(refusal) => return Ok(Outcome::of_reply(asked, &Reply::read(refusal).await?)),
        Err(error) => return client.unanswered(asked, error).await,
    };
    let opening = Reply {
        code: head.status,
        headers: head.headers,
        body: Default::default(),
    };
    let mut outcome = Outcome::of_reply(asked, &opening).with(Detail::Events);

    let wanted = watch.events.map_or(usize::MAX, usize::from);
    // All that exists is read even if fewer events are wanted, so that sorting decides which stay.
    let mut events = read_events(body, wanted.max(existing), &mut outcome).await;
    for event in &events {
        client.noise.learn_from(&event["object"]);
        if event["type"] == "ERROR" {
            outcome.failure = Some(Failure::of_status(&event["object"]));
        }
    }
    if version.is_none_or(|version| version == "0") {
        // What already exists arrives in the order of a Go map.
        let added = events.iter().take_while(|it| it["type"] == "ADDED").count();
        events[..added].sort_by_key(|event| event["object"].namespaced_name());
    }
    events.truncate(wanted);
    outcome.object = Some(json!({"events": events}));
    Ok(outcome)
}

/// Without a version, 1.32 and 1.34 first wait for the cache to reach etcd's latest revision. After
/// a write to another resource, etcd 3.4 cannot tell it so. A cache that has every write gives the
/// same events at version 0.
async fn cache_has_every_write(client: &Client<'_>, request: &Request) -> Result<bool, StepError> {
    if !client.can_await_caches() {
        return Ok(false);
    }
    let collection = request.path.split('?').next().unwrap_or_default();
    let caught_up = fresh_cache(client.direct(), collection);
    Ok(client
        .barrier("the watch cache to catch up", caught_up)
        .await?)
}

fn timeout_seconds(watch: &Watch) -> Option<String> {
    let duration = match (watch.duration, watch.events) {
        (Some(duration), _) => duration.0,
        (None, None) => USUAL_DURATION,
        (None, Some(_)) => return None,
    };
    Some(duration.as_secs_f64().ceil().max(1.0).to_string())
}

/// Up to `most` events. A connection that breaks makes `outcome` a failure.
async fn read_events(mut body: Body, most: usize, outcome: &mut Outcome) -> Vec<Value> {
    let mut events = Vec::new();
    let mut unread = Vec::new();
    while events.len() < most {
        if let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
            if let Ok(event) = serde_json::from_slice(unread.drain(..=end).as_slice()) {
                events.push(event);
            }
            continue;
        }
        match body.frame().await {
            Some(Ok(frame)) => unread.extend(frame.into_data().unwrap_or_default()),
            Some(Err(_)) => {
                outcome.fail("the connection closed during the watch");
                break;
            }
            None => break,
        }
    }
    events
}
