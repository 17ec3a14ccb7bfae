//! `get` and `list`.

use super::{
    Client, StepError, StepResult,
    subject::{title, with_subresource},
};
use crate::{
    api::Request,
    barriers::warm_cache,
    record::{Detail, Outcome},
    scenario::verbs::{Get, List, On},
};

pub(super) async fn get(client: &Client<'_>, step: &On<Get>) -> StepResult {
    let subresource = step.options.subresource.as_deref();
    let mut outcomes = Vec::new();
    for object in step.objects.iter() {
        let (resource, path) = client.locate(object).await?;
        let asked = format!("get {}", title(object, &resource, subresource));
        let request = Request::get(with_subresource(&path, subresource));
        let outcome = client.ask_for_object(asked, request).await?;
        outcomes.push(outcome.with(Detail::Object));
    }
    Ok(outcomes)
}

pub(super) async fn list(client: &Client<'_>, list: &List) -> StepResult {
    let version = list.resource_version.as_ref().map(|it| it.0.as_str());
    let limit = list.limit.map(|limit| limit.to_string());
    let collection = Collection {
        verb: "list",
        api_version: &list.api_version,
        kind: &list.kind,
        namespace: list.namespace.as_deref(),
        parameters: &[
            ("labelSelector", list.label_selector.as_deref()),
            ("fieldSelector", list.field_selector.as_deref()),
            ("resourceVersion", version),
            (
                "resourceVersionMatch",
                list.resource_version_match.as_deref(),
            ),
            ("limit", limit.as_deref()),
            ("continue", list.continue_token.as_deref()),
        ],
    };
    let (asked, request) = collection.request(client).await?;
    let mut outcome = client.ask_for_object(asked, request).await?;
    if has_items(&outcome) {
        outcome.detail = Detail::Items;
    }
    Ok(vec![outcome])
}

pub(super) fn has_items(outcome: &Outcome) -> bool {
    let object = outcome.object.as_ref();
    object.is_some_and(|object| object.get("items").is_some())
}

/// What a `list` or a `watch` reads.
pub(super) struct Collection<'a> {
    pub verb: &'a str,
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    /// Query parameters. Those without a value are left out.
    pub parameters: &'a [(&'a str, Option<&'a str>)],
}

impl Collection<'_> {
    /// The line that says what is asked, and the request, once the server's cache can serve it.
    pub async fn request(&self, client: &Client<'_>) -> Result<(String, Request), StepError> {
        let Self {
            verb,
            api_version,
            kind,
            ..
        } = *self;
        let resource = client.resource(api_version, kind).await?;
        let namespace = resource.namespace(self.namespace);
        let mut request = Request::get(resource.collection(namespace));
        if client.settles() && client.testbed.cluster.health.can_read_objects() {
            let ready = warm_cache(&client.testbed.cluster, &request.path);
            client.barrier("the watch cache to be ready", ready).await?;
        }
        let mut asked = match namespace {
            Some(namespace) => format!("{verb} {kind} in {namespace} ({api_version})"),
            None => format!("{verb} {kind} ({api_version})"),
        };
        for &(name, value) in self.parameters {
            if let Some(value) = value {
                request = request.query(name, value);
                asked += &format!(", {name}={value}");
            }
        }
        Ok((asked, request))
    }
}
