//! How two objects differ. [`compare`] is the one walk; the rest are ways to read its result.

use std::collections::HashSet;

use regex::Regex;
use serde_json::{Value, json};

use super::{FieldPath, JsonMap, Segment};

/// Fields that tell a list's items apart, so that an insertion does not shift every path after it.
const ITEM_KEYS: [&str; 2] = ["name", "type"];

/// An outermost place at which two values differ. `None` is a field or an item that is not there.
#[derive(Debug, PartialEq)]
pub(crate) struct Difference<'a> {
    pub path: FieldPath,
    pub left: Option<&'a Value>,
    pub right: Option<&'a Value>,
}

/// Which lists are compared item by item. The others differ as a whole.
#[derive(Clone, Copy)]
pub(crate) enum ByItem {
    Never,
    IfSameLength,
    Always,
}

/// The differences in the order of `left`, with what only `right` has after its siblings.
pub(crate) fn compare<'a>(left: &'a Value, right: &'a Value, lists: ByItem) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    walk(
        Some(left),
        Some(right),
        FieldPath::default(),
        lists,
        &mut found,
    );
    found
}

fn walk<'a>(
    left: Option<&'a Value>,
    right: Option<&'a Value>,
    path: FieldPath,
    lists: ByItem,
    found: &mut Vec<Difference<'a>>,
) {
    match (left, right) {
        _ if left == right => {}
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            let only_right = right.keys().filter(|key| !left.contains_key(*key));
            for key in left.keys().chain(only_right) {
                walk(left.get(key), right.get(key), path.field(key), lists, found);
            }
        }
        (Some(Value::Array(left)), Some(Value::Array(right))) if lists.covers(left, right) => {
            for index in 0..left.len().max(right.len()) {
                let path = path.join(Segment::Index(index));
                walk(left.get(index), right.get(index), path, lists, found);
            }
        }
        _ => found.push(Difference { path, left, right }),
    }
}

impl ByItem {
    fn covers(self, left: &[Value], right: &[Value]) -> bool {
        match self {
            Self::Never => false,
            Self::IfSameLength => left.len() == right.len(),
            Self::Always => true,
        }
    }
}

/// Where `actual` first lacks what `subset` has. Lists match whole, item by item, and
/// `{matches: REGEX}` stands for any text that matches.
pub(crate) fn first_mismatch(actual: &Value, subset: &Value) -> Option<FieldPath> {
    let is_mismatch = |difference: &Difference<'_>| match (difference.left, difference.right) {
        (None, _) => false,
        (Some(wanted), Some(found)) => !is_or_matches(found, wanted),
        (Some(_), None) => true,
    };
    let mut differences = compare(subset, actual, ByItem::IfSameLength).into_iter();
    differences.find(is_mismatch).map(|it| it.path)
}

/// The expression in `{matches: REGEX}`.
fn pattern_in(value: &Value) -> Option<Result<Regex, regex::Error>> {
    let keys = value.as_object().filter(|keys| keys.len() == 1)?;
    Some(Regex::new(keys.get("matches")?.as_str()?))
}

/// Whether `found` is `wanted`, or a scalar that its pattern matches.
pub(crate) fn is_or_matches(found: &Value, wanted: &Value) -> bool {
    match (pattern_in(wanted), found) {
        (Some(Ok(pattern)), Value::String(text)) => pattern.is_match(text),
        (Some(Ok(pattern)), Value::Number(_) | Value::Bool(_)) => {
            pattern.is_match(&found.to_string())
        }
        _ => found == wanted,
    }
}

/// What is wrong with a pattern that `subset` has where `actual` has a scalar. Elsewhere, `matches`
/// may be a field like any other.
pub(crate) fn broken_pattern(actual: &Value, subset: &Value) -> Option<regex::Error> {
    let mut differences = compare(subset, actual, ByItem::IfSameLength).into_iter();
    differences.find_map(|difference| {
        difference.right?;
        pattern_in(difference.left?)?.err()
    })
}

/// Every scalar, empty collection and list of scalars in `value`, by path.
pub(crate) fn leaves(value: &Value) -> JsonMap {
    let mut leaves = JsonMap::new();
    collect_leaves(value, &FieldPath::default(), None, &mut leaves);
    leaves
}

/// `key_in_path` is the field by which the path already names this list item.
fn collect_leaves(
    value: &Value,
    path: &FieldPath,
    key_in_path: Option<&str>,
    leaves: &mut JsonMap,
) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (key, value) in map {
                if map.len() == 1 || Some(key.as_str()) != key_in_path {
                    collect_leaves(value, &path.field(key), None, leaves);
                }
            }
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            let key = item_key(items);
            for (index, item) in items.iter().enumerate() {
                let segment = match key {
                    Some(key) => Segment::Keys(vec![(key.to_owned(), item[key].clone())]),
                    None => Segment::Index(index),
                };
                collect_leaves(item, &path.join(segment), key, leaves);
            }
        }
        _ => {
            leaves.insert(path.to_string(), value.clone());
        }
    }
}

/// The field in which every item has a text of its own.
fn item_key(items: &[Value]) -> Option<&'static str> {
    ITEM_KEYS.into_iter().find(|key| {
        let distinct: HashSet<&str> = items.iter().filter_map(|item| item[key].as_str()).collect();
        distinct.len() == items.len()
    })
}

