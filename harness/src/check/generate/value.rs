//! Builds a value for a whole schema.
//!
//! `new_schema` is the schema of the same place in the next release, or null. Where there is a
//! choice, the value is one that `new_schema` would refuse, to show what the release tightened.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{count, differs_itself, is_required, map_values, member, properties, scalar};
use crate::model::Json;

/// No bound makes a generated list or map longer than this.
const MAX_ITEMS: usize = 130;

#[derive(Clone, Copy)]
pub(in crate::check) struct Builder {
    /// Whether optional fields are set, and lists and maps have two items.
    is_filled: bool,
    /// Other variants take other values and other branches of a `oneOf`.
    variant: usize,
}

impl Builder {
    pub const MINIMAL: Self = Self {
        is_filled: false,
        variant: 0,
    };
    pub const FILLED: Self = Self {
        is_filled: true,
        variant: 0,
    };

    pub(super) fn variant(variant: usize) -> Self {
        Self {
            is_filled: false,
            variant,
        }
    }

    pub fn build(self, schema: &Value) -> Value {
        self.against(schema, &Value::Null)
    }

    /// A value for `schema` that, where there is a choice, `new_schema` would refuse.
    pub fn against(self, schema: &Value, new_schema: &Value) -> Value {
        let (schema, excluded) = self.choose_branches(schema);
        let is_int_or_string = schema["x-kubernetes-int-or-string"] == true;
        match schema["type"].text() {
            "array" => self.list(&schema, new_schema),
            "object" => self.object(&schema, new_schema, &excluded),
            "" if !is_int_or_string => self.object(&schema, new_schema, &excluded),
            _ => self.scalar(&schema, new_schema),
        }
    }

    /// The schema with one branch of each choice merged in, and the fields that this rules out.
    fn choose_branches(self, schema: &Value) -> (Cow<'_, Value>, Vec<&str>) {
        let chosen = |key: &str| {
            let choices = schema[key].items();
            choices.get(self.variant % choices.len().max(1))
        };
        let branches: Vec<_> = schema["allOf"]
            .items()
            .iter()
            .chain(chosen("oneOf"))
            .chain(chosen("anyOf"))
            .collect();
        let mut merged = Cow::Borrowed(schema);
        for branch in &branches {
            merge(merged.to_mut(), branch);
        }

        // The value must match no `not`, and no other branch of the `oneOf`. So it leaves out the
        // fields that those require, unless it needs them itself.
        let mut to_avoid: Vec<&Value> = schema["oneOf"].items().iter().collect();
        for branch in branches.into_iter().chain([schema]) {
            let not = &branch["not"];
            to_avoid.extend(not["anyOf"].items());
            to_avoid.push(not);
        }
        let excluded = to_avoid
            .into_iter()
            .flat_map(|branch| branch["required"].items())
            .map(Json::text)
            .filter(|name| !is_required(&merged, name))
            .collect();
        (merged, excluded)
    }

    fn scalar(self, schema: &Value, new_schema: &Value) -> Value {
        let mut candidates = scalar::candidates(schema, new_schema, self.variant).peekable();
        let plainest = candidates.peek().cloned();
        // An unchanged schema refuses no candidate, so matching them all against its pattern
        // would be wasted.
        let has_changed = !new_schema.is_null() && differs_itself(schema, new_schema);
        if has_changed
            && let Some(refused) = candidates.find(|value| !scalar::allows(new_schema, value))
        {
            return refused;
        }
        plainest
            .or(schema.get("default").cloned())
            .unwrap_or(json!("one"))
    }

    /// How many items a list or map gets: within the bounds of `schema` and, if possible, just
    /// outside those of `new_schema`.
    fn length(self, schema: &Value, new_schema: &Value, min_key: &str, max_key: &str) -> usize {
        let min = count(schema, min_key).unwrap_or(0);
        let max = count(schema, max_key);
        let new_min = count(new_schema, min_key).unwrap_or(0);
        let new_max = count(new_schema, max_key);

        let wanted = if new_min > min {
            new_min - 1
        } else if !self.is_filled {
            0
        } else if new_max != max
            && let Some(new_max) = new_max
            && new_max < MAX_ITEMS
        {
            (new_max + 1).max(2)
        } else {
            2
        };
        wanted.min(max.unwrap_or(MAX_ITEMS)).max(min).min(MAX_ITEMS)
    }

