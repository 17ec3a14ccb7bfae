//! Naming and addressing the object that a step is about.

use serde_json::Value;

use crate::model::{Json, Resource, escape};

/// An object as a transcript names it: `Server default/web (policy.linkerd.io/v1beta1)`.
pub(super) fn title(object: &Value, resource: &Resource, subresource: Option<&str>) -> String {
    let metadata = &object["metadata"];
    let mut name = match metadata["name"].as_str() {
        Some(name) => name.to_owned(),
        None => format!("{}*", metadata["generateName"].text()),
    };
    if let Some(namespace) = resource.namespace_of(object) {
        name = format!("{namespace}/{name}");
    }
    let whole = format!("{} {name} ({})", object.kind(), object.api_version());
    match subresource {
        Some(part) => format!("the {part} of {whole}"),
        None => whole,
    }
}

pub(super) fn with_subresource(path: &str, subresource: Option<&str>) -> String {
    match subresource {
        Some(name) => format!("{path}/{}", escape(name)),
        None => path.to_owned(),
    }
}
