//! A value for a whole schema.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{count, differs_itself, is_required, member, properties, scalar};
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

    /// Where it has the choice, it takes what `rival` would refuse.
    pub fn against(self, schema: &Value, rival: &Value) -> Value {
        let (schema, excluded) = self.decide(schema);
        match schema["type"].text() {
            "array" => self.list(&schema, rival),
            "object" => self.object(&schema, rival, &excluded),
            "" if schema["x-kubernetes-int-or-string"] != true => {
                self.object(&schema, rival, &excluded)
            }
            _ => {
                let mut candidates = scalar::candidates(&schema, rival, self.variant).peekable();
                let plainest = candidates.peek().cloned();
                // Without this, each value would be judged by the rival's pattern for nothing.
                let is_same = !differs_itself(&schema, rival);
                let refused = (!is_same && !rival.is_null())
                    .then(|| candidates.find(|value| !scalar::allows(rival, value)));
                refused
                    .flatten()
                    .or(plainest)
                    .or(schema.get("default").cloned())
                    .unwrap_or(json!("one"))
            }
        }
    }

    /// The schema with one branch of each choice merged in, and the fields that this rules out.
    fn decide(self, schema: &Value) -> (Cow<'_, Value>, Vec<&str>) {
        let chosen = |key: &str| {
            Some(schema[key].items()).and_then(|all| all.get(self.variant % all.len().max(1)))
        };
        let branches: Vec<_> = schema["allOf"]
            .items()
            .iter()
            .chain(chosen("oneOf"))
            .chain(chosen("anyOf"))
            .collect();
        let mut merged = Cow::Borrowed(schema);
        branches
            .iter()
            .for_each(|branch| merge(merged.to_mut(), branch));

        let refused = branches
            .into_iter()
            .chain([schema])
            .map(|branch| &branch["not"]);
        let refused = refused.flat_map(|not| not["anyOf"].items().iter().chain([not]));
        let named = schema["oneOf"]
            .items()
            .iter()
            .chain(refused)
            .flat_map(|branch| branch["required"].items());
        let excluded = named
            .map(Json::text)
            .filter(|name| !is_required(&merged, name))
            .collect();
        (merged, excluded)
    }

    fn length(self, schema: &Value, rival: &Value, least: &str, most: &str) -> usize {
        let past_rival = count(rival, most)
            .filter(|most| *most < MAX_ITEMS)
            .map_or(0, |most| most + 1);
        let is_tightened = count(rival, most) != count(schema, most);
        let wanted = if self.is_filled {
            2.max(if is_tightened { past_rival } else { 0 })
        } else {
            0
        };
        let is_raised = count(rival, least) > count(schema, least).or(Some(0));
        let wanted = count(rival, least)
            .filter(|_| is_raised)
            .map_or(wanted, |least| least - 1);
        wanted
            .min(count(schema, most).unwrap_or(MAX_ITEMS))
            .max(count(schema, least).unwrap_or(0))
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

    fn list(self, schema: &Value, rival: &Value) -> Value {
        let keys = schema["x-kubernetes-list-map-keys"].items();
        let keys: Vec<&str> = keys
            .iter()
            .chain(rival["x-kubernetes-list-map-keys"].items())
            .map(Json::text)
            .collect();
        let mut items = Vec::new();
        for builder in (0..self.length(schema, rival, "minItems", "maxItems"))
            .map(|index| self.for_item(index))
        {
            let mut item = builder.against(&schema["items"], &rival["items"]);
            if let Some(item) = item.as_object_mut() {
                // An empty item is refused, or tells nothing, more often than one with a field.
                let first = properties(&schema["items"])
                    .map(|(name, _)| name.as_str())
                    .next()
                    .filter(|_| item.is_empty());
                for key in keys
                    .iter()
                    .copied()
                    .chain(first)
                    .filter(|key| !member(&schema["items"], key).is_null())
                {
                    item.entry(key)
                        .or_insert_with(|| builder.build(member(&schema["items"], key)));
                }
            }
            if !items.contains(&item) || items.len() < count(schema, "minItems").unwrap_or(0) {
                items.push(item);
            }
        }
        let is_unique =
            |schema: &Value| matches!(schema["x-kubernetes-list-type"].text(), "set" | "map");
        if is_unique(rival) && !is_unique(schema) && items.len() > 1 {
            items[1] = items[0].clone();
        }
        items.into()
    }

    fn object(self, schema: &Value, rival: &Value, excluded: &[&str]) -> Value {
        let mut object = Map::new();
        let least = count(schema, "minProperties").unwrap_or(0);
        let most = count(schema, "maxProperties").unwrap_or(usize::MAX);
        let (required, optional): (Vec<_>, Vec<_>) =
            properties(schema).partition(|(name, _)| is_required(schema, name));
        // Leaving a field out is what meets a new `required`, or a new default.
        let is_contested = |name: &str, own: &Value| {
            is_required(rival, name)
                || rival["properties"]
                    .get(name)
                    .is_some_and(|other| other["default"] != own["default"])
        };
        let optional = optional
            .into_iter()
            .filter(|(name, own)| !excluded.contains(&name.as_str()) && !is_contested(name, own));
        let room = if self.is_filled { most } else { least }.saturating_sub(required.len());
        for (name, inner) in required.into_iter().chain(optional.take(room)) {
            object.insert(name.clone(), self.against(inner, member(rival, name)));
        }
        if schema["x-kubernetes-embedded-resource"] == true {
            object.extend([
                ("apiVersion".into(), json!("v1")),
                ("kind".into(), json!("ConfigMap")),
            ]);
            object.shift_remove("metadata");
        } else if schema["properties"].is_null() {
            let is_free = schema["x-kubernetes-preserve-unknown-fields"] == true
                || schema["additionalProperties"] == true;
            let text = json!({"type": "string"});
            let of_map = Some(&schema["additionalProperties"]).filter(|inner| inner.is_object());
            if let Some(inner) = of_map.or(is_free.then_some(&text)) {
                for index in 0..self.length(schema, rival, "minProperties", "maxProperties") {
                    let key = format!("key{}", index + 1);
                    object.insert(
                        key.clone(),
                        self.for_item(index).against(inner, member(rival, &key)),
                    );
                }
            }
        }
        object.into()
    }
}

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
            ("properties", Some(Value::Object(own))) => own
                .iter_mut()
                .for_each(|(name, own)| merge(own, &value[name])),
            _ => drop(schema.insert(key.clone(), value.clone())),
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
        let schema = json!({"type": "object", "properties": {"a": text(), "b": text(), "c": text()}, "oneOf": branches});
        assert_eq!(Builder::MINIMAL.build(&schema), json!({"a": "one"}));
        assert_eq!(
            Builder::FILLED.build(&schema),
            json!({"a": "one", "c": "one"})
        );
        assert_eq!(Builder::variant(1).build(&schema), json!({"b": "two"}));
    }

    #[test]
    fn list_items_have_keys_of_their_own() {
        let item = json!({"type": "object", "properties": {"about": text(), "name": text()}, "required": ["about"]});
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
        let with = |mode, size, name| json!({"type": "object", "properties": {"mode": mode, "size": size, "name": name}});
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
