//! Changes an object that the server refused, guided by what the server said.
//!
//! A failed rule tells which fields it is about, and those are dropped, added
//! or varied until it holds. What cannot be mended is removed, so the search always ends.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{Builder, hints::literals_in, scalar};
use crate::{
    check::schema::{is_required, properties, schema_at},
    model::{FieldPath, Json, Segment},
    support::pattern,
};

const VALUES_TRIED: usize = 6;
/// How far below a rule the fields that it names are looked for.
const RULE_DEPTH: usize = 4;
/// An object without one of these would show little, whatever its schema allows.
const KEPT_AT_THE_TOP: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// One change to try on an object.
struct Edit {
    path: FieldPath,
    /// `None` removes what is at the path.
    value: Option<Value>,
}

impl Edit {
    fn set(path: &FieldPath, value: Value) -> Self {
        Self {
            path: path.clone(),
            value: Some(value),
        }
    }

    fn remove(path: &FieldPath) -> Self {
        Self {
            path: path.clone(),
            value: None,
        }
    }

    /// Returns whether the path could be reached.
    fn apply(self, object: &mut Value) -> bool {
        let Some(value) = self.value else {
            return self.path.remove(object).is_some();
        };
        let Some(place) = self.path.make(object) else {
            return false;
        };
        *place = value;
        true
    }
}

pub(in crate::check) struct Repair<'a> {
    schema: &'a Value,
    /// The edits made so far. None is made twice.
    tried: HashSet<String>,
    /// The fields that it added for a rule, which it does not take out again for one.
    added: Vec<FieldPath>,
}

impl<'a> Repair<'a> {
    pub fn new(schema: &'a Value) -> Self {
        Self {
            schema,
            tried: HashSet::new(),
            added: Vec::new(),
        }
    }

    /// Makes one new change for each of the `fields` that `message` blames. Returns whether the
    /// object changed.
    pub fn mend(&mut self, object: &mut Value, fields: &[String], message: &str) -> bool {
        let before = object.clone();
        let mut places: Vec<FieldPath> = fields
            .iter()
            .map(|field| self.locate(object, field))
            .collect();
        // The server's causes come in the random order of a Go map, so they are sorted. Later list
        // items go first, since a removal shifts the items after it.
        places.sort_by_cached_key(|place| std::cmp::Reverse(place.to_string()));
        places.dedup();
        for place in &places {
            let is_changed_already = place.get(object) != place.get(&before);
            if !is_changed_already {
                self.mend_place(object, place, message);
            }
        }
        *object != before
    }

    /// Makes an edit for each rule that failed at `place`. If there is none to make, it edits the
    /// value itself, or else the nearest value around it that has an edit left.
    fn mend_place(&mut self, object: &mut Value, place: &FieldPath, message: &str) {
        let before = object.clone();
        let mut is_mended = false;
        for rule in self.failed_rules(place, message) {
            let mut edits = self.edits_for_rule(object, place, rule);
            // A second edit to one field would undo the first before the server has seen it.
            edits.retain(|edit| edit.path.get(object) == edit.path.get(&before));
            is_mended |= self.apply_first_untried(edits, object);
        }
        if is_mended {
            return;
        }
        let mut place = place.clone();
        while !self.apply_first_untried(self.edits_at(object, &place), object) {
            let Some((parent, _)) = place.split_last() else {
                return;
            };
            place = parent;
        }
    }

    /// Returns whether it made an edit. Edits that would change nothing are skipped.
    fn apply_first_untried(&mut self, edits: Vec<Edit>, object: &mut Value) -> bool {
        for edit in edits {
            let Edit { path, value } = &edit;
            let is_change = path.get(object) != value.as_ref();
            if is_change && self.tried.insert(format!("{path} {value:?}")) {
                if path.get(object).is_none() {
                    self.added.push(path.clone());
                }
                return edit.apply(object);
            }
        }
        false
    }

