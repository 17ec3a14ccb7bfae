//! Reading untyped objects, where a missing field and an empty one mean the same.

use serde_json::{Map, Value};

/// Its keys keep the order in which they were inserted.
pub(crate) type JsonMap = Map<String, Value>;

pub(crate) trait Json {
    fn text(&self) -> &str;

    fn items(&self) -> &[Value];

    fn api_version(&self) -> &str;

    fn kind(&self) -> &str;

    fn name(&self) -> &str;

    fn namespace(&self) -> Option<&str>;

    /// `namespace/name`, or the name alone.
    fn namespaced_name(&self) -> String;

    fn uid(&self) -> &str;

    fn resource_version(&self) -> &str;

    fn is_being_deleted(&self) -> bool;

    /// Whether it is marked for deletion, and something keeps it for now.
    fn outlives_deletion(&self) -> bool;

    /// The items of a list, with the kind that those of a built-in kind's list leave out.
    fn typed_items(&self) -> Vec<Value>;

    /// The entry of `.status.conditions` with this type, or null.
    fn condition(&self, name: &str) -> &Value;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn api_version(&self) -> &str {
        self["apiVersion"].text()
    }

    fn kind(&self) -> &str {
        self["kind"].text()
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn namespace(&self) -> Option<&str> {
        self["metadata"]["namespace"].as_str()
    }

    fn namespaced_name(&self) -> String {
        match self.namespace() {
            Some(namespace) => format!("{namespace}/{}", self.name()),
            None => self.name().to_owned(),
        }
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn resource_version(&self) -> &str {
        self["metadata"]["resourceVersion"].text()
    }

    fn is_being_deleted(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    fn outlives_deletion(&self) -> bool {
        let metadata = &self["metadata"];
        let has_finalizers = !metadata["finalizers"].items().is_empty();
        let has_grace = metadata["deletionGracePeriodSeconds"].as_u64() > Some(0);
        self.is_being_deleted() && (has_finalizers || has_grace || self.kind() == "Namespace")
    }

    fn typed_items(&self) -> Vec<Value> {
        let mut items = self["items"].items().to_vec();
        if let Some(kind) = self.kind().strip_suffix("List") {
            for keys in items.iter_mut().filter_map(Value::as_object_mut) {
                keys.entry("kind").or_insert(kind.into());
            }
        }
        items
    }

    fn condition(&self, name: &str) -> &Value {
        let conditions = self["status"]["conditions"].items();
        conditions
            .iter()
            .find(|condition| condition["type"] == name)
            .unwrap_or(&Value::Null)
    }
}