    /// Only the first item is filled, or objects would double in size with each level.
    fn for_item(self, index: usize) -> Self {
        if index == 0 {
            self
        } else {
            Self::variant(self.variant + index)
        }
    }

    fn list(self, schema: &Value, new_schema: &Value) -> Value {
        let keys: Vec<&str> = [schema, new_schema]
            .into_iter()
            .flat_map(|schema| schema["x-kubernetes-list-map-keys"].items())
            .map(Json::text)
            .collect();
        let min_items = count(schema, "minItems").unwrap_or(0);
        let mut items = Vec::new();
        for index in 0..self.length(schema, new_schema, "minItems", "maxItems") {
            let builder = self.for_item(index);
            let item = builder.list_item(&schema["items"], &new_schema["items"], &keys);
            if !items.contains(&item) || items.len() < min_items {
                items.push(item);
            }
        }
        if has_unique_items(new_schema) && !has_unique_items(schema) && items.len() > 1 {
            items[1] = items[0].clone();
        }
        items.into()
    }

    /// An item that, if it is an object, has those of the list's `keys` that `schema` declares.
    fn list_item(self, schema: &Value, new_schema: &Value, keys: &[&str]) -> Value {
        let mut item = self.against(schema, new_schema);
        let Some(fields) = item.as_object_mut() else {
            return item;
        };
        let mut wanted = keys.to_vec();
        // An empty item is refused, or tells nothing, more often than one with a field.
        if fields.is_empty()
            && let Some((first, _)) = properties(schema).next()
        {
            wanted.push(first);
        }
        for name in wanted {
            let field_schema = member(schema, name);
            if !field_schema.is_null() {
                fields
                    .entry(name)
                    .or_insert_with(|| self.build(field_schema));
            }
        }
        item
    }

    fn object(self, schema: &Value, new_schema: &Value, excluded: &[&str]) -> Value {
        let mut object = self.declared_fields(schema, new_schema, excluded);
        if schema["x-kubernetes-embedded-resource"] == true {
            object.insert("apiVersion".into(), json!("v1"));
            object.insert("kind".into(), json!("ConfigMap"));
            object.shift_remove("metadata");
        } else if schema["properties"].is_null() {
            object.extend(self.map_entries(schema, new_schema));
        }
        object.into()
    }

    /// The required fields, and then as many optional ones as the builder and the bounds call for.
    fn declared_fields(
        self,
        schema: &Value,
        new_schema: &Value,
        excluded: &[&str],
    ) -> Map<String, Value> {
        let (required, mut optional): (Vec<_>, Vec<_>) =
            properties(schema).partition(|(name, _)| is_required(schema, name));
        // A new `required` or a new default only shows on an object that lacks the field.
        optional.retain(|(name, field_schema)| {
            let has_new_default = new_schema["properties"]
                .get(name)
                .is_some_and(|new_field| new_field["default"] != field_schema["default"]);
            !excluded.contains(&name.as_str()) && !is_required(new_schema, name) && !has_new_default
        });
        let wanted = if self.is_filled {
            count(schema, "maxProperties").unwrap_or(usize::MAX)
        } else {
            count(schema, "minProperties").unwrap_or(0)
        };
        optional.truncate(wanted.saturating_sub(required.len()));

        let mut fields = Map::new();
        for (name, field_schema) in required.into_iter().chain(optional) {
            let value = self.against(field_schema, member(new_schema, name));
            fields.insert(name.clone(), value);
        }
        fields
    }