    /// The path of a field that the server wrote as `spec.list[0].map[key]`. It ends before the
    /// first part that the object lacks, unless the schema requires that part.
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
                    if map.contains_key(part) || is_required(self.schema_at(&path), part) =>
                {
                    path.field(part)
                }
                _ => break,
            };
        }
        path
    }

    fn schema_at(&self, path: &FieldPath) -> &'a Value {
        schema_at(self.schema, path)
    }

    fn failed_rules(&self, place: &FieldPath, message: &str) -> Vec<&'a str> {
        let rules = self.schema_at(place)["x-kubernetes-validations"]
            .items()
            .iter();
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
                let is_kept = parent.segments().is_empty() && KEPT_AT_THE_TOP.contains(&&**name);
                !is_kept && !is_required(self.schema_at(&parent), name)
            }
            Some(_) => true,
            None => false,
        }
    }

    /// Edits to the fields that a rule names: first removals, then additions, then other values.
    fn edits_for_rule(&self, object: &Value, place: &FieldPath, rule: &str) -> Vec<Edit> {
        let (present, absent): (Vec<_>, Vec<_>) = self
            .fields_in_rule(object, place, rule)
            .into_iter()
            .partition(|path| path.get(object).is_some());

        let removals = present
            .iter()
            .filter(|path| self.is_optional(path) && !self.added.contains(path))
            .map(Edit::remove);
        let additions = absent
            .iter()
            .rev()
            .map(|path| Edit::set(path, self.smallest(path)));
        // Every item of a list may need the rule's literal, so none loses it before all have it.
        let named = || present.iter().chain([place]);
        let likely = named().flat_map(|path| self.likely_values(path, rule));
        let plain = named().flat_map(|path| self.plain_values(path));
        removals
            .chain(additions)
            .chain(likely)
            .chain(plain)
            .collect()
    }

    /// The declared fields below `place` whose names occur in `rule`.
    fn fields_in_rule(&self, object: &Value, place: &FieldPath, rule: &str) -> Vec<FieldPath> {
        let mut parents = Vec::new();
        objects_below(object, place.clone(), RULE_DEPTH, &mut parents);
        let mut fields = Vec::new();
        for name in names_in_rule(rule) {
            for parent in &parents {
                if self.schema_at(parent)["properties"].get(name).is_some() {
                    fields.push(parent.field(name));
                }
            }
        }
        fields
    }

    /// The minimal value for `path`, except that a list has at least one item.
    fn smallest(&self, path: &FieldPath) -> Value {
        match Builder::MINIMAL.build(self.schema_at(path)) {
            Value::Array(items) if items.is_empty() => {
                [Builder::MINIMAL.build(&self.schema_at(path)["items"])].into()
            }
            value => value,
        }
    }

    /// Edits that give a scalar its default, or a literal from `rule`.
    fn likely_values(&self, path: &FieldPath, rule: &str) -> Vec<Edit> {
        let Some(schema) = self.scalar_schema_at(path) else {
            return Vec::new();
        };
        let default = schema.get("default").cloned();
        default
            .into_iter()
            .chain(literals_in(rule))
            .filter(|value| scalar::allows(schema, value))
            .take(VALUES_TRIED)
            .map(|value| Edit::set(path, value))
            .collect()
    }

    fn plain_values(&self, path: &FieldPath) -> Vec<Edit> {
        let Some(schema) = self.scalar_schema_at(path) else {
            return Vec::new();
        };
        (0..2)
            .flat_map(|variant| scalar::candidates(schema, variant).take(VALUES_TRIED))
            .map(|value| Edit::set(path, value))
            .collect()
    }

    fn scalar_schema_at(&self, path: &FieldPath) -> Option<&'a Value> {
        Some(self.schema_at(path)).filter(|it| !matches!(it["type"].text(), "object" | "array"))
    }

    /// Edits that replace the value at `place`, and last the one that removes it.
    fn edits_at(&self, object: &Value, place: &FieldPath) -> Vec<Edit> {
        if place.segments().is_empty() {
            return Vec::new();
        }
        let set = |value| Edit::set(place, value);
        let mut edits = match place.get(object) {
            None => vec![set(self.smallest(place))],
            Some(Value::Array(items)) => {
                let only_first = items.iter().take(1).cloned().collect();
                vec![set(only_first), set(self.smallest(place))]
            }
            Some(Value::Object(_)) => small_objects(self.schema_at(place))
                .into_iter()
                .map(set)
                .collect(),
            Some(_) => {
                let likely = self.likely_values(place, "").into_iter();
                likely.chain(self.plain_values(place)).collect()
            }
        };
        if self.is_optional(place) {
            edits.push(Edit::remove(place));
        }
        edits
    }
}

