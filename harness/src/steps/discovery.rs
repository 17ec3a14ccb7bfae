//! `discovery`.

use serde_json::{Value, json};

use super::{StepContext, StepResult};
use crate::{
    api::Request,
    model::{AGGREGATED_DISCOVERY, Json, escape, group_version_path},
    scenario::verbs::Discovery,
    transcript::{Entry, Outcome},
};

fn names(entries: &Value, key: &str) -> Vec<String> {
    let names = entries
        .items()
        .iter()
        .map(|entry| entry[key].text().to_owned());
    let mut names: Vec<_> = names.filter(|name| !name.contains('/')).collect();
    names.sort();
    names
}

pub(super) async fn discovery(cx: &StepContext<'_>, Discovery { group }: &Discovery) -> StepResult {
    let mut outcome = match group {
        Some(group) => of_group(cx, group).await?,
        None => {
            let mut outcome = cx
                .ask_for_object("discovery", Request::get("/apis"))
                .await?;
            outcome.object = outcome
                .object
                .map(|list| json!({"groups": names(&list["groups"], "name")}));
            outcome
        }
    };
    outcome.details.extend(
        outcome
            .object
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    Ok(vec![outcome])
}

async fn of_group(cx: &StepContext<'_>, group: &str) -> Result<Outcome, super::StepError> {
    let (root, path) = if group.is_empty() {
        ("/api", "/api".to_owned())
    } else {
        ("/apis", format!("/apis/{}", escape(group)))
    };
    let asked = format!(
        "discovery of {}",
        if group.is_empty() {
            "the core group"
        } else {
            group
        }
    );
    let mut outcome = cx.ask_for_object(asked, Request::get(path)).await?;
    let Some(document) = outcome.object.take() else {
        return Ok(outcome);
    };
    let versions: Vec<&str> = document["versions"]
        .items()
        .iter()
        .map(|entry| entry.as_str().unwrap_or(entry["version"].text()))
        .collect();

    let mut legacy = Entry::new();
    for version in &versions {
        let answer = cx
            .ask_for_object("", Request::get(group_version_path(group, version)))
            .await?;
        let refusal = || {
            answer
                .code
                .map_or("no answer".to_owned(), |code| code.to_string())
                .into()
        };
        legacy.insert(
            (*version).to_owned(),
            answer
                .object
                .as_ref()
                .map_or_else(refusal, |list| names(&list["resources"], "name").into()),
        );
    }

    let all = cx
        .ask_for_object(
            "",
            Request::get(root).header("accept", AGGREGATED_DISCOVERY),
        )
        .await?
        .object
        .unwrap_or_default();
    let entries = all["items"]
        .items()
        .iter()
        .filter(|entry| entry["metadata"]["name"].text() == group);
    let describe = |entry: &Value| {
        (
            entry["version"].text().to_owned(),
            json!({"freshness": entry["freshness"], "resources": names(&entry["resources"], "resource")}),
        )
    };
    let aggregated = match all["kind"].text() {
        "APIGroupDiscoveryList" => entries
            .flat_map(|entry| entry["versions"].items())
            .map(describe)
            .collect(),
        _ => json!("not served"),
    };
    let preferred = document["preferredVersion"]["version"]
        .as_str()
        .or(versions.first().copied());
    outcome.object = Some(
        json!({"versions": versions, "preferred": preferred, "legacy": legacy, "aggregated": aggregated}),
    );
    Ok(outcome)
}
