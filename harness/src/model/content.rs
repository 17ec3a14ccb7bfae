//! What an object says, apart from what the server keeps in it for itself.

use serde_json::{Value, json};

use super::{JsonMap, diff::leaves};

const BOOKKEEPING: [&str; 8] = [
    "name",
    "generateName",
    "namespace",
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "managedFields",
    "selfLink",
];

/// The object without its type, and without the metadata that only identifies and tracks it.
pub(crate) fn without_bookkeeping(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(keys) = object.as_object_mut() {
        keys.retain(|key, _| key != "apiVersion" && key != "kind");
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
    }
    object
}

/// The [`leaves`] without the empty ones that the server's encoding adds.
pub(crate) fn fields(object: &Value) -> JsonMap {
    let mut fields = leaves(object);
    fields.retain(|path, value| match path.as_str() {
        "." | ".metadata" | ".status" => *value != json!({}),
        // Go writes this for every template until 1.34.
        _ => !(path.ends_with(".metadata.creationTimestamp") && value.is_null()),
    });
    fields
}
