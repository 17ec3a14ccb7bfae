//! `request`.

use serde_json::Value;

use super::{Client, StepError, StepResult, read::has_items};
use crate::{
    api::{Reply, Request},
    record::{Detail, Outcome},
    scenario::verbs,
};

pub(super) async fn request(client: &Client<'_>, step: &verbs::Request) -> StepResult {
    let request = build(step)?;
    if step.path.starts_with("/openapi") {
        client.before_openapi().await?;
    }
    let asked = format!("{} {}", request.method, step.path);
    let (mut outcome, reply) = client.ask(asked, request).await?;
    client.after_writes(&outcome).await?;
    client.set_object(&mut outcome, reply.as_ref().and_then(Reply::json));
    outcome.text = reply.as_ref().map(Reply::text);
    outcome.detail = detail(&outcome, reply.as_ref());
    Ok(vec![outcome])
}

fn build(step: &verbs::Request) -> Result<Request, StepError> {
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
fn detail(outcome: &Outcome, success: Option<&Reply>) -> Detail {
    if !outcome.changes.is_empty() {
        return Detail::Write { patch: None };
    }
    match success {
        None => Detail::None,
        Some(_) if has_items(outcome) => Detail::Items,
        Some(_) if outcome.object.as_ref().is_some_and(Value::is_object) => Detail::Object,
        Some(reply) => Detail::Body {
            is_utf8: str::from_utf8(&reply.body).is_ok(),
            content_type: reply.header("content-type").map(str::to_owned),
        },
    }
}
