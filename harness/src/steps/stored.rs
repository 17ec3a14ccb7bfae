//! `stored`.

use serde_json::Value;

use super::{StepContext, StepError, StepResult, context::title};
use crate::{
    model::{Json, Resource, protobuf},
    scenario::verbs::{On, Stored},
    transcript::{Outcome, describe_object},
};

/// The keys that an object may be under: custom resources have their group in the key, most
/// built-in ones do not, and a few keep a name from long ago.
fn keys(resource: &Resource, object: &Value) -> [String; 2] {
    let built_in = match (resource.group.as_str(), resource.plural.as_str()) {
        ("", "services") => "services/specs",
        ("", "endpoints") => "services/endpoints",
        ("", "nodes") => "minions",
        ("", "replicationcontrollers") => "controllers",
        ("networking.k8s.io", "ingresses") => "ingress",
        (_, plural) => plural,
    };
    let namespace = resource
        .namespace_of(object)
        .map(|name| format!("{name}/"))
        .unwrap_or_default();
    let name = object["metadata"]["name"].text();
    [
        format!("{}/{}", resource.group, resource.plural),
        built_in.to_owned(),
    ]
    .map(|prefix| format!("/registry/{prefix}/{namespace}{name}"))
}

pub(super) async fn stored(cx: &StepContext<'_>, On { objects, .. }: &On<Stored>) -> StepResult {
    let mut outcomes = Vec::new();
    for object in objects.iter() {
        outcomes.push(read(cx, object).await?);
    }
    Ok(outcomes)
}

async fn read(cx: &StepContext<'_>, object: &Value) -> Result<Outcome, StepError> {
    let (resource, path) = cx.locate(object).await?;
    let mut outcome = Outcome::new(format!("read {} from etcd", title(object, &resource, None)));
    for key in keys(&resource, object) {
        let Some(bytes) = cx.stage.cluster.etcd.get(&key).await? else {
            continue;
        };
        let (stored, encoding) = match (
            serde_json::from_slice::<Value>(&bytes),
            protobuf::stub(&bytes),
        ) {
            (Ok(json), _) => (json, "JSON"),
            (_, Some(stub)) => {
                let mut decoded = cx
                    .direct()
                    .look(&path)
                    .await?
                    .unwrap_or_else(|| stub.clone());
                decoded["apiVersion"] = stub["apiVersion"].clone();
                (decoded, "protobuf, shown as the API server decodes it")
            }
            _ => {
                return Err(StepError::Failed(format!(
                    "{key} is neither JSON nor protobuf; is it encrypted?"
                )));
            }
        };
        if stored["kind"] != object["kind"] {
            continue;
        }
        outcome.show("key", key);
        outcome.show("apiVersion", stored["apiVersion"].clone());
        outcome.show("encoding", encoding);
        outcome
            .details
            .extend(describe_object(&stored, &cx.session.masks()));
        outcome.object = Some(stored);
        return Ok(outcome);
    }
    Ok(Outcome {
        failed: true,
        message: Some("etcd has no such object".to_owned()),
        ..outcome
    })
}
