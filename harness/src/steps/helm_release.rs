//! `helmRelease`.

use std::io::Read;

use base64::prelude::*;
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};
use serde_json::{Value, json};

use super::{Client, StepError, StepResult};
use crate::{
    api::Request,
    model::{Json, escape},
    record::Detail,
    scenario::verbs::{DEFAULT_MANAGER, HelmRelease},
};

/// Helm gzips a release's JSON and encodes it in base64, and the Secret encodes that again.
fn decode(data: &str) -> Option<Value> {
    let once = BASE64_STANDARD.decode(data).ok()?;
    let zipped = BASE64_STANDARD.decode(once).ok()?;
    let release: Value = serde_json::from_reader(GzDecoder::new(zipped.as_slice())).ok()?;
    release.is_object().then_some(release)
}

fn encode(release: &Value) -> std::io::Result<String> {
    let mut zipped = Vec::new();
    GzEncoder::new(release.to_string().as_bytes(), Compression::fast()).read_to_end(&mut zipped)?;
    Ok(BASE64_STANDARD.encode(BASE64_STANDARD.encode(zipped)))
}

pub(super) async fn edit(client: &Client<'_>, edit: &HelmRelease) -> StepResult {
    let HelmRelease { name, with, .. } = edit;
    let pattern = &edit.replace.0;
    let namespace = edit.namespace.as_deref().unwrap_or("default");
    let secrets = format!("/api/v1/namespaces/{}/secrets", escape(namespace));
    let selector = format!("owner=helm,status=deployed,name={name}");
    let search = Request::get(&secrets).query("labelSelector", selector.as_str());
    let found = client.direct().demand(search).await?;
    let secret = &found["items"][0];
    let Some(mut release) = decode(secret["data"]["release"].text()) else {
        return Err(StepError::NoDeployedRevision(name.clone()));
    };
    let manifest = release["manifest"].text();
    if !pattern.is_match(manifest) {
        return Err(StepError::NoMatchInRelease {
            release: name.clone(),
            pattern: pattern.to_string(),
        });
    }
    release["manifest"] = pattern.replace_all(manifest, with).into();

    let path = format!("{secrets}/{}", escape(secret.name()));
    let patch = json!({"data": {"release": encode(&release)?}});
    let request = Request::merge_patch(path, &patch).query("fieldManager", DEFAULT_MANAGER);
    let asked = format!("replace `{pattern}` with `{with}` in the stored manifest of {name}");
    let outcome = client.ask_for_object(asked, request).await?;
    client.after_writes(&outcome).await?;
    Ok(vec![outcome.with(Detail::Write { patch: None })])
}
