//! `apply`, `create`, `replace`, `patch` and `delete`.

use http::Method;
use serde_json::Value;

use super::{
    Client, StepResult,
    subject::{title, with_subresource},
};
use crate::{
    api::Request,
    model::{Json, Resource},
    record::Detail,
    scenario::verbs::{Apply, Create, DEFAULT_MANAGER, Delete, On, Patch, PatchType, Replace},
};

/// What the five verbs have in common.
#[derive(Default)]
struct Write<'a> {
    verb: &'a str,
    manager: Option<&'a str>,
    subresource: Option<&'a str>,
    dry_run: bool,
    remark: Option<String>,
    patch: Option<&'a Value>,
}

impl Write<'_> {
    /// Sends one request for each object, in order, going on after a failure as kubectl does.
    async fn each(
        self,
        client: &Client<'_>,
        objects: &[Value],
        request_for: impl Fn(String, &Resource, &Value) -> Request,
    ) -> StepResult {
        let mut outcomes = Vec::new();
        for object in objects {
            let (resource, path) = client.locate(object).await?;
            let asked = self.asked(object, &resource);
            let request = request_for(with_subresource(&path, self.subresource), &resource, object)
                .query("fieldManager", self.manager.unwrap_or(DEFAULT_MANAGER))
                .query("dryRun", self.dry_run.then_some("All"));
            let outcome = client.ask_for_object(asked, request).await?;
            client.after_writes(&outcome).await?;
            let patch = self.patch.cloned();
            outcomes.push(outcome.with(Detail::Write { patch }));
        }
        Ok(outcomes)
    }

    fn asked(&self, object: &Value, resource: &Resource) -> String {
        let title = title(object, resource, self.subresource);
        let mut asked = format!("{} {title}", self.verb);
        if let Some(manager) = self.manager {
            asked += &format!(" as {manager}");
        }
        if let Some(remark) = &self.remark {
            asked += &format!(", {remark}");
        }
        if self.dry_run {
            asked += ", dry-run";
        }
        asked
    }
}

pub(super) async fn apply(client: &Client<'_>, step: &On<Apply>) -> StepResult {
    let options = &step.options;
    let write = Write {
        verb: "apply",
        manager: options.manager.as_deref(),
        subresource: options.subresource.as_deref(),
        dry_run: options.dry_run,
        remark: options.force.then(|| "forced".to_owned()),
        patch: None,
    };
    let force = options.force.then_some("true");
    let request = |path, _: &_, object: &_| Request::apply(path, object).query("force", force);
    write.each(client, &step.objects, request).await
}

pub(super) async fn create(client: &Client<'_>, step: &On<Create>) -> StepResult {
    let write = Write {
        verb: "create",
        manager: step.options.manager.as_deref(),
        dry_run: step.options.dry_run,
        ..Write::default()
    };
    let request = |_, resource: &Resource, object: &_| {
        Request::post(resource.collection(resource.namespace_of(object)), object)
    };
    write.each(client, &step.objects, request).await
}

pub(super) async fn replace(client: &Client<'_>, step: &On<Replace>) -> StepResult {
    let mut objects = step.objects.to_vec();
    // Custom resources refuse a replacement with no version; kubectl fills in the current one too.
    for object in &mut objects {
        if object["metadata"].get("resourceVersion").is_some() {
            continue;
        }
        let (_, path) = client.locate(object).await?;
        if let Some(current) = client.look(&path).await? {
            object["metadata"]["resourceVersion"] = current.resource_version().into();
        }
    }
    let write = Write {
        verb: "replace",
        manager: step.options.manager.as_deref(),
        subresource: step.options.subresource.as_deref(),
        dry_run: step.options.dry_run,
        ..Write::default()
    };
    let request =
        |path, _: &_, object: &_| Request::new(Method::PUT, path).json("application/json", object);
    write.each(client, &objects, request).await
}

pub(super) async fn patch(client: &Client<'_>, step: &On<Patch>) -> StepResult {
    let (patch_type, body) = step.options.body();
    let verb = match patch_type {
        PatchType::Json => "json-patch",
        PatchType::Strategic => "strategic-merge-patch",
        PatchType::Merge => "merge-patch",
    };
    let write = Write {
        verb,
        manager: step.options.manager.as_deref(),
        subresource: step.options.subresource.as_deref(),
        dry_run: step.options.dry_run,
        remark: None,
        patch: Some(&body),
    };
    let content_type = format!("application/{verb}+json");
    let request = |path, _: &_, _: &_| Request::new(Method::PATCH, path).json(&content_type, &body);
    write.each(client, &step.objects, request).await
}

pub(super) async fn delete(client: &Client<'_>, step: &On<Delete>) -> StepResult {
    let policy = step.options.propagation.map(|policy| policy.to_string());
    let write = Write {
        verb: "delete",
        manager: step.options.manager.as_deref(),
        dry_run: step.options.dry_run,
        remark: policy.as_ref().map(|it| format!("propagation {it}")),
        ..Write::default()
    };
    let request = |path, _: &_, _: &_| {
        Request::new(Method::DELETE, path).query("propagationPolicy", policy.as_deref())
    };
    write.each(client, &step.objects, request).await
}
