//! `request`.

use serde_json::Value;

use super::{Client, StepError, StepResult, read::has_items};
use crate::{
    api::{Reply, Request},
    barriers::warm_cache,
    model::{ApiVerb, CRDS, Call, escape},
    record::{Detail, Outcome},
    scenario::verbs,
};

pub(super) async fn request(client: &Client<'_>, step: &verbs::Request) -> StepResult {
    let request = build(step)?;
    if step.path.starts_with("/openapi") {
        client.before_openapi().await?;
    }
    before_list(client, &request).await?;
    let asked = format!("{} {}", request.method, step.path);
    let (mut outcome, reply) = client.ask(asked, request).await?;
    client.after_writes(&outcome).await?;
    client.set_object(&mut outcome, reply.as_ref().and_then(Reply::json));
    outcome.text = reply.as_ref().map(Reply::text);
    outcome.detail = detail(step, &outcome, reply.as_ref());
    Ok(vec![outcome])
}

/// The first list of a custom resource starts its cache, and would get 429 or not by chance.
async fn before_list(client: &Client<'_>, request: &Request) -> Result<(), StepError> {
    let cluster = &client.testbed.cluster;
    if !client.settles() || !cluster.health.can_read_objects() {
        return Ok(());
    }
    let Some(crd) = crd_listed_by(request) else {
        return Ok(());
    };
    if cluster.direct.look(crd).await?.is_some() {
        let collection = request.path.split('?').next().unwrap_or_default();
        let warm = warm_cache(cluster, collection);
        client.barrier("the watch cache to be ready", warm).await?;
    }
    Ok(())
}

/// For a list, the path that its resource's CRD would have.
fn crd_listed_by(request: &Request) -> Option<String> {
    let builder = http::Request::builder().method(&request.method);
    let (head, ()) = builder.uri(&request.path).body(()).ok()?.into_parts();
    let Call { verb, object, .. } = Call::parse(&head, &[])?;
    let name = format!("{}.{}", object.resource, object.group);
    (verb == ApiVerb::List).then(|| format!("{CRDS}/{}", escape(&name)))
}

pub(super) fn build(step: &verbs::Request) -> Result<Request, StepError> {
    let method = step.method.as_deref().unwrap_or("GET").to_uppercase();
    let Ok(parsed) = method.parse() else {
        return Err(StepError::BadMethod(method));
    };
    let mut request = Request::new(parsed, &step.path);
    if let Some(body) = &step.body {
        request = request.json("application/json", body);
        if let Value::String(text) = body {
            request.body = text.clone().into_bytes();
        }
    }
    for (name, value) in &step.headers {
        request = request.header(name, &value.0);
    }
    Ok(request)
}

/// A raw request may turn out to be any of the other kinds.
fn detail(step: &verbs::Request, outcome: &Outcome, success: Option<&Reply>) -> Detail {
    // Snapshots of format v1 have the answer to such a write, not its effect.
    let has_own_token = step
        .headers
        .keys()
        .any(|it| it.eq_ignore_ascii_case("authorization"));
    if !outcome.changes.is_empty() && !has_own_token {
        return Detail::Write { patch: None };
    }
    match success {
        None => Detail::None,
        Some(_) if has_items(outcome) => Detail::Items,
        Some(_) if outcome.object.as_ref().is_some_and(Value::is_object) => Detail::Object,
        Some(reply) => Detail::Body {
            bytes: reply.body.clone(),
            content_type: reply.header("content-type").map(str::to_owned),
        },
    }
}
