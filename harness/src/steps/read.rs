//! `get` and `list`.

use serde_json::Value;

use super::{
    StepContext, StepError, StepResult,
    context::{short_name, title, with_subresource},
};
use crate::{
    api::Request,
    barriers::warm_cache,
    model::Json,
    scenario::verbs::{Get, List, On},
    transcript::{Outcome, describe_object},
};

pub(super) async fn get(cx: &StepContext<'_>, On { objects, options }: &On<Get>) -> StepResult {
    let (mut outcomes, subresource) = (Vec::new(), options.subresource.as_deref());
    for object in objects.iter() {
        let (resource, path) = cx.locate(object).await?;
        let asked = format!("get {}", title(object, &resource, subresource));
        let mut outcome = cx
            .ask_for_object(asked, Request::get(with_subresource(path, subresource)))
            .await?;
        if let Some(object) = outcome
            .object
            .as_ref()
            .filter(|_| cx.session.has_transcript)
        {
            outcome
                .details
                .extend(describe_object(object, &cx.session.masks()));
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// A request for a collection, and the line that says what it asks.
pub(super) async fn collection(
    cx: &StepContext<'_>,
    (api_version, kind, namespace): (&str, &str, Option<&str>),
    parameters: &[(&str, Option<&str>)],
) -> Result<(String, Request), StepError> {
    let resource = cx.resource(api_version, kind).await?;
    let namespace = resource.namespace(namespace);
    let mut request = Request::get(resource.collection(namespace));
    if cx.settles() && cx.stage.cluster.health.can_read_objects() {
        cx.barrier(
            "the watch cache to be ready",
            warm_cache(cx.direct(), &request.path),
        )
        .await?;
    }
    let place = namespace
        .map(|name| format!(" in {name}"))
        .unwrap_or_default();
    let mut asked = format!("{} {kind}{place} ({api_version})", cx.step.action.verb());
    for (name, value) in parameters
        .iter()
        .filter_map(|(name, value)| Some((name, (*value)?)))
    {
        request = request.query(name, value);
        asked += &format!(", {name}={value}");
    }
    Ok((asked, request))
}

pub(super) async fn list(cx: &StepContext<'_>, list: &List) -> StepResult {
    let parameters = [
        ("labelSelector", list.label_selector.as_deref()),
        ("fieldSelector", list.field_selector.as_deref()),
        (
            "resourceVersion",
            list.resource_version
                .as_ref()
                .map(|version| version.0.as_str()),
        ),
        (
            "resourceVersionMatch",
            list.resource_version_match.as_deref(),
        ),
    ];
    let (asked, request) = collection(
        cx,
        (&list.api_version, &list.kind, list.namespace.as_deref()),
        &parameters,
    )
    .await?;
    let mut outcome = cx.ask_for_object(asked, request).await?;
    show_items(cx, &mut outcome);
    Ok(vec![outcome])
}

/// Counts and names the items of the outcome's object, if it is a list.
pub(super) fn show_items(cx: &StepContext<'_>, outcome: &mut Outcome) -> bool {
    let Some(items) = outcome
        .object
        .as_ref()
        .and_then(|list| list.get("items"))
        .map(Value::items)
    else {
        return false;
    };
    let mut names: Vec<_> = items
        .iter()
        .map(|item| cx.session.masks().text(&short_name(item)))
        .collect();
    names.sort();
    outcome.count = Some(names.len());
    outcome.show("items", names);
    true
}
