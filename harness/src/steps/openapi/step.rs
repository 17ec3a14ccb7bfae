//! Fetches a document and reports on it.

use serde_json::{Value, json};

use super::{lint, protobuf};
use crate::{
    api::{Reply, Request},
    model::{Json, JsonMap, escape},
    record::{Definitions, Detail, Document, Outcome},
    scenario::verbs::{Encoding, OpenApi, OpenApiVersion},
    steps::{Client, StepError, StepResult},
};

const INDEX: &str = "/openapi/v3";

pub(in crate::steps) async fn openapi(client: &Client<'_>, step: &OpenApi) -> StepResult {
    client.before_openapi().await?;
    let (encoding, accept) = match step.encoding {
        Encoding::Json => ("JSON", "application/json".to_owned()),
        Encoding::Protobuf => (
            "protobuf",
            format!(
                "application/com.github.proto-openapi.spec.{}@v1.0+protobuf",
                step.version
            ),
        ),
    };
    let mut outcomes = Vec::new();
    for path in paths(client, step).await? {
        let asked = format!("read {path} as {encoding}");
        let request = Request::get(&path).header("accept", &accept);
        let (mut outcome, reply) = client.ask(asked, request).await?;
        match reply {
            Some(reply) if path == INDEX => add_index(&mut outcome, &reply),
            Some(reply) => add_document(&mut outcome, examine(&reply, step)),
            None => {}
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// For v3 and a group without a version, the document of each of its versions.
async fn paths(client: &Client<'_>, step: &OpenApi) -> Result<Vec<String>, StepError> {
    let group = match (step.version, step.group.as_deref()) {
        (OpenApiVersion::V2, _) => return Ok(vec!["/openapi/v2".to_owned()]),
        (OpenApiVersion::V3, None) => return Ok(vec![INDEX.to_owned()]),
        (OpenApiVersion::V3, Some("" | "v1")) => return Ok(vec![format!("{INDEX}/api/v1")]),
        (OpenApiVersion::V3, Some(group)) => {
            group.split('/').map(escape).collect::<Vec<_>>().join("/")
        }
    };
    let discovered = client.look(&format!("/apis/{group}")).await?;
    let discovered = discovered.unwrap_or_default();
    let versions = discovered["versions"].items().iter();
    let mut names: Vec<&str> = versions.map(|entry| entry["groupVersion"].text()).collect();
    if names.is_empty() {
        names.push(&group);
    }
    Ok(names
        .iter()
        .map(|name| format!("{INDEX}/apis/{name}"))
        .collect())
}

fn add_index(outcome: &mut Outcome, reply: &Reply) {
    let index = reply.json().unwrap_or_default();
    let all = index["paths"]
        .as_object()
        .into_iter()
        .flat_map(JsonMap::keys);
    let is_of_a_version =
        |path: &&String| path.starts_with("api/") || path.matches('/').count() == 2;
    let mut paths: Vec<&String> = all.filter(is_of_a_version).collect();
    paths.sort();
    outcome.object = Some(json!({"paths": paths}));
    outcome.detail = Detail::Index;
}

fn examine(reply: &Reply, step: &OpenApi) -> Document {
    let decoded = match step.encoding {
        Encoding::Json => lint::definitions(&reply.body, step.version),
        Encoding::Protobuf => {
            protobuf::definitions(&reply.body, step.version).map_err(|error| error.to_string())
        }
    };
    let problems = match &decoded {
        Ok(definitions) => lint::problems(definitions, step.version),
        Err(error) => vec![format!("the document cannot be decoded: {error}")],
    };
    let all = decoded.unwrap_or_default();
    let asked_for = &step.definitions.0;
    let names = match &step.group {
        Some(group) if asked_for.is_empty() => Some(lint::names_in_group(&all, group)),
        _ => None,
    };
    Document {
        problems,
        names,
        definitions: asked_for.iter().map(|name| find(&all, name)).collect(),
    }
}

fn find(all: &JsonMap, asked_for: &str) -> Definitions {
    let ending = format!(".{asked_for}");
    let mut found = JsonMap::new();
    for (name, schema) in all {
        if name == asked_for || name.ends_with(&ending) {
            found.insert(name.clone(), schema.clone());
        }
    }
    Definitions {
        asked_for: asked_for.to_owned(),
        found,
    }
}

fn add_document(outcome: &mut Outcome, document: Document) {
    let is_usable = document.problems.is_empty();
    let mut schemas = JsonMap::new();
    for Definitions { asked_for, found } in &document.definitions {
        if let Some(schema) = found.values().next_back() {
            schemas.insert(asked_for.clone(), schema.clone());
        }
    }
    let mut object: Value =
        json!({"usable": is_usable, "problems": document.problems, "definitions": schemas});
    if let Some(names) = &document.names {
        object["names"] = json!(names);
    }
    if !is_usable {
        outcome.text = Some(document.listed_problems().join("\n"));
    }
    outcome.object = Some(object);
    outcome.detail = Detail::OpenApi(document);
}
