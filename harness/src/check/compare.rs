//! How the contents of two objects differ.

use serde_json::{Value, json};

use crate::model::{FieldPath, Segment};

/// The keys of an object that are not its contents.
pub(super) const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];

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
        differences.collect(before, after, &FieldPath::default());
        differences
    }

    fn collect(&mut self, before: &Value, after: &Value, at: &FieldPath) {
        match (before, after) {
            _ if before == after => {}
            (Value::Object(old), Value::Object(new)) => {
                let keys = old
                    .keys()
                    .chain(new.keys().filter(|key| !old.contains_key(*key)));
                for key in keys
                    .filter(|key| !(at.segments().is_empty() && ENVELOPE.contains(&key.as_str())))
                {
                    self.collect(&before[key], &after[key], &at.field(key));
                }
            }
            (Value::Array(old), Value::Array(new)) => {
                for index in 0..old.len().max(new.len()) {
                    self.collect(
                        &before[index],
                        &after[index],
                        &at.join(Segment::Index(index)),
                    );
                }
            }
            (Value::Number(old), Value::Number(new))
                if (old.is_f64() || new.is_f64()) && old.as_f64() == new.as_f64() => {}
            (Value::Null, _) => self.added.push(at.clone()),
            (_, Value::Null) => self.removed.push(at.clone()),
            _ => self.altered.push(at.clone()),
        }
    }

    /// What `before` had and `after` has not.
    pub fn lost(self) -> Vec<FieldPath> {
        [self.removed, self.altered].concat()
    }

    pub fn all(self) -> Vec<FieldPath> {
        [self.removed, self.altered, self.added].concat()
    }
}

/// An expectation that holds for an object which is like `object` at `path`.
pub(super) fn expect_at(object: &Value, path: &FieldPath) -> Value {
    fn subset(value: &Value, segments: &[Segment]) -> Value {
        let blank = |item: &Value| {
            if item.is_object() {
                json!({})
            } else {
                item.clone()
            }
        };
        match (segments.split_first(), value) {
            (Some((Segment::Field(name), rest)), _) => json!({name: subset(&value[name], rest)}),
            (Some((Segment::Index(wanted), rest)), Value::Array(items)) => {
                (items.iter().enumerate())
                    .map(|(index, item)| {
                        if index == *wanted {
                            subset(item, rest)
                        } else {
                            blank(item)
                        }
                    })
                    .collect()
            }
            _ => blank(value),
        }
    }
    match path.get(object) {
        Some(_) => json!({"object": subset(object, path.segments())}),
        None => json!({"absent": [path.to_string()]}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_are_the_outermost_paths_of_the_contents() {
        let before = json!({"metadata": {"a": 1}, "spec": {"gone": {"x": 1}, "list": [1, 2], "n": 1, "void": null}});
        let after =
            json!({"metadata": {}, "spec": {"list": [3], "n": 1.0, "new": {"metadata": 1}}});
        let paths: Vec<_> = Differences::between(&before, &after)
            .all()
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(
            paths,
            [".spec.gone", ".spec.list[1]", ".spec.list[0]", ".spec.new"]
        );
    }

    #[test]
    fn an_expectation_names_only_its_path() {
        let object = json!({"spec": {"other": 1, "list": [{"a": 1}, {"a": 2, "b": 3}]}});
        let at = |path: &str| expect_at(&object, &path.parse().unwrap());
        assert_eq!(
            at(".spec.list[1].b"),
            json!({"object": {"spec": {"list": [{}, {"b": 3}]}}})
        );
        assert_eq!(at(".spec.list[2]"), json!({"absent": [".spec.list[2]"]}));
    }
}