/// The field names in a CEL rule, last first. Those that it tests with `has` come before the rest.
fn names_in_rule(rule: &str) -> Vec<&str> {
    static TESTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"has\([\w.]*\.(\w+)\)"));
    static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.\??(\w+)"));
    let last_first = |regex: &Regex| {
        let mut names: Vec<&str> = regex
            .captures_iter(rule)
            .filter_map(|found| found.get(1))
            .map(|name| name.as_str().trim_matches('_'))
            .collect();
        names.reverse();
        names
    };
    [last_first(&TESTED), last_first(&NAMED)].concat()
}

/// Variants of the minimal object, and then the minimal object with one field added.
fn small_objects(schema: &Value) -> Vec<Value> {
    let mut objects: Vec<Value> = (0..3)
        .map(|variant| Builder::variant(variant).build(schema))
        .collect();
    for (name, field_schema) in properties(schema).take(VALUES_TRIED) {
        if let Value::Object(mut fields) = Builder::MINIMAL.build(schema) {
            fields.insert(name.clone(), Builder::MINIMAL.build(field_schema));
            objects.push(fields.into());
        }
    }
    objects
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
    if depth > 0 {
        for path in inside {
            objects_below(root, path, depth - 1, found);
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn schema(rule: &str) -> Value {
        let text = json!({"type": "string"});
        let spec = json!({
            "type": "object",
            "required": ["kind"],
            "properties": {"a": text, "b": text, "kind": text},
            "x-kubernetes-validations": [
                {"rule": rule, "message": "wrong"},
                {"rule": "has(self.kind)", "message": "unmet"},
            ],
        });
        json!({"type": "object", "properties": {"spec": spec}})
    }

    #[rstest]
    #[case(
        "has(self.a) != has(self.b)",
        json!({"kind": "k", "a": "x", "b": "x"}),
        json!({"kind": "k", "a": "x"})
    )]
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
    fn a_rule_that_needs_two_fields_gets_both() {
        let schema = schema("has(self.a) && has(self.b)");
        let mut object = json!({"spec": {"kind": "k"}});
        let mut repair = Repair::new(&schema);
        for _ in 0..2 {
            repair.mend(&mut object, &["spec".into()], "wrong");
        }
        assert_eq!(object["spec"], json!({"kind": "k", "a": "one", "b": "one"}));
    }

    #[test]
    fn a_field_beside_the_spec_can_go() {
        let schema = json!({
            "properties": {"spec": {}, "proxy": {}},
            "x-kubernetes-validations": [{"rule": "!has(self.proxy) || !has(self.spec)", "message": "wrong"}],
        });
        let mut object = json!({"spec": {}, "proxy": {}});
        Repair::new(&schema).mend(&mut object, &[String::new()], "wrong");
        assert_eq!(object, json!({"spec": {}}));
    }

    #[test]
    fn each_item_gets_the_literal_that_all_need() {
        let list = json!({
            "type": "array",
            "items": {"type": "object", "required": ["a"], "properties": {"a": {"type": "string"}}},
            "x-kubernetes-validations": [{"rule": "self.all(it, it.a == 'right')", "message": "wrong"}],
        });
        let schema = json!({"properties": {"spec": list}});
        let mut object = json!({"spec": [{"a": "x"}, {"a": "y"}]});
        let mut repair = Repair::new(&schema);
        for _ in 0..2 {
            repair.mend(&mut object, &["spec".into()], "wrong");
        }
        assert_eq!(object["spec"], json!([{"a": "right"}, {"a": "right"}]));
    }

    #[test]
    fn it_gives_up_on_a_rule_that_never_holds() {
        let schema = schema("self.a == self.b && false");
        let mut object = json!({"spec": {"kind": "k"}});
        let mut repair = Repair::new(&schema);
        let rounds = (0..200)
            .take_while(|_| repair.mend(&mut object, &["spec".into()], "wrong"))
            .count();
        assert!((1..200).contains(&rounds), "{rounds}");
    }
}