    /// Entries for a map, or for an object that takes any field.
    fn map_entries(self, schema: &Value, new_schema: &Value) -> Map<String, Value> {
        let takes_anything = schema["x-kubernetes-preserve-unknown-fields"] == true
            || schema["additionalProperties"] == true;
        let value_schema = match map_values(schema) {
            Some(declared) => declared,
            None if takes_anything => &json!({"type": "string"}),
            None => return Map::new(),
        };
        let mut entries = Map::new();
        for index in 0..self.length(schema, new_schema, "minProperties", "maxProperties") {
            let key = format!("key{}", index + 1);
            let value = self
                .for_item(index)
                .against(value_schema, member(new_schema, &key));
            entries.insert(key, value);
        }
        entries
    }
}

fn has_unique_items(schema: &Value) -> bool {
    matches!(schema["x-kubernetes-list-type"].text(), "set" | "map")
}

/// Adds the constraints of a branch of an `allOf`, `oneOf` or `anyOf` to `schema`.
fn merge(schema: &mut Value, branch: &Value) {
    let (Some(schema), Some(branch)) = (schema.as_object_mut(), branch.as_object()) else {
        return;
    };
    for (key, value) in branch {
        match (key.as_str(), schema.get_mut(key)) {
            ("required", Some(Value::Array(required))) => {
                required.extend(value.items().iter().cloned())
            }
            ("items", Some(own)) => merge(own, value),
            ("properties", Some(Value::Object(own))) => {
                for (name, field_schema) in own {
                    merge(field_schema, &value[name]);
                }
            }
            _ => {
                schema.insert(key.clone(), value.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text() -> Value {
        json!({"type": "string"})
    }

    #[test]
    fn a_one_of_gets_the_fields_of_one_branch() {
        let branches = json!([{"required": ["a"]}, {"required": ["b"]}]);
        let schema = json!({
            "type": "object",
            "properties": {"a": text(), "b": text(), "c": text()},
            "oneOf": branches,
        });
        assert_eq!(Builder::MINIMAL.build(&schema), json!({"a": "one"}));
        assert_eq!(
            Builder::FILLED.build(&schema),
            json!({"a": "one", "c": "one"})
        );
        assert_eq!(Builder::variant(1).build(&schema), json!({"b": "two"}));
    }

    #[test]
    fn list_items_have_keys_of_their_own() {
        let item = json!({
            "type": "object",
            "properties": {"about": text(), "name": text()},
            "required": ["about"],
        });
        let schema =
            json!({"type": "array", "items": item, "x-kubernetes-list-map-keys": ["name"]});
        let expected = json!([{"about": "one", "name": "one"}, {"about": "two", "name": "two"}]);
        assert_eq!(Builder::FILLED.build(&schema), expected);
    }

    #[test]
    fn a_rival_gets_lists_and_objects_that_it_would_refuse() {
        let list = json!({"type": "array", "items": text()});
        let old =
            json!({"type": "object", "properties": {"needed": text(), "few": list, "twice": list}});
        let stricter = json!({"few": {"minItems": 1}, "twice": {"x-kubernetes-list-type": "set"}});
        let new = json!({"required": ["needed"], "properties": stricter});
        assert_eq!(
            Builder::FILLED.against(&old, &new),
            json!({"few": [], "twice": ["one", "one"]})
        );
    }

    #[test]
    fn a_rival_gets_what_it_would_refuse() {
        let with = |mode, size, name| {
            json!({
                "type": "object",
                "properties": {"mode": mode, "size": size, "name": name},
            })
        };
        let old = with(
            json!({"type": "string", "enum": ["a", "b"]}),
            json!({"type": "integer"}),
            text(),
        );
        let new = with(
            json!({"enum": ["a"]}),
            json!({"maximum": 9}),
            json!({"maxLength": 30}),
        );
        assert_eq!(
            Builder::FILLED.against(&old, &new),
            json!({"mode": "b", "size": 10, "name": "a".repeat(31)})
        );
        assert_eq!(
            Builder::FILLED.against(&old, &old),
            Builder::FILLED.build(&old)
        );
    }
}
