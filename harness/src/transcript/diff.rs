//! Objects as lists of paths and values, and the difference between two.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Entry;
use crate::field_path::{FieldPath, Segment};

/// Fields that tell a list's items apart, so that an insertion does not shift every path after it.
const ITEM_KEYS: [&str; 2] = ["name", "type"];

/// Every scalar, empty collection and list of scalars in `value`, by path.
pub(crate) fn leaves(value: &Value) -> Entry {
    let mut leaves = Entry::new();
    collect(value, &FieldPath::default(), None, &mut leaves);
    leaves
}

fn collect(value: &Value, path: &FieldPath, in_path: Option<&str>, leaves: &mut Entry) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (key, value) in map
                .iter()
                .filter(|(key, _)| map.len() == 1 || Some(key.as_str()) != in_path)
            {
                collect(value, &path.field(key), None, leaves);
            }
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            let key = ITEM_KEYS.into_iter().find(|key| {
                let distinct: HashSet<_> =
                    items.iter().filter_map(|item| item[key].as_str()).collect();
                distinct.len() == items.len()
            });
            for (index, item) in items.iter().enumerate() {
                let segment = key.map_or(Segment::Index(index), |key| {
                    Segment::Keys(vec![(key.to_owned(), item[key].clone())])
                });
                collect(item, &path.join(segment), key, leaves);
            }
        }
        _ => drop(leaves.insert(path.to_string(), value.clone())),
    }
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Diff {
    pub added: Entry,
    pub changed: Entry,
    pub removed: Entry,
}

impl Diff {
    pub fn between(before: &Entry, after: &Entry) -> Self {
        let only_in = |one: &Entry, other: &Entry| -> Entry {
            one.iter()
                .filter(|(path, _)| !other.contains_key(*path))
                .map(|(path, value)| (path.clone(), value.clone()))
                .collect()
        };
        let change = |(path, new): (&String, &Value)| {
            let old = before.get(path).filter(|old| *old != new)?;
            Some((
                path.clone(),
                format!("{} → {}", inline(old), inline(new)).into(),
            ))
        };
        let mut removed = only_in(before, after);
        removed.retain(|path, old| !was_filled(path, old, after));
        Self {
            added: only_in(after, before),
            changed: after.iter().filter_map(change).collect(),
            removed,
        }
    }
}

/// An empty collection that gains contents is no longer a leaf, but it is still there.
fn was_filled(path: &str, old: &Value, after: &Entry) -> bool {
    let is_empty = *old == json!({}) || *old == json!([]);
    is_empty
        && after
            .keys()
            .filter_map(|other| other.strip_prefix(path))
            .any(|rest| rest.starts_with(['.', '[']))
}

/// The list whose items changed places, if any did. Paths by key do not show that.
pub(super) fn reordered(before: &Entry, after: &Entry) -> Option<String> {
    let shared = |one: &Entry, other: &Entry| -> Vec<String> {
        one.keys()
            .filter(|path| other.contains_key(*path))
            .cloned()
            .collect()
    };
    let (old, new) = shared(before, after)
        .into_iter()
        .zip(shared(after, before))
        .find(|(old, new)| old != new)?;
    let (old, new): (FieldPath, FieldPath) = (old.parse().ok()?, new.parse().ok()?);
    let common: Vec<_> = old
        .segments()
        .iter()
        .zip(new.segments())
        .take_while(|(a, b)| a == b)
        .collect();
    matches!(old.segments().get(common.len()), Some(Segment::Keys(_))).then(|| {
        common
            .iter()
            .map(|(segment, _)| segment.to_string())
            .collect()
    })
}

/// Text goes without quotes where it cannot be taken for anything else.
fn inline(value: &Value) -> String {
    match value.as_str() {
        Some(text)
            if !text.is_empty()
                && !text.contains(char::is_whitespace)
                && serde_json::from_str::<Value>(text).is_err() =>
        {
            text.to_owned()
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_items_are_followed_and_types_stay_apart() {
        let before = json!({"env": [{"name": "A", "value": "1"}], "gone": {}, "port": 80});
        let after = json!({"env": [{"name": "B", "value": "x"}, {"name": "A", "value": "1"}], "gone": null, "port": "80"});
        let diff = Diff::between(&leaves(&before), &leaves(&after));
        assert_eq!(
            Value::from(diff.added),
            json!({".env[name=\"B\"].value": "x"})
        );
        assert_eq!(
            Value::from(diff.changed),
            json!({".gone": "{} → null", ".port": "80 → \"80\""})
        );
        assert!(diff.removed.is_empty());
    }

    #[test]
    fn an_empty_collection_that_is_filled_is_not_removed() {
        let before = json!({"map": {}, "list": [], "ma": {}});
        let diff = Diff::between(
            &leaves(&before),
            &leaves(&json!({"map": {"a": 1}, "list": [{"b": 2}]})),
        );
        assert_eq!(Value::from(diff.removed), json!({".ma": {}}));
    }

    #[test]
    fn duplicate_items_are_all_shown() {
        let object = json!({"env": [{"name": "A"}, {"name": "A"}]});
        assert_eq!(
            Value::from(leaves(&object)),
            json!({".env[0].name": "A", ".env[1].name": "A"})
        );
    }
}
