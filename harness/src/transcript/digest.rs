//! Digests stand for what a transcript leaves out, so that a change there still shows.

use ring::digest::SHA256;
use serde_json::Value;

use super::{Entry, Masks, entry::Show, object};
use crate::model::{
    FieldPath, Json,
    owners::{self, CONTROL_PLANE, Owner},
};

const KEY: &str = "digest";

pub(super) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&ring::digest::digest(&SHA256, bytes.as_ref()).as_ref()[..4])
}

/// Makes the entry's `digest`, its last key, cover `hidden` too, unless that is empty. It must be
/// masked already.
pub(super) fn cover<T: Into<Value>>(entry: &mut Entry, masks: &Masks, hidden: impl FnOnce() -> T) {
    if !masks.wants_digests() {
        return;
    }
    let hidden: Value = hidden().into();
    if !is_empty(&hidden) {
        let earlier = entry.shift_remove(KEY).unwrap_or_default();
        entry.show(KEY, digest(format!("{}{hidden}", earlier.text())));
    }
}

/// Like [`cover`], but under `record: full` it shows `hidden` at `key`.
pub(super) fn cover_or_show<T: Into<Value>>(
    entry: &mut Entry,
    key: &str,
    masks: &Masks,
    hidden: impl FnOnce() -> T,
) {
    if !masks.shows_all() {
        return cover(entry, masks, hidden);
    }
    let hidden = hidden().into();
    if !is_empty(&hidden) {
        entry.show(key, hidden);
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        other => other.is_null(),
    }
}

/// What a digest covers of an object that is not shown: all but the control plane's part in it.
/// `None` if that leaves nothing.
pub(super) fn substance(object: &Value, masks: &Masks) -> Option<Value> {
    let all = owners::of(object);
    let (theirs, ours): (Vec<_>, Vec<_>) = all.iter().partition(|it| Owner::is_control_plane(it));
    let is_housekeeping = matches!(object.kind(), "Event" | "Lease" | "Status")
        || (ours.is_empty() && !theirs.is_empty());
    if is_housekeeping || !object["metadata"].is_object() {
        return None;
    }
    let our_paths: Vec<&FieldPath> = ours.iter().flat_map(|owner| owner.leaves()).collect();
    let status = FieldPath::default().field("status");
    let mut rest = object.clone();
    if !all.is_empty() && !our_paths.iter().any(|path| path.is_inside(&status)) {
        status.remove(&mut rest);
    }
    for path in theirs.iter().flat_map(|owner| owner.leaves()) {
        if !our_paths.contains(&path) {
            path.remove(&mut rest);
        }
    }
    if let Some(metadata) = rest["metadata"].as_object_mut() {
        let is_emptied = |it: &Value| {
            it.as_object().is_some_and(Entry::is_empty) || it.as_array().is_some_and(Vec::is_empty)
        };
        metadata.retain(|key, value| key != "generation" && !is_emptied(value));
        if let Some(Value::Array(managers)) = metadata.get_mut("managedFields") {
            managers.retain(|entry| !CONTROL_PLANE.contains(&entry["manager"].text()));
        }
    }
    let mut described = object::describe(&rest, masks);
    described.show("name", masks.text(&object.namespaced_name()));
    Some(described.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment(replicas: u32, is_reconciled: bool) -> Value {
        let user = json!({"manager": "helm", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
        let mut object = json!({
            "metadata": {"name": "a", "generation": 1, "managedFields": [user]},
            "spec": {"replicas": replicas},
            "status": {},
        });
        if is_reconciled {
            let fields = json!({"f:metadata": {"f:annotations": {"f:revision": {}}}, "f:status": {"f:ready": {}}});
            let controller = json!({"manager": "kube-controller-manager", "fieldsV1": fields});
            object["metadata"]["managedFields"] = json!([user, controller]);
            object["metadata"]["annotations"] = json!({"revision": "1"});
            object["metadata"]["generation"] = 2.into();
            object["status"] = json!({"ready": 1});
        }
        object
    }

    #[test]
    fn a_digest_does_not_turn_on_how_far_the_controllers_have_got() {
        let of = |replicas, is_reconciled| {
            substance(&deployment(replicas, is_reconciled), &Masks::default())
        };
        assert_eq!(of(1, false), of(1, true));
        assert_ne!(of(1, true), of(2, true));
    }
}
