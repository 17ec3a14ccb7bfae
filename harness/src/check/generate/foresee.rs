//! Foresees what the server would refuse. It only picks what to send: the server is the judge.

use std::collections::HashSet;

use serde_json::Value;

use super::{cel, scalar};
use crate::{
    check::schema::{
        LIST_TYPE, RULES, count, has_unique_items, is_open, list_keys, member, properties,
    },
    model::{FieldPath, Json, Segment},
};

/// What a field breaks that the schema does not declare.
const UNDECLARED: &str = "properties";

#[derive(Clone, Debug, PartialEq)]
pub(in crate::check) struct Flaw<'a> {
    /// For `required`, the missing field.
    pub at: FieldPath,
    /// A keyword, or the source of a rule.
    pub breaks: &'a str,
}

/// What is wrong with `value`, as a new one or as the successor of `before`.
pub(in crate::check) fn flaws<'a>(
    schema: &'a Value,
    value: &Value,
    before: Option<&Value>,
) -> Vec<Flaw<'a>> {
    let mut walk = Walk::default();
    let before = before.map(|it| defaulted(schema, it));
    walk.visit(
        schema,
        &defaulted(schema, value),
        before.as_ref(),
        &FieldPath::default(),
    );
    walk.flaws
}

fn defaulted(schema: &Value, value: &Value) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|it| defaulted(&schema["items"], it))
            .collect(),
        Value::Object(fields) => {
            let absent = properties(schema).filter(|(name, _)| !fields.contains_key(*name));
            let defaults = absent.filter_map(|(name, it)| Some((name, it.get("default")?)));
            let all = fields.iter().chain(defaults);
            all.map(|(name, it)| (name.clone(), defaulted(member(schema, name), it)))
                .collect()
        }
        _ => value.clone(),
    }
}

#[derive(Default)]
struct Walk<'a> {
    flaws: Vec<Flaw<'a>>,
    /// A branch of a union names only the fields that it constrains.
    is_in_branch: bool,
}

impl<'a> Walk<'a> {
    fn demand(&mut self, holds: bool, at: &FieldPath, breaks: &'a str) {
        if !holds {
            let at = at.clone();
            self.flaws.push(Flaw { at, breaks });
        }
    }

    fn visit(&mut self, schema: &'a Value, value: &Value, before: Option<&Value>, at: &FieldPath) {
        if schema.is_null() {
            return;
        }
        if value.is_null() {
            return self.demand(
                self.is_in_branch || schema["nullable"] == true,
                at,
                "nullable",
            );
        }
        for keyword in scalar::broken_keywords(schema, value) {
            self.demand(false, at, keyword);
        }
        self.demand(scalar::has_format(schema, value), at, "format");
        match value {
            Value::Array(items) => self.list(schema, items, before, at),
            Value::Object(_) => self.object(schema, value, before, at),
            _ => {}
        }
        self.unions(schema, value, at);
        for rule in schema[RULES].items() {
            let holds = cel::holds(rule, schema, value, before);
            self.demand(holds != Some(false), at, rule["rule"].text());
        }
    }

    fn size(&mut self, schema: &Value, size: usize, [min, max]: [&'a str; 2], at: &FieldPath) {
        self.demand(count(schema, min).is_none_or(|it| size >= it), at, min);
        self.demand(count(schema, max).is_none_or(|it| size <= it), at, max);
    }

    fn list(&mut self, schema: &'a Value, items: &[Value], before: Option<&Value>, at: &FieldPath) {
        self.size(schema, items.len(), ["minItems", "maxItems"], at);
        let keys = list_keys(schema);
        let identity = |item: &Value| match keys[..] {
            [] => item.clone(),
            _ => keys.iter().map(|key| item[key].clone()).collect(),
        };
        if has_unique_items(schema) {
            let distinct: HashSet<Value> = items.iter().map(identity).collect();
            self.demand(distinct.len() == items.len(), at, LIST_TYPE);
        }
        // Only keys tie an item to its former self.
        let former = match before {
            Some(before) if !keys.is_empty() => before.items(),
            _ => &[],
        };
        for (index, item) in items.iter().enumerate() {
            let before = former.iter().find(|it| identity(it) == identity(item));
            self.visit(
                &schema["items"],
                item,
                before,
                &at.join(Segment::Index(index)),
            );
        }
    }

    fn object(&mut self, schema: &'a Value, value: &Value, before: Option<&Value>, at: &FieldPath) {
        let Some(fields) = value.as_object() else {
            return;
        };
        self.size(schema, fields.len(), ["minProperties", "maxProperties"], at);
        for name in schema["required"].items().iter().map(Json::text) {
            self.demand(fields.contains_key(name), &at.field(name), "required");
        }
        for (name, field) in fields {
            let (declared, at) = (member(schema, name), at.field(name));
            let is_kept = !declared.is_null() || is_open(schema) || self.is_in_branch;
            self.demand(is_kept, &at, UNDECLARED);
            self.visit(declared, field, before.and_then(|it| it.get(name)), &at);
        }
    }

    fn unions(&mut self, schema: &'a Value, value: &Value, at: &FieldPath) {
        let matches = |branch: &&'a Value| {
            let mut walk = Self {
                flaws: Vec::new(),
                is_in_branch: true,
            };
            walk.visit(branch, value, None, at);
            walk.flaws.is_empty()
        };
        for key in ["oneOf", "anyOf", "allOf"] {
            let branches = schema[key].items();
            let matched = branches.iter().filter(matches).count();
            let holds = match key {
                "oneOf" => matched == 1,
                "anyOf" => matched >= 1,
                _ => matched == branches.len(),
            };
            self.demand(holds || branches.is_empty(), at, key);
        }
        self.demand(!schema.get("not").is_some_and(|it| matches(&it)), at, "not");
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"a": 1}), None, "")]
    #[case(json!({}), None, ". oneOf")]
    #[case(json!({"a": 10, "c": 1}), None, ".a maximum, .c properties")]
    #[case(json!({"a": null}), None, ".a nullable")]
    #[case(json!({"b": [{}, {"id": 0}]}), None, ".b x-kubernetes-list-type")]
    #[case(json!({"b": [{"id": 1, "n": 2}]}), Some(json!({"b": [{}, {"id": 1, "n": 1}]})), ".b[0].n self == oldSelf")]
    #[case(json!({"b": [{"id": 2, "n": 2}]}), Some(json!({"b": [{"id": 1, "n": 1}]})), "")]
    fn flaws_are_foreseen(
        #[case] value: Value,
        #[case] before: Option<Value>,
        #[case] expected: &str,
    ) {
        let item = json!({
            "required": ["id"],
            "properties": {"id": {"default": 0}, "n": {RULES: [{"rule": "self == oldSelf"}]}},
        });
        let schema = json!({
            "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
            "properties": {
                "a": {"maximum": 9},
                "b": {LIST_TYPE: "map", "x-kubernetes-list-map-keys": ["id"], "items": item},
            },
        });
        let found = flaws(&schema, &value, before.as_ref());
        let found = Vec::from_iter(found.iter().map(|it| format!("{} {}", it.at, it.breaks)));
        assert_eq!(found.join(", "), expected);
    }
}
