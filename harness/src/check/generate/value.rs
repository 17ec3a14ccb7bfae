//! Builds a value for a whole schema.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::scalar;
use crate::{
    check::schema::{
        EMBEDDED, INT_OR_STRING, PRESERVES, count, is_required, list_keys, map_values, member,
        properties,
    },
    model::Json,
};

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

    pub fn variant(variant: usize) -> Self {
        Self {
            is_filled: false,
            variant,
        }
    }

    pub fn build(self, schema: &Value) -> Value {
        let (schema, excluded) = self.choose_branches(schema);
        match schema["type"].text() {
            "array" => self.list(&schema),
            "object" => self.object(&schema, &excluded),
            "" if schema[INT_OR_STRING] != true => self.object(&schema, &excluded),
            _ => self.scalar(&schema),
        }
    }

    /// An empty value is refused, or tells nothing, more often than one with something in it.
    pub fn nonempty(self, schema: &Value) -> Value {
        match self.build(schema) {
            Value::Array(items) if items.is_empty() => json!([self.list_item(schema)]),
            Value::Object(fields) if fields.is_empty() => match properties(schema).next() {
                Some((name, inner)) => json!({name: self.nonempty(inner)}),
                None => self.map_entries(schema, 1).into(),
            },
            value => value,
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

    fn scalar(self, schema: &Value) -> Value {
        let plainest = scalar::candidates(schema, self.variant).next();
        plainest
            .or(schema.get("default").cloned())
            .unwrap_or(json!("one"))
    }

    /// How many items a list or map gets.
    fn length(self, schema: &Value, min_key: &str, max_key: &str) -> usize {
        let wanted = if self.is_filled { 2 } else { 0 };
        let most = count(schema, max_key).unwrap_or(MAX_ITEMS);
        wanted
            .min(most)
            .max(count(schema, min_key).unwrap_or(0))
            .min(MAX_ITEMS)
    }

    /// Only the first item is filled, or objects would double in size with each level.
    fn for_item(self, index: usize) -> Self {
        if index == 0 {
            self
        } else {
            Self::variant(self.variant + index)
        }
    }

    fn list(self, schema: &Value) -> Value {
        let min_items = count(schema, "minItems").unwrap_or(0);
        let mut items = Vec::new();
        for index in 0..self.length(schema, "minItems", "maxItems") {
            let item = self.for_item(index).list_item(schema);
            if !items.contains(&item) || items.len() < min_items {
                items.push(item);
            }
        }
        items.into()
    }

    /// An item that, if it is an object, has the keys of the list.
    pub fn list_item(self, list: &Value) -> Value {
        let schema = &list["items"];
        let mut item = self.build(schema);
        let Some(fields) = item.as_object_mut() else {
            return item;
        };
        let mut wanted = list_keys(list);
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

    fn object(self, schema: &Value, excluded: &[&str]) -> Value {
        let mut object = self.declared_fields(schema, excluded);
        if schema[EMBEDDED] == true {
            object.insert("apiVersion".into(), json!("v1"));
            object.insert("kind".into(), json!("ConfigMap"));
            object.shift_remove("metadata");
        } else if schema["properties"].is_null() {
            let length = self.length(schema, "minProperties", "maxProperties");
            object.extend(self.map_entries(schema, length));
        }
        object.into()
    }

    /// The required fields, and then as many optional ones as the builder and the bounds call for.
    fn declared_fields(self, schema: &Value, excluded: &[&str]) -> Map<String, Value> {
        let (required, mut optional): (Vec<_>, Vec<_>) =
            properties(schema).partition(|(name, _)| is_required(schema, name));
        optional.retain(|(name, _)| !excluded.contains(&name.as_str()));
        let wanted = if self.is_filled {
            count(schema, "maxProperties").unwrap_or(usize::MAX)
        } else {
            count(schema, "minProperties").unwrap_or(0)
        };
        optional.truncate(wanted.saturating_sub(required.len()));
        let fields = required.into_iter().chain(optional);
        fields
            .map(|(name, inner)| (name.clone(), self.build(inner)))
            .collect()
    }

    /// Entries for a map, or for an object that takes any field.
    fn map_entries(self, schema: &Value, length: usize) -> Map<String, Value> {
        let takes_anything = schema[PRESERVES] == true || schema["additionalProperties"] == true;
        let value_schema = match map_values(schema) {
            Some(declared) => declared,
            None if takes_anything => &json!({"type": "string"}),
            None => return Map::new(),
        };
        let entry = |index| {
            (
                format!("key{}", index + 1),
                self.for_item(index).build(value_schema),
            )
        };
        (0..length).map(entry).collect()
    }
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
}