/// How the [`leaves`] of an object changed.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct LeafChanges {
    pub added: JsonMap,
    pub changed: Vec<ChangedLeaf>,
    pub removed: JsonMap,
    /// The first list whose items changed places, which paths by key do not show.
    pub reordered: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct ChangedLeaf {
    pub path: String,
    pub old: Value,
    pub new: Value,
}

impl LeafChanges {
    pub fn between(before: &JsonMap, after: &JsonMap) -> Self {
        let mut changes = Self {
            reordered: first_reordered_list(before, after),
            ..Self::default()
        };
        let old_leaves = Value::from(before.clone());
        let new_leaves = Value::from(after.clone());
        // The new leaves go first, so that what is added or changed comes in their order.
        for difference in compare(&new_leaves, &old_leaves, ByItem::Never) {
            let [Segment::Field(path)] = difference.path.segments() else {
                continue;
            };
            match (difference.right, difference.left) {
                (Some(old), Some(new)) => changes.changed.push(ChangedLeaf {
                    path: path.clone(),
                    old: old.clone(),
                    new: new.clone(),
                }),
                (None, Some(new)) => {
                    changes.added.insert(path.clone(), new.clone());
                }
                (Some(old), None) if !was_filled(path, old, after) => {
                    changes.removed.insert(path.clone(), old.clone());
                }
                _ => {}
            }
        }
        changes
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// An empty collection that gains contents is no longer a leaf, but it is still there.
fn was_filled(path: &str, old: &Value, after: &JsonMap) -> bool {
    let was_empty = *old == json!({}) || *old == json!([]);
    let mut below = after.keys().filter_map(|other| other.strip_prefix(path));
    was_empty && below.any(|rest| rest.starts_with(['.', '[']))
}

fn first_reordered_list(before: &JsonMap, after: &JsonMap) -> Option<String> {
    let old_order = before.keys().filter(|path| after.contains_key(*path));
    let new_order = after.keys().filter(|path| before.contains_key(*path));
    let (old, new) = old_order.zip(new_order).find(|(old, new)| old != new)?;
    let old: FieldPath = old.parse().ok()?;
    let new: FieldPath = new.parse().ok()?;
    let pairs = old.segments().iter().zip(new.segments());
    let shared = pairs.take_while(|(old, new)| old == new).count();
    match old.segments().split_at(shared) {
        (list, [Segment::Keys(_), ..]) => Some(list.iter().map(Segment::to_string).collect()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn changes(before: Value, after: Value) -> LeafChanges {
        LeafChanges::between(&leaves(&before), &leaves(&after))
    }

    #[rstest]
    #[case::whole(ByItem::Never, &[".same", ".longer", ".gone", ".new"])]
    #[case::same_length(ByItem::IfSameLength, &[".same[1]", ".longer", ".gone", ".new"])]
    #[case::always(ByItem::Always, &[".same[1]", ".longer[1]", ".gone", ".new"])]
    fn differences_are_the_outermost_paths(#[case] lists: ByItem, #[case] expected: &[&str]) {
        let left = json!({"same": [1, 2], "longer": [1], "gone": {"a": 1}, "kept": 1});
        let right = json!({"new": {"a": 1}, "kept": 1, "longer": [1, 2], "same": [1, 3]});
        let found = compare(&left, &right, lists);
        let paths: Vec<_> = found.iter().map(|it| it.path.to_string()).collect();
        assert_eq!(paths, expected);
    }

    #[rstest]
    #[case(json!({"list": [{"a": 1}, {}]}), None)]
    #[case(json!({"list": [{"a": 1}]}), Some(".list"))]
    #[case(json!({"list": [{}, {"a": 1}]}), Some(".list[1].a"))]
    #[case(json!({"void": null}), None)]
    #[case(json!({"missing": null}), Some(".missing"))]
    fn a_subset_may_leave_out_fields_but_not_items(
        #[case] subset: Value,
        #[case] expected: Option<&str>,
    ) {
        let actual = json!({"list": [{"a": 1, "b": 2}, {"a": 2}], "void": null});
        let mismatch = first_mismatch(&actual, &subset).map(|path| path.to_string());
        assert_eq!(mismatch.as_deref(), expected);
    }

    #[test]
    fn named_items_are_followed_and_types_stay_apart() {
        let first = json!({"name": "A", "value": "1"});
        let found = changes(
            json!({"env": [first], "gone": {}, "port": 80}),
            json!({"env": [{"name": "B", "value": "x"}, first], "gone": null, "port": "80"}),
        );
        assert_eq!(
            Value::from(found.added),
            json!({".env[name=\"B\"].value": "x"})
        );
        let changed: Vec<_> = found.changed.iter().map(|leaf| &leaf.path).collect();
        assert_eq!(changed, [".gone", ".port"]);
        assert!(found.removed.is_empty() && found.reordered.is_none());
    }

    #[test]
    fn an_empty_collection_that_is_filled_is_not_removed() {
        let found = changes(
            json!({"map": {}, "list": [], "ma": {}}),
            json!({"map": {"a": 1}, "list": [{"b": 2}]}),
        );
        assert_eq!(Value::from(found.removed), json!({".ma": {}}));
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
