//! `helmRelease`.

use std::io::Read;

use base64::prelude::*;
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};
use serde_json::{Value, json};

use super::{StepContext, StepError, StepResult, effects};
use crate::{
    api::Request,
    model::{Json, escape},
    scenario::verbs::HelmRelease,
};

/// Helm gzips a release's JSON and encodes it in base64, and the Secret encodes that again.
fn decode(data: &str) -> Option<Value> {
    let zipped = BASE64_STANDARD
        .decode(BASE64_STANDARD.decode(data).ok()?)
        .ok()?;
    serde_json::from_reader(GzDecoder::new(zipped.as_slice()))
        .ok()
        .filter(Value::is_object)
}

fn encode(release: &Value) -> std::io::Result<String> {
    let mut zipped = Vec::new();
    GzEncoder::new(release.to_string().as_bytes(), Compression::fast()).read_to_end(&mut zipped)?;
    Ok(BASE64_STANDARD.encode(BASE64_STANDARD.encode(zipped)))
}

pub(super) async fn edit(
    cx: &StepContext<'_>,
    HelmRelease {
        name,
        namespace,
        replace,
        with,
    }: &HelmRelease,
) -> StepResult {
    let secrets = format!(
        "/api/v1/namespaces/{}/secrets",
        escape(namespace.as_deref().unwrap_or("default"))
    );
    let selector = format!("owner=helm,status=deployed,name={name}");
    let found = cx
        .direct()
        .demand(Request::get(&secrets).query("labelSelector", selector.as_str()))
        .await?;
    let secret = &found["items"][0];
    let missing = || StepError::Failed(format!("the release `{name}` has no deployed revision"));
    let mut release = decode(secret["data"]["release"].text()).ok_or_else(missing)?;
    let manifest = release["manifest"].text();
    if !replace.0.is_match(manifest) {
        return Err(StepError::Failed(format!(
            "nothing in the manifest of `{name}` matches `{}`",
            replace.0
        )));
    }
    release["manifest"] = replace.0.replace_all(manifest, with).into();

    let path = format!("{secrets}/{}", escape(secret["metadata"]["name"].text()));
    let request = Request::merge_patch(path, &json!({"data": {"release": encode(&release)?}}));
    let asked = format!(
        "replace `{}` with `{with}` in the stored manifest of {name}",
        replace.0
    );
    let mut outcome = cx
        .ask_for_object(asked, request.query("fieldManager", "skewer"))
        .await?;
    effects::add_own(cx, &mut outcome).await?;
    Ok(vec![outcome])
}
