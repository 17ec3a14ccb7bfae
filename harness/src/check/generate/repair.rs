//! Changes an object that the server refused, guided by what the server said.
//!
//! CEL is not evaluated. A failed rule tells which fields it is about, and those are dropped, added or
//! varied until it holds. What cannot be mended is removed, so the search always ends.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{Builder, inner, is_required, member, properties, scalar};
use crate::{
    model::{FieldPath, Json, Segment},
    support::pattern,
};

const VALUES_TRIED: usize = 6;
/// How far below a rule the fields that it names are looked for.
const RULE_DEPTH: usize = 4;

/// A value for a path, or `None` to remove it.
type Edit = (FieldPath, Option<Value>);

pub(in crate::check) struct Repair<'a> {
    schema: &'a Value,
    tried: HashSet<String>,
}

impl<'a> Repair<'a> {
    pub fn new(schema: &'a Value) -> Self {
        Self {
            schema,
            tried: HashSet::new(),
        }
    }

    /// Makes one new change for each of the `fields` that `message` blames, and says whether it could.
    pub fn mend(&mut self, object: &mut Value, fields: &[String], message: &str) -> bool {
        let before = object.clone();
        let mut places: Vec<FieldPath> = fields
            .iter()
            .map(|field| self.locate(object, field))
            .collect();
        // Go's maps order the server's causes. Later items first, since a removal shifts them.
        places.sort_by_cached_key(|place| std::cmp::Reverse(place.to_string()));
        places.dedup();
        for place in &places {
            if place.get(object) != place.get(&before) {
                continue;
            }
            let rules = self.failed_rules(place, message);
            let mut is_mended = false;
            for rule in &rules {
                is_mended |= self.make_first(self.edits_for_rule(object, place, rule), object);
            }
            let mut outer = Some(place.clone()).filter(|_| !is_mended);
            while let Some(place) = outer
                .take()
                .filter(|place| !self.make_first(self.edits_at(object, place), object))
            {
                outer = place.split_last().map(|(parent, _)| parent);
            }
        }
        *object != before
    }

    fn make_first(&mut self, edits: Vec<Edit>, object: &mut Value) -> bool {
        let is_new = |(path, value): &Edit| {
            path.get(object) != value.as_ref() && self.tried.insert(format!("{path} {value:?}"))
        };
        match edits.into_iter().find(is_new) {
            Some((path, Some(value))) => path.make(object).map(|place| *place = value).is_some(),
            Some((path, None)) => path.remove(object).is_some(),
            None => false,
        }
    }

    /// The server writes `spec.list[0].map[key]`. The path ends at the first part that is missing.
    fn locate(&self, object: &Value, field: &str) -> FieldPath {
        let mut parts = field
            .split(['.', '[', ']'])
            .filter(|part| !part.is_empty())
            .peekable();
        let mut path = FieldPath::default();
        // Up to 1.30, an error from the status subresource leaves `status` out.
        if object.get("status").is_some() && parts.peek() != Some(&"status") {
            path = path.field("status");
        }
        for part in parts {
            path = match (path.get(object), part.parse()) {
                (Some(Value::Array(items)), Ok(index)) if index < items.len() => {
                    path.join(Segment::Index(index))
                }
                (Some(Value::Object(map)), _)
                    if map.contains_key(part) || is_required(self.at(&path), part) =>
                {
                    path.field(part)
                }
                _ => break,
            };
        }
        path
    }

