//! Fetches a document and reports on it.

use serde_json::{Value, json};

use super::{lint, protobuf};
use crate::{
    api::{Reply, Request},
    model::{Json, diff::leaves, escape},
    scenario::verbs::{Encoding, OpenApi, OpenApiVersion},
    steps::{StepContext, StepError, StepResult},
    transcript::{Entry, Outcome},
};

const MAX_PROBLEMS: usize = 20;

pub(in crate::steps) async fn openapi(cx: &StepContext<'_>, options: &OpenApi) -> StepResult {
    cx.before_openapi().await?;
    let mut outcomes = Vec::new();
    for path in paths(cx, options).await? {
        let (encoding, accept) = match (options.encoding, options.version) {
            (Encoding::Json, _) => ("JSON", "application/json"),
            (Encoding::Protobuf, OpenApiVersion::V2) => (
                "protobuf",
                "application/com.github.proto-openapi.spec.v2@v1.0+protobuf",
            ),
            (Encoding::Protobuf, OpenApiVersion::V3) => (
                "protobuf",
                "application/com.github.proto-openapi.spec.v3@v1.0+protobuf",
            ),
        };
        let (mut outcome, reply) = cx
            .ask(
                format!("read {path} as {encoding}"),
                Request::get(&path).header("accept", accept),
            )
            .await?;
        if let Some(reply) = reply.filter(Reply::is_success) {
            if path == "/openapi/v3" {
                show_index(&mut outcome, &reply)
            } else {
                show_document(&mut outcome, &reply, options)
            }
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// For v3 and a group without a version, the document of each of its versions.
async fn paths(cx: &StepContext<'_>, options: &OpenApi) -> Result<Vec<String>, StepError> {
    let group = match (options.version, options.group.as_deref()) {
        (OpenApiVersion::V2, _) => return Ok(vec!["/openapi/v2".to_owned()]),
        (OpenApiVersion::V3, None) => return Ok(vec!["/openapi/v3".to_owned()]),
        (OpenApiVersion::V3, Some("" | "v1")) => return Ok(vec!["/openapi/v3/api/v1".to_owned()]),
        (OpenApiVersion::V3, Some(group)) => {
            group.split('/').map(escape).collect::<Vec<_>>().join("/")
        }
    };
    let discovered = cx
        .direct()
        .look(format!("/apis/{group}"))
        .await?
        .unwrap_or_default();
    let mut names: Vec<&str> = discovered["versions"]
        .items()
        .iter()
        .map(|entry| entry["groupVersion"].text())
        .collect();
    if names.is_empty() {
        names.push(&group);
    }
    Ok(names
        .iter()
        .map(|name| format!("/openapi/v3/apis/{name}"))
        .collect())
}

fn show_index(outcome: &mut Outcome, reply: &Reply) {
    let index = reply.json().unwrap_or_default();
    let mut paths: Vec<&String> = index["paths"]
        .as_object()
        .into_iter()
        .flat_map(|paths| paths.keys())
        .collect();
    paths.retain(|path| path.starts_with("api/") || path.matches('/').count() == 2);
    paths.sort();
    outcome.show("paths", json!(paths));
    outcome.object = Some(json!({"paths": paths}));
}

fn show_document(outcome: &mut Outcome, reply: &Reply, options: &OpenApi) {
    let decoded = match options.encoding {
        Encoding::Protobuf => {
            protobuf::definitions(&reply.body, options.version).map_err(|error| error.to_string())
        }
        Encoding::Json => lint::definitions(&reply.body, options.version),
    };
    let (definitions, mut problems) = match decoded {
        Ok(definitions) => {
            let problems = lint::problems(&definitions, options.version);
            (definitions, problems)
        }
        Err(error) => (
            Entry::new(),
            vec![format!("the document cannot be decoded: {error}")],
        ),
    };
    let mut object =
        json!({"usable": problems.is_empty(), "problems": problems, "definitions": {}});
    outcome.show("usable", problems.is_empty());
    if problems.len() > MAX_PROBLEMS {
        let more = problems.split_off(MAX_PROBLEMS).len();
        problems.push(format!("and {more} more"));
    }
    if !problems.is_empty() {
        outcome.body = Some(problems.join("\n"));
        outcome.show("problems", problems);
    }

    if let Some(group) = options
        .group
        .as_deref()
        .filter(|_| options.definitions.0.is_empty())
    {
        let names = lint::names_in_group(&definitions, group);
        object["names"] = json!(names);
        outcome.show("names", names);
    }
    let mut shown = Entry::new();
    for wanted in &options.definitions.0 {
        let mut matches = definitions
            .iter()
            .filter(|(name, _)| *name == wanted || name.ends_with(&format!(".{wanted}")))
            .peekable();
        if matches.peek().is_none() {
            shown.insert(wanted.clone(), "not published".into());
        }
        for (name, schema) in matches {
            object["definitions"][wanted] = schema.clone();
            let mut fields = leaves(schema);
            fields.retain(|path, value| !(path.ends_with(".description") && value.is_string()));
            shown.insert(name.clone(), Value::from(fields));
        }
    }
    if !shown.is_empty() {
        outcome.show("definitions", shown);
    }
    outcome.object = Some(object);
}
