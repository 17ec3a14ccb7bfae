//! `apply`, `create`, `replace`, `patch` and `delete`.

use http::Method;
use serde_json::{Value, json};

use super::{
    StepContext, StepResult,
    context::{title, with_subresource},
    effects,
};
use crate::{
    api::Request,
    model::Resource,
    scenario::verbs::{Apply, Create, Delete, On, Patch, Replace},
};

const DEFAULT_MANAGER: &str = "skewer";

/// What the five verbs have in common.
#[derive(Default)]
struct Write<'a> {
    verb: &'a str,
    manager: Option<&'a str>,
    subresource: Option<&'a str>,
    dry_run: bool,
    remark: Option<String>,
}

impl Write<'_> {
    /// Sends one request for each object, in order, going on after a failure as kubectl does.
    async fn each(
        self,
        cx: &StepContext<'_>,
        objects: &[Value],
        request: impl Fn(String, &Resource, &Value) -> Request,
    ) -> StepResult {
        let mut outcomes = Vec::new();
        for object in objects {
            let (resource, path) = cx.locate(object).await?;
            let subject = format!(
                "{} {}",
                self.verb,
                title(object, &resource, self.subresource)
            );
            let subject = self
                .manager
                .map_or(subject.clone(), |manager| format!("{subject} as {manager}"));
            let asked = [
                Some(subject),
                self.remark.clone(),
                self.dry_run.then(|| "dry-run".to_owned()),
            ];
            let request = request(with_subresource(path, self.subresource), &resource, object)
                .query("fieldManager", self.manager.unwrap_or(DEFAULT_MANAGER))
                .query("dryRun", self.dry_run.then_some("All"));
            let mut outcome = cx
                .ask_for_object(
                    asked.into_iter().flatten().collect::<Vec<_>>().join(", "),
                    request,
                )
                .await?;
            effects::add_own(cx, &mut outcome).await?;
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }
}

pub(super) async fn apply(cx: &StepContext<'_>, On { objects, options }: &On<Apply>) -> StepResult {
    let Apply {
        manager,
        force,
        dry_run,
        subresource,
    } = options;
    let remark = force.then(|| "forced".to_owned());
    let write = Write {
        verb: "apply",
        manager: manager.as_deref(),
        subresource: subresource.as_deref(),
        dry_run: *dry_run,
        remark,
    };
    write
        .each(cx, objects, |path, _, object| {
            Request::apply(path, object).query("force", force.then_some("true"))
        })
        .await
}

pub(super) async fn create(
    cx: &StepContext<'_>,
    On { objects, options }: &On<Create>,
) -> StepResult {
    let write = Write {
        verb: "create",
        manager: options.manager.as_deref(),
        dry_run: options.dry_run,
        ..Write::default()
    };
    write
        .each(cx, objects, |_, resource, object| {
            Request::post(resource.collection(resource.namespace_of(object)), object)
        })
        .await
}

pub(super) async fn replace(
    cx: &StepContext<'_>,
    On { objects, options }: &On<Replace>,
) -> StepResult {
    let mut objects = objects.to_vec();
    // Custom resources refuse a replacement with no version; kubectl fills in the current one too.
    for object in objects
        .iter_mut()
        .filter(|object| object["metadata"].get("resourceVersion").is_none())
    {
        if let Some(current) = cx.direct().look(cx.locate(object).await?.1).await? {
            object["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
        }
    }
    let Replace {
        manager,
        dry_run,
        subresource,
    } = options;
    let write = Write {
        verb: "replace",
        manager: manager.as_deref(),
        subresource: subresource.as_deref(),
        dry_run: *dry_run,
        remark: None,
    };
    write
        .each(cx, &objects, |path, _, object| {
            Request::new(Method::PUT, path).json("application/json", object)
        })
        .await
}

pub(super) async fn patch(cx: &StepContext<'_>, On { objects, options }: &On<Patch>) -> StepResult {
    let Patch {
        merge,
        json,
        strategic,
        manager,
        dry_run,
        subresource,
    } = options;
    let (kind, body) = match (json, strategic) {
        (Some(operations), _) => ("json", json!(operations)),
        (_, Some(body)) => ("strategic-merge", body.clone()),
        _ => ("merge", json!(merge)),
    };
    let verb = format!("{kind}-patch");
    let write = Write {
        verb: &verb,
        manager: manager.as_deref(),
        subresource: subresource.as_deref(),
        dry_run: *dry_run,
        remark: None,
    };
    let content_type = format!("application/{verb}+json");
    let mut outcomes = write
        .each(cx, objects, |path, _, _| {
            Request::new(Method::PATCH, path).json(&content_type, &body)
        })
        .await?;
    // A patch that worked shows in the diff.
    for outcome in outcomes.iter_mut().filter(|outcome| !outcome.succeeded()) {
        outcome.show("patch", body.to_string());
    }
    Ok(outcomes)
}

pub(super) async fn delete(
    cx: &StepContext<'_>,
    On { objects, options }: &On<Delete>,
) -> StepResult {
    let policy = options.propagation.map(|policy| format!("{policy:?}"));
    let remark = policy
        .as_ref()
        .map(|policy| format!("propagation {policy}"));
    let write = Write {
        verb: "delete",
        manager: options.manager.as_deref(),
        dry_run: options.dry_run,
        remark,
        subresource: None,
    };
    write
        .each(cx, objects, |path, _, _| {
            Request::new(Method::DELETE, path).query("propagationPolicy", policy.as_deref())
        })
        .await
}
