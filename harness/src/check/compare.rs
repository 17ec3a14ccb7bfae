//! How the contents of two objects differ.

use serde_json::{Value, json};

use crate::{
    model::{
        FieldPath, Segment,
        diff::{ByItem, Difference, compare},
    },
    scenario::{OneOrMany, expect::Condition},
};

/// The keys of an object that are not its contents.
pub(super) const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];

pub(super) fn is_in_envelope(path: &FieldPath) -> bool {
    matches!(path.segments(), [Segment::Field(key), ..] if ENVELOPE.contains(&key.as_str()))
}

/// The outermost paths at which `after` is not as `before`. A null is as good as nothing.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Differences {
    pub added: Vec<FieldPath>,
    pub removed: Vec<FieldPath>,
    pub altered: Vec<FieldPath>,
}

impl Differences {
    pub fn between(before: &Value, after: &Value) -> Self {
        let mut differences = Self::default();
        for Difference { path, left, right } in compare(before, after, ByItem::Always) {
            match [left, right].map(|value| value.unwrap_or(&Value::Null)) {
                _ if is_in_envelope(&path) => {}
                [Value::Null, Value::Null] => {}
                [Value::Null, _] => differences.added.push(path),
                [_, Value::Null] => differences.removed.push(path),
                [old, new] if is_same_float(old, new) => {}
                _ => differences.altered.push(path),
            }
        }
        differences
    }

    /// What `before` had and `after` has not.
    pub fn lost(self) -> Vec<FieldPath> {
        [self.removed, self.altered].concat()
    }

    pub fn all(self) -> Vec<FieldPath> {
        [self.removed, self.altered, self.added].concat()
    }
}

/// The server writes 1.0 as 1.
fn is_same_float(old: &Value, new: &Value) -> bool {
    (old.is_f64() || new.is_f64()) && old.as_f64() == new.as_f64()
}

/// A condition that holds for an object which is like `object` at `path`.
pub(super) fn like_at(object: &Value, path: &FieldPath) -> Condition {
    match path.get(object) {
        Some(_) => Condition::Object(only_along(object, path.segments())),
        None => Condition::Absent(OneOrMany(vec![path.clone()])),
    }
}

/// The least subset of `value` that has what is at the end of `segments`.
fn only_along(value: &Value, segments: &[Segment]) -> Value {
    match (segments, value) {
        ([Segment::Field(name), rest @ ..], _) => json!({name: only_along(&value[name], rest)}),
        ([Segment::Index(wanted), rest @ ..], Value::Array(items)) => {
            let along = |(index, item)| only_along(item, if index == *wanted { rest } else { &[] });
            items.iter().enumerate().map(along).collect()
        }
        (_, Value::Object(_)) => json!({}),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_are_the_outermost_paths_of_the_contents() {
        let before = json!({
            "metadata": {"a": 1},
            "spec": {"gone": {"x": 1}, "list": [1, 2], "n": 1, "void": null},
        });
        let after =
            json!({"metadata": {}, "spec": {"list": [3], "n": 1.0, "new": {"metadata": 1}}});
        let paths = Differences::between(&before, &after).all();
        let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
        assert_eq!(
            paths,
            [".spec.gone", ".spec.list[1]", ".spec.list[0]", ".spec.new"]
        );
    }

    #[test]
    fn a_condition_names_only_its_path() {
        let object = json!({"spec": {"other": 1, "list": [{"a": 1}, {"a": 2, "b": 3}]}});
        let at = |path: &str| like_at(&object, &path.parse().unwrap());
        let subset = json!({"spec": {"list": [{}, {"b": 3}]}});
        assert!(matches!(at(".spec.list[1].b"), Condition::Object(it) if it == subset));
        let missing = ".spec.list[2]";
        assert!(matches!(at(missing), Condition::Absent(it) if it.0 == [missing.parse().unwrap()]));
    }
}
