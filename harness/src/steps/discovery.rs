//! `discovery`.

use serde_json::{Value, json};

use super::{Client, StepError, StepResult};
use crate::{
    api::Request,
    model::{AGGREGATED_DISCOVERY, Json, JsonMap, escape, group_version_path},
    record::{Detail, Outcome},
    scenario::verbs::Discovery,
};

pub(super) async fn discovery(client: &Client<'_>, step: &Discovery) -> StepResult {
    let outcome = match &step.group {
        Some(group) => of_group(client, group).await?,
        None => of_all_groups(client).await?,
    };
    Ok(vec![outcome.with(Detail::Index)])
}

async fn of_all_groups(client: &Client<'_>) -> Result<Outcome, StepError> {
    let mut outcome = client
        .ask_for_object("discovery", Request::get("/apis"))
        .await?;
    if let Some(list) = &mut outcome.object {
        *list = json!({"groups": names(&list["groups"], "name")});
    }
    Ok(outcome)
}

async fn of_group(client: &Client<'_>, group: &str) -> Result<Outcome, StepError> {
    let (name, path) = match group {
        "" => ("the core group", "/api".to_owned()),
        _ => (group, format!("/apis/{}", escape(group))),
    };
    let mut outcome = client
        .ask_for_object(format!("discovery of {name}"), Request::get(path))
        .await?;
    let Some(document) = outcome.object.take() else {
        return Ok(outcome);
    };
    // The core group lists its versions as plain text.
    let versions = document["versions"].items().iter();
    let versions: Vec<&str> = versions
        .map(|entry| entry.as_str().unwrap_or(entry["version"].text()))
        .collect();
    let preferred = document["preferredVersion"]["version"].as_str();

    let mut legacy = JsonMap::new();
    for version in &versions {
        let resources = legacy_resources(client, group, version).await?;
        legacy.insert((*version).to_owned(), resources);
    }
    let aggregated = aggregated_versions(client, group).await?;
    outcome.object = Some(json!({
        "versions": versions,
        "preferred": preferred.or(versions.first().copied()),
        "legacy": legacy,
        "aggregated": aggregated,
    }));
    Ok(outcome)
}

/// The resources of one version, or else what the server answered.
async fn legacy_resources(
    client: &Client<'_>,
    group: &str,
    version: &str,
) -> Result<Value, StepError> {
    let request = Request::get(group_version_path(group, version));
    let answer = client.ask_for_object("", request).await?;
    Ok(match (&answer.object, answer.code) {
        (Some(list), _) => names(&list["resources"], "name").into(),
        (None, Some(code)) => code.to_string().into(),
        (None, None) => "no answer".into(),
    })
}

async fn aggregated_versions(client: &Client<'_>, group: &str) -> Result<Value, StepError> {
    let root = if group.is_empty() { "/api" } else { "/apis" };
    let request = Request::get(root).header("accept", AGGREGATED_DISCOVERY);
    let answer = client.ask_for_object("", request).await?;
    let list = answer.object.unwrap_or_default();
    if list.kind() != "APIGroupDiscoveryList" {
        return Ok("not served".into());
    }
    let entries = list["items"].items().iter().filter(|it| it.name() == group);
    let mut versions = JsonMap::new();
    for version in entries.flat_map(|entry| entry["versions"].items()) {
        let resources = names(&version["resources"], "resource");
        let summary = json!({"freshness": version["freshness"], "resources": resources});
        versions.insert(version["version"].text().to_owned(), summary);
    }
    Ok(versions.into())
}

/// Sorted, and without subresources.
fn names(entries: &Value, key: &str) -> Vec<String> {
    let names = entries.items().iter().map(|it| it[key].text().to_owned());
    let mut names: Vec<_> = names.filter(|name| !name.contains('/')).collect();
    names.sort();
    names
}
