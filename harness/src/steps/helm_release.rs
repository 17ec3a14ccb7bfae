//! `helmRelease`.

use serde_json::json;

use super::{Client, StepError, StepResult};
use crate::{
    api::Request,
    model::{Json, escape, helm},
    record::Detail,
    scenario::verbs::{DEFAULT_MANAGER, HelmRelease},
};

pub(super) async fn edit(client: &Client<'_>, edit: &HelmRelease) -> StepResult {
    let HelmRelease { name, with, .. } = edit;
    let pattern = &edit.replace.0;
    let namespace = edit.namespace.as_deref().unwrap_or("default");
    let secrets = format!("/api/v1/namespaces/{}/secrets", escape(namespace));
    let selector = format!("owner=helm,status=deployed,name={name}");
    let search = Request::get(&secrets).query("labelSelector", selector.as_str());
    let asked = format!("replace `{pattern}` with `{with}` in the stored manifest of {name}");
    if let Some(outage) = client.outage(&asked) {
        return Ok(vec![outage]);
    }
    let found = client.look(&search.path).await?.unwrap_or_default();
    let secret = &found["items"][0];
    let Some(mut release) = helm::release_in(secret) else {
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
    let patch = json!({"data": {"release": helm::encode(&release)?}});
    let request = Request::merge_patch(path, &patch).query("fieldManager", DEFAULT_MANAGER);
    let outcome = client.ask_for_object(asked, request).await?;
    client.after_writes(&outcome).await?;
    Ok(vec![outcome.with(Detail::Write { patch: None })])
}
