//! Edits to a stored object.

use serde_json::{Value, json};

use super::{Ask, Target};
use crate::{
    check::{
        compare::ENVELOPE,
        generate::{flaws, plain},
        schema::{is_container, list_keys, map_values, properties, schema_at},
    },
    model::{FieldPath, JsonMap, Segment},
};

/// How many fields are tried before the object is left unedited.
const MAX_FIELDS: usize = 12;

/// An edit to the nearest other field, which leaves what is wrong at `place` as it is.
pub(super) fn beside(target: &Target, object: &Value, place: &FieldPath) -> Option<Ask> {
    let known = flaws(&target.new, object, None);
    let edited = neighbours(target, object, place)
        .into_iter()
        .take(MAX_FIELDS)
        .find_map(|path| {
            let schema = schema_at(&target.old, &path);
            let mut values = (0..2).map(|variant| plain(schema, variant));
            let value = values.find(|it| path.get(object).or(schema.get("default")) != Some(it))?;
            let mut edited = object.clone();
            *path.make(&mut edited)? = value;
            let is_harmless = flaws(&target.old, &edited, Some(object)).is_empty()
                && flaws(&target.new, &edited, Some(object)) == known;
            is_harmless.then_some(edited)
        })?;
    between(object, &edited)
}

/// The fields in and around `place`, nearest first.
fn neighbours(target: &Target, object: &Value, place: &FieldPath) -> Vec<FieldPath> {
    let mut around = match place.get(object) {
        _ if place.segments().is_empty() => place.field("spec"),
        Some(Value::Array(_)) => place.join(Segment::Index(0)),
        _ => place.clone(),
    };
    let mut found = Vec::new();
    while let Some((outer, _)) = around.split_last() {
        if let Some(Value::Object(present)) = around.get(object) {
            let schema = schema_at(&target.old, &around);
            // An item with other keys is a new item, and not an edited one.
            let keys = list_keys(schema_at(&target.old, &outer));
            let mut fields: Vec<(&String, &Value)> = match map_values(schema) {
                Some(values) => present.keys().map(|key| (key, values)).collect(),
                None => properties(schema).collect(),
            };
            fields.retain(|(name, _)| !keys.contains(&name.as_str()));
            fields.sort_by_key(|(name, it)| (is_container(it), !present.contains_key(*name)));
            let paths = fields.into_iter().map(|(name, _)| around.field(name));
            found.extend(paths.filter(|it| it != place && !place.is_inside(it)));
        }
        around = outer;
    }
    found
}

/// One write cannot change both the status and the rest, so the status comes second.
pub(super) fn between(before: &Value, after: &Value) -> Option<Ask> {
    let Value::Object(mut patch) = merge_patch(before, after) else {
        return None;
    };
    patch.retain(|key, _| !ENVELOPE.contains(&key.as_str()));
    let status = patch.shift_remove("status");
    if patch.is_empty() {
        return status.map(|status| Ask::EditStatus(json!({"status": status})));
    }
    Some(Ask::Edit(patch.into()))
}

fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (before, after) else {
        return after.clone();
    };
    let gone = before.keys().filter(|key| !after.contains_key(*key));
    let mut patch: JsonMap = gone.map(|key| (key.clone(), Value::Null)).collect();
    for (key, value) in after {
        let old = before.get(key);
        if old != Some(value) {
            patch.insert(key.clone(), merge_patch(old.unwrap_or(&Value::Null), value));
        }
    }
    patch.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_field_is_edited_that_both_releases_let_change() {
        let text = json!({"type": "string"});
        let inner = json!({"type": "object", "properties": {"a": text, "b": text, "c": text}});
        let spec = json!({"type": "object", "properties": {"far": text, "inner": inner}});
        let old = json!({"type": "object", "properties": {"spec": spec}});
        let mut new = old.clone();
        let inner = &mut new["properties"]["spec"]["properties"]["inner"];
        inner["required"] = json!(["a"]);
        inner["properties"]["b"]["x-kubernetes-validations"] = json!([{"rule": "self == oldSelf"}]);

        let object = json!({"spec": {"far": "one", "inner": {"b": "one"}}});
        let ask = beside(
            &Target { old, new },
            &object,
            &".spec.inner.a".parse().unwrap(),
        );
        assert_eq!(
            ask,
            Some(Ask::Edit(json!({"spec": {"inner": {"c": "one"}}})))
        );
    }

    #[test]
    fn a_patch_unsets_fields_and_replaces_lists() {
        let before = json!({"status": {"gone": 1, "same": 1, "list": [1, 2]}});
        let after = json!({"status": {"same": 1, "list": [1]}});
        let patch = json!({"status": {"gone": null, "list": [1]}});
        assert_eq!(between(&before, &after), Some(Ask::EditStatus(patch)));
        assert_eq!(between(&before, &before), None);
    }
}