    fn at(&self, path: &FieldPath) -> &'a Value {
        path.segments().iter().fold(self.schema, inner)
    }

    fn failed_rules(&self, place: &FieldPath, message: &str) -> Vec<&'a str> {
        let rules = self.at(place)["x-kubernetes-validations"].items().iter();
        let has_failed = |rule: &&Value| {
            let words = rule["message"].as_str().unwrap_or(rule["rule"].text());
            message.contains(words.trim()) || rule.get("messageExpression").is_some()
        };
        rules
            .filter(has_failed)
            .map(|rule| rule["rule"].text())
            .collect()
    }

    fn is_optional(&self, path: &FieldPath) -> bool {
        match path.split_last() {
            Some((parent, Segment::Field(name))) => {
                !is_required(self.at(&parent), name) && !parent.segments().is_empty()
            }
            other => other.is_some(),
        }
    }

    fn edits_for_rule(&self, object: &Value, place: &FieldPath, rule: &str) -> Vec<Edit> {
        static TESTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"has\([\w.]*\.(\w+)\)"));
        static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.\??(\w+)"));
        let names_in = |regex: &Regex| -> Vec<&str> {
            let found = regex.captures_iter(rule).filter_map(|found| found.get(1));
            found.map(|name| name.as_str().trim_matches('_')).collect()
        };
        // The fields whose presence it tests come first, and of those the last.
        let names: Vec<&str> = names_in(&TESTED)
            .into_iter()
            .rev()
            .chain(names_in(&NAMED).into_iter().rev())
            .collect();
        let mut places = Vec::new();
        objects_below(object, place.clone(), RULE_DEPTH, &mut places);
        let fields = names.iter().flat_map(|name| {
            places
                .iter()
                .filter(move |place| self.at(place)["properties"].get(name).is_some())
                .map(move |place| place.field(name))
        });
        let (present, absent): (Vec<_>, Vec<_>) =
            fields.partition(|path| path.get(object).is_some());

        let drops = present
            .iter()
            .filter(|path| self.is_optional(path))
            .map(|path| (path.clone(), None));
        let adds = absent
            .iter()
            .rev()
            .map(|path| (path.clone(), Some(self.smallest(path))));
        let changes = present
            .iter()
            .chain([place])
            .flat_map(|path| self.other_values(path, rule));
        drops.chain(adds).chain(changes).collect()
    }

    /// The least that is not empty.
    fn smallest(&self, path: &FieldPath) -> Value {
        match Builder::MINIMAL.build(self.at(path)) {
            Value::Array(items) if items.is_empty() => {
                [Builder::MINIMAL.build(&self.at(path)["items"])].into()
            }
            value => value,
        }
    }

    fn other_values(&self, path: &FieldPath, rule: &str) -> Vec<Edit> {
        static LITERAL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"'([^']*)'|"([^"]*)"|\b([0-9]+)\b"#));
        let schema = self.at(path);
        if matches!(schema["type"].text(), "object" | "array") {
            return Vec::new();
        }
        let literals = LITERAL.captures_iter(rule).flat_map(|found| {
            match (found.get(1).or(found.get(2)), found.get(3)) {
                (Some(text), _) => vec![Value::from(text.as_str())],
                (_, number) => {
                    let number = number
                        .and_then(|number| number.as_str().parse::<i32>().ok())
                        .map(i64::from);
                    number
                        .into_iter()
                        .flat_map(|number| [number, number + 1])
                        .map(Value::from)
                        .collect()
                }
            }
        });
        let likely = schema
            .get("default")
            .cloned()
            .into_iter()
            .chain(literals)
            .filter(|it| scalar::allows(schema, it));
        let plain = (0..2).flat_map(|variant| {
            scalar::candidates(schema, &Value::Null, variant).take(VALUES_TRIED)
        });
        likely
            .take(VALUES_TRIED)
            .chain(plain)
            .map(|value| (path.clone(), Some(value)))
            .collect()
    }

    fn edits_at(&self, object: &Value, place: &FieldPath) -> Vec<Edit> {
        let (schema, set) = (self.at(place), |value| (place.clone(), Some(value)));
        let mut edits = match place.get(object) {
            _ if place.segments().is_empty() => return Vec::new(),
            None => vec![set(self.smallest(place))],
            Some(Value::Array(items)) => vec![
                set(items.iter().take(1).cloned().collect()),
                set(self.smallest(place)),
            ],
            Some(Value::Object(_)) => {
                let with = |(name, _): (&String, _)| {
                    let mut value = Builder::MINIMAL.build(schema);
                    value
                        .as_object_mut()?
                        .insert(name.clone(), Builder::MINIMAL.build(member(schema, name)));
                    Some(value)
                };
                let variants = (0..3).map(|variant| Builder::variant(variant).build(schema));
                variants
                    .chain(properties(schema).take(VALUES_TRIED).filter_map(with))
                    .map(set)
                    .collect()
            }
            Some(_) => self.other_values(place, ""),
        };
        edits.extend(self.is_optional(place).then(|| (place.clone(), None)));
        edits
    }
}

/// The paths of the objects at and below `at`, outermost first.
fn objects_below(root: &Value, at: FieldPath, depth: usize, found: &mut Vec<FieldPath>) {
    let inside: Vec<FieldPath> = match at.get(root) {
        Some(Value::Array(items)) => (0..items.len())
            .map(|index| at.join(Segment::Index(index)))
            .collect(),
        Some(Value::Object(map)) => {
            found.push(at.clone());
            map.keys().map(|name| at.field(name)).collect()
        }
        _ => return,
    };
    inside
        .into_iter()
        .filter(|_| depth > 0)
        .for_each(|path| objects_below(root, path, depth - 1, found));
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn schema(rule: &str) -> Value {
        let text = json!({"type": "string"});
        let rules = json!([{"rule": rule, "message": "wrong"}, {"rule": "has(self.kind)", "message": "unmet"}]);
        let fields = json!({"a": text, "b": text, "kind": text});
        let spec = json!({"type": "object", "required": ["kind"], "properties": fields, "x-kubernetes-validations": rules});
        json!({"type": "object", "properties": {"spec": spec}})
    }

    #[rstest]
    #[case("has(self.a) != has(self.b)", json!({"kind": "k", "a": "x", "b": "x"}), json!({"kind": "k", "a": "x"}))]
    #[case("has(self.a) != has(self.b)", json!({"kind": "k"}), json!({"kind": "k", "a": "one"}))]
    #[case("self.kind == 'Right'", json!({"kind": "k"}), json!({"kind": "Right"}))]
    fn a_rule_says_what_to_change(
        #[case] rule: &str,
        #[case] refused: Value,
        #[case] mended: Value,
    ) {
        let mut object = json!({"spec": refused});
        assert!(Repair::new(&schema(rule)).mend(
            &mut object,
            &["spec".into()],
            "spec: Invalid value: wrong"
        ));
        assert_eq!(object["spec"], mended);
    }

    #[test]
    fn it_gives_up_on_a_rule_that_never_holds() {
        let (schema, mut object) = (
            schema("self.a == self.b && false"),
            json!({"spec": {"kind": "k"}}),
        );
        let mut repair = Repair::new(&schema);
        let rounds = (0..200)
            .take_while(|_| repair.mend(&mut object, &["spec".into()], "wrong"))
            .count();
        assert!((1..200).contains(&rounds), "{rounds}");
    }
}
