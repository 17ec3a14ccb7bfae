//! `request`.

use serde_json::Value;

use super::{StepContext, StepError, StepResult, effects, read};
use crate::{api::Request, scenario::verbs, transcript::describe_object};

const MAX_SHOWN_BYTES: usize = 4096;

pub(super) async fn request(cx: &StepContext<'_>, raw: &verbs::Request) -> StepResult {
    let method = raw.method.as_deref().unwrap_or("GET").to_uppercase();
    let mut request = Request::new(
        method
            .parse()
            .map_err(|_| StepError::Failed(format!("`{method}` is not an HTTP method")))?,
        &raw.path,
    );
    match &raw.body {
        Some(Value::String(text)) => {
            request = Request {
                body: text.clone().into_bytes(),
                ..request.header("content-type", "application/json")
            }
        }
        Some(body) => request = request.json("application/json", body),
        None => {}
    }
    for (name, value) in &raw.headers {
        request = request.header(name, &value.0);
    }
    if raw.path.starts_with("/openapi") {
        cx.before_openapi().await?;
    }

    let (mut outcome, reply) = cx.ask(format!("{method} {}", raw.path), request).await?;
    let reply = reply.filter(|reply| reply.is_success());
    outcome.object = reply.as_ref().and_then(|reply| reply.json());
    outcome
        .object
        .iter()
        .for_each(|object| cx.session.masks().learn(object));
    let is_shown = effects::add_own(cx, &mut outcome).await? || read::show_items(cx, &mut outcome);
    let Some(reply) = reply else {
        return Ok(vec![outcome]);
    };
    outcome.body = Some(reply.text());
    match (&outcome.object, std::str::from_utf8(&reply.body)) {
        _ if is_shown => {}
        (Some(object), _) if object.is_object() => outcome
            .details
            .extend(describe_object(object, &cx.session.masks())),
        (_, Ok(text)) if text.len() <= MAX_SHOWN_BYTES => outcome.show("body", text.trim_end()),
        _ => outcome.show(
            "body",
            format!(
                "(not shown: {})",
                reply.header("content-type").unwrap_or("no content type")
            ),
        ),
    }
    Ok(vec![outcome])
}
