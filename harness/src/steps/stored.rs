//! `stored`.

use serde_json::{Value, json};

use super::{Client, StepError, StepResult, client::out_of_reach, subject::title};
use crate::{
    model::{Json, Resource, protobuf},
    record::{Detail, Encoded, Outcome},
    scenario::verbs::{On, Stored},
    schedule::Subject,
};

pub(super) async fn stored(client: &Client<'_>, step: &On<Stored>) -> StepResult {
    let mut outcomes = Vec::new();
    for object in step.objects.iter() {
        outcomes.push(read(client, object).await?);
    }
    Ok(outcomes)
}

async fn read(client: &Client<'_>, object: &Value) -> Result<Outcome, StepError> {
    let (resource, path) = client.locate(object).await?;
    let mut outcome = Outcome::new(format!("read {} from etcd", title(object, &resource, None)));
    let _turn = client.turn_to_read(Subject::at(&path)).await;
    let health = &client.testbed.cluster.health;
    if health.is_etcd_paused() {
        return Ok(out_of_reach(&outcome.asked));
    }
    for key in keys(&resource, object) {
        let Some(bytes) = client.testbed.cluster.etcd.get(&key).await? else {
            continue;
        };
        if let Some(key_name) = encryption_key(&bytes) {
            outcome.object = Some(json!({"encryptedWith": key_name}));
            let encoding = Encoded::Encrypted;
            return Ok(outcome.with(Detail::Stored { key, encoding }));
        }
        let (stored, encoding) = if let Ok(json) = serde_json::from_slice::<Value>(&bytes) {
            (json, Encoded::Json)
        } else if let Some(stub) = protobuf::stub(&bytes) {
            // Only the server knows the types, so it does the decoding.
            if let Some(outage) = client.outage(&outcome.asked) {
                return Ok(outage);
            }
            let mut decoded = client.direct().look(&path).await?.unwrap_or(stub.clone());
            decoded["apiVersion"] = stub.api_version().into();
            (decoded, Encoded::Protobuf)
        } else {
            return Err(StepError::DecodeStored { key });
        };
        if stored.kind() == object.kind() {
            client.set_object(&mut outcome, Some(stored));
            return Ok(outcome.with(Detail::Stored { key, encoding }));
        }
    }
    outcome.fail("etcd has no such object");
    Ok(outcome)
}

/// The provider and the key's name, from a value that begins as `k8s:enc:aesgcm:v1:old:` does.
fn encryption_key(stored: &[u8]) -> Option<String> {
    let mut parts = stored
        .strip_prefix(b"k8s:enc:")?
        .split(|byte| *byte == b':');
    let [provider, name] = [parts.next()?, parts.nth(1)?].map(String::from_utf8_lossy);
    Some(format!("{provider}:{name}"))
}

/// The keys that an object may be under: custom resources have their group in the key, most
/// built-in ones do not, and a few keep a name from long ago.
fn keys(resource: &Resource, object: &Value) -> [String; 2] {
    let Resource { group, plural, .. } = resource;
    let built_in = match (group.as_str(), plural.as_str()) {
        ("", "services") => "services/specs",
        ("", "endpoints") => "services/endpoints",
        ("", "nodes") => "minions",
        ("", "replicationcontrollers") => "controllers",
        ("networking.k8s.io", "ingresses") => "ingress",
        (_, plural) => plural,
    };
    let name = match resource.namespace_of(object) {
        Some(namespace) => format!("{namespace}/{}", object.name()),
        None => object.name().to_owned(),
    };
    [
        format!("/registry/{group}/{plural}/{name}"),
        format!("/registry/{built_in}/{name}"),
    ]
}
