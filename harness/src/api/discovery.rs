//! Asks the server which resource serves a kind.

use serde_json::Value;

use super::{ApiError, Connection};
use crate::model::{CRDS, Json, Resource, escape, group_version_path, split_api_version};

/// The kind's resource, even if it is served only at other versions. `None` if the server does not
/// know the kind at all.
pub(crate) async fn find_resource(
    direct: &Connection,
    api_version: &str,
    kind: &str,
) -> Result<Option<Resource>, ApiError> {
    let (group, version) = split_api_version(api_version);
    let resource = |plural: &Value, namespaced: bool| {
        Some(Resource {
            group: group.to_owned(),
            version: version.to_owned(),
            plural: plural.text().to_owned(),
            namespaced,
        })
    };

    if let Some(entry) = discovered(direct, group, version, kind).await? {
        return Ok(resource(&entry["name"], entry["namespaced"] == true));
    }
    let crds = direct.look(CRDS).await?.unwrap_or_default();
    let mut specs = crds["items"].items().iter().map(|crd| &crd["spec"]);
    if let Some(spec) = specs.find(|spec| spec["group"] == group && spec["names"]["kind"] == kind) {
        let is_namespaced = spec["scope"] == "Namespaced";
        return Ok(resource(&spec["names"]["plural"], is_namespaced));
    }
    let group_document = direct.look(format!("/apis/{}", escape(group))).await?;
    let group_document = group_document.unwrap_or_default();
    for other in group_document["versions"].items() {
        if let Some(entry) = discovered(direct, group, other["version"].text(), kind).await? {
            return Ok(resource(&entry["name"], entry["namespaced"] == true));
        }
    }
    Ok(None)
}

/// The kind's entry in the discovery document of one version.
async fn discovered(
    direct: &Connection,
    group: &str,
    version: &str,
    kind: &str,
) -> Result<Option<Value>, ApiError> {
    let document = direct.look(group_version_path(group, version)).await?;
    let document = document.unwrap_or_default();
    let is_subresource = |entry: &Value| entry["name"].text().contains('/');
    let mut entries = document["resources"].items().iter();
    Ok(entries
        .find(|entry| entry.kind() == kind && !is_subresource(entry))
        .cloned())
}
