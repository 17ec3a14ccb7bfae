//! The changes between two schemas: their fields, types, rules and list types.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{
    Changes, Kind, Verdict, definition::item_with, described, differing_keys,
    embedded::is_embedded, keywords, shown, shown_beside,
};
use crate::{
    check::compare::ENVELOPE,
    check::schema::{
        EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVES, Part, RULES,
        SchemaPath, has_unique_items, is_atomic, is_open, is_required, list_keys, map_values,
        member, properties,
    },
    model::{FieldPath, Json},
    support::counted,
};

const PROSE: [&str; 4] = ["description", "title", "example", "externalDocs"];
/// The keys that are compared by what they mean together, and not one by one.
const STRUCTURE: [&str; 12] = [
    "type",
    INT_OR_STRING,
    "properties",
    "additionalProperties",
    "items",
    "required",
    PRESERVES,
    EMBEDDED,
    LIST_TYPE,
    LIST_KEYS,
    MAP_TYPE,
    RULES,
];
const TAKES_MORE: &str = "it accepts all that it did";

/// What an open object has for the schema of a field that it does not name.
static ANYTHING: LazyLock<Value> = LazyLock::new(|| json!({PRESERVES: true}));

/// One place in both schemas.
struct Node<'a> {
    old: &'a Value,
    new: &'a Value,
    path: SchemaPath,
    at: FieldPath,
    /// Whether, in both releases, one manager owns the whole of something around it.
    is_owned_whole: bool,
    is_in_embedded_type: bool,
    crd: &'a str,
}

impl<'a> Node<'a> {
    fn inner(&self, old: &'a Value, new: &'a Value, part: Part) -> Self {
        let at = match &part {
            Part::Field(name) => self.at.field("properties").field(name),
            Part::Item => self.at.field("items"),
            Part::Entry => self.at.field("additionalProperties"),
        };
        Self {
            old,
            new,
            path: self.path.join(part),
            at,
            is_owned_whole: self.is_owned_whole || (is_atomic(self.old) && is_atomic(self.new)),
            is_in_embedded_type: self.has_embedded_fields(),
            crd: self.crd,
        }
    }

    fn has_embedded_fields(&self) -> bool {
        self.is_in_embedded_type || is_embedded(self.old, self.crd)
    }
}

struct Walk<'a, 'b> {
    changes: &'a mut Changes<'b>,
    /// Where the prose differs.
    prose: Vec<FieldPath>,
}

impl Changes<'_> {
    pub(super) fn of_schema(&mut self, at: &FieldPath, old: &Value, new: &Value) {
        let crd = self.crd;
        let mut walk = Walk {
            changes: self,
            prose: Vec::new(),
        };
        walk.visit(&Node {
            old,
            new,
            path: SchemaPath::default(),
            at: at.clone(),
            is_owned_whole: false,
            is_in_embedded_type: false,
            crd,
        });
        let prose = walk.prose;
        if let Some(first) = prose.first() {
            let text = format!(
                "the documentation of {} changes",
                counted(prose.len(), "field")
            );
            let verdict = Verdict::harmless("the server does not act on it");
            self.add(first, Kind::Other, text, verdict);
        }
    }
}

impl Walk<'_, '_> {
    /// `key` is where in the node it is.
    fn add(&mut self, node: &Node<'_>, key: &str, kind: Kind, text: String, verdict: Verdict) {
        let change = self.changes.add(&node.at.field(key), kind, text, verdict);
        change.path = Some(node.path.clone());
        change.is_in_embedded_type = node.is_in_embedded_type;
    }

    fn visit(&mut self, node: &Node<'_>) {
        let keys = differing_keys(node.old, node.new);
        if keys.is_empty() || !self.has_comparable_type(node) {
            return;
        }
        if let Some(key) = keys.iter().find(|key| PROSE.contains(key)) {
            self.prose.push(node.at.field(key));
        }
        for key in keys {
            if !PROSE.contains(&key) && !STRUCTURE.contains(&key) {
                self.keyword(node, key);
            }
        }
        self.rules(node);
        self.topology(node);
        self.openness(node);
        self.required(node);
        self.fields(node);
        for (key, part) in [("items", Part::Item), ("additionalProperties", Part::Entry)] {
            let old = match &node.old[key] {
                Value::Object(_) => &node.old[key],
                _ if part == Part::Entry && is_open(node.old) => &ANYTHING,
                _ => continue,
            };
            if node.new[key].is_object() {
                self.visit(&node.inner(old, &node.new[key], part));
            }
        }
    }

    /// A type that refuses the old values is one change, whatever comes with it.
    fn has_comparable_type(&mut self, node: &Node<'_>) -> bool {
        let [old, new] = [node.old, node.new].map(type_of);
        if old == new {
            return true;
        }
        let text = format!("its type goes from {old} to {new}");
        let is_wider = matches!(
            (old, new),
            (_, "any") | ("integer", "number") | ("integer" | "string", "int-or-string")
        );
        if is_wider {
            self.add(
                node,
                "type",
                Kind::Other,
                text,
                Verdict::harmless(TAKES_MORE),
            );
        } else {
            let kind = Kind::Keyword {
                key: "type",
                was_stated: old != "any",
            };
            self.add(node, "type", kind, text, Verdict::untried());
        }
        is_wider
    }

    fn keyword(&mut self, node: &Node<'_>, key: &str) {
        if keywords::is_part_of_another(key, node.old, node.new) {
            return;
        }
        match keywords::compare(key, node.old, node.new) {
            Some((kind, text, verdict)) => self.add(node, key, kind, text, verdict),
            None => {
                let (old, new) = (&node.old[key], &node.new[key]);
                self.changes.add_unknown(&node.at, key, old, new).path = Some(node.path.clone());
            }
        }
    }

    fn rules(&mut self, node: &Node<'_>) {
        let [old, new] = [node.old, node.new].map(|schema| schema[RULES].items());
        let is_kept = |rule: &Value| new.iter().any(|it| is_same_rule(it, rule));
        let removed: Vec<&Value> = old.iter().filter(|rule| !is_kept(rule)).collect();
        for rule in new {
            let source = shown_beside(&rule["rule"], removed.iter().map(|it| &it["rule"]));
            let (kind, text, verdict) = match old.iter().find(|it| is_same_rule(it, rule)) {
                Some(before) if before == rule => continue,
                Some(_) => {
                    let verdict = Verdict::harmless("it refuses what it did");
                    (
                        Kind::Other,
                        format!("the rule {source} is reworded"),
                        verdict,
                    )
                }
                None => {
                    let kind = Kind::Rule {
                        rule: rule.clone(),
                        replaces_another: !removed.is_empty(),
                    };
                    (
                        kind,
                        format!("the rule {source} is added"),
                        Verdict::untried(),
                    )
                }
            };
            let at = item_with(&node.at.field(RULES), "rule", &rule["rule"]).field("rule");
            let change = self.changes.add(&at, kind, text, verdict);
            change.path = Some(node.path.clone());
            change.is_in_embedded_type = node.is_in_embedded_type;
        }
        for rule in removed {
            let source = shown_beside(&rule["rule"], new.iter().map(|it| &it["rule"]));
            let text = format!("the rule {source} is removed");
            self.add(
                node,
                RULES,
                Kind::Other,
                text,
                Verdict::harmless(TAKES_MORE),
            );
        }
    }

    fn topology(&mut self, node: &Node<'_>) {
        let keys = [LIST_TYPE, LIST_KEYS, MAP_TYPE];
        let Some(key) = keys.into_iter().find(|it| node.old[it] != node.new[it]) else {
            return;
        };
        let [old, new] = [node.old, node.new].map(topology_of);
        if old == new {
            let text = described(key, &node.old[key], &node.new[key]);
            let verdict = Verdict::Harmless(format!("it was and is {new}"));
            return self.add(node, key, Kind::Other, text, verdict);
        }
        let verdict = if node.is_owned_whole && !has_unique_items(node.new) {
            Verdict::harmless("it is inside something that one manager owns whole")
        } else {
            Verdict::untried()
        };
        let text = format!("it goes from {old} to {new}");
        self.add(node, key, Kind::Topology, text, verdict);
    }

    fn openness(&mut self, node: &Node<'_>) {
        let takes_any_key = |schema| is_open(schema) || map_values(schema).is_some();
        for key in [PRESERVES, EMBEDDED, "additionalProperties"] {
            let (old, new) = (&node.old[key], &node.new[key]);
            if old == new || (old.is_object() && new.is_object()) {
                continue;
            }
            let is_dropped = !matches!(old, Value::Null | Value::Bool(false));
            let is_narrower = match key {
                EMBEDDED => (*old == true) != (*new == true),
                _ => is_dropped && !takes_any_key(node.new),
            };
            let text = match (old.is_object(), new.is_object()) {
                (true, _) => "it is no longer a map".to_owned(),
                (_, true) => "it becomes a map".to_owned(),
                _ => described(key, old, new),
            };
            if is_narrower {
                self.add(node, key, Kind::Closed, text, Verdict::untried());
            } else {
                let verdict = Verdict::harmless("it keeps every key that it did");
                self.add(node, key, Kind::Other, text, verdict);
            }
        }
    }

    fn required(&mut self, node: &Node<'_>) {
        let mut add = |name: &str, kind, text: &str, verdict| {
            let at = node.at.field("required");
            let change = self.changes.add(&at, kind, text.to_owned(), verdict);
            change.path = Some(node.path.field(name));
            change.is_in_embedded_type = node.has_embedded_fields();
        };
        for name in node.new["required"].items().iter().map(Json::text) {
            let verdict = match member(node.new, name).get("default") {
                _ if is_required(node.old, name) => continue,
                Some(_) => Verdict::harmless("its default fills it in"),
                None => Verdict::untried(),
            };
            add(name, Kind::Required, "it becomes required", verdict);
        }
        for name in node.old["required"].items().iter().map(Json::text) {
            if !is_required(node.new, name) && !member(node.new, name).is_null() {
                add(
                    name,
                    Kind::Other,
                    "it becomes optional",
                    Verdict::harmless(TAKES_MORE),
                );
            }
        }
    }

    fn fields(&mut self, node: &Node<'_>) {
        let is_new = |name: &str| node.old["properties"].get(name).is_none();
        let added = properties(node.new).filter(|(name, _)| is_new(name));
        for (name, _) in properties(node.old).chain(added) {
            let [old, new] = [node.old, node.new].map(|schema| member(schema, name));
            let mut field = node.inner(old, new, Part::Field(name.clone()));
            let is_envelope = (node.path.0.is_empty() || node.new[EMBEDDED] == true)
                && ENVELOPE.contains(&name.as_str());
            let mut add = |kind, text: &str, verdict| {
                let change = self.changes.add(&field.at, kind, text.to_owned(), verdict);
                change.path = Some(field.path.clone());
                change.is_in_embedded_type = field.is_in_embedded_type;
            };
            match (old.is_null(), new.is_null()) {
                (false, false) => self.visit(&field),
                (false, true) if is_envelope || is_open(node.new) => {
                    let verdict = Verdict::harmless("the server keeps it all the same");
                    add(Kind::Other, "it is no longer declared", verdict);
                }
                (false, true) => add(Kind::FieldRemoved, "it is removed", Verdict::untried()),
                (true, _) if is_envelope => {
                    let verdict = Verdict::harmless("every object has it");
                    add(Kind::Other, "it is now declared", verdict);
                    let bare =
                        json!({"type": new["type"], "properties": {"name": {"type": "string"}}});
                    if new["properties"].get("name").is_some() {
                        self.visit(&Node {
                            old: &bare,
                            ..field
                        });
                    }
                }
                (true, _) if is_open(node.old) => {
                    field.old = &ANYTHING;
                    self.visit(&field);
                }
                (true, _) if new.get("default").is_some() => {
                    let text = format!("it is added, with the default {}", shown(&new["default"]));
                    add(Kind::Default, &text, Verdict::untried());
                }
                // That it is required is the change.
                (true, _) if is_required(node.new, name) => {}
                (true, _) => {
                    let verdict = Verdict::harmless("it is optional, and no object has it yet");
                    add(Kind::FieldAdded, "it is added", verdict);
                }
            }
        }
    }
}

fn type_of(schema: &Value) -> &str {
    match schema["type"].text() {
        _ if schema[INT_OR_STRING] == true => "int-or-string",
        "" => "any",
        named => named,
    }
}

fn topology_of(schema: &Value) -> String {
    let mut keys = list_keys(schema);
    keys.sort_unstable();
    match schema[LIST_TYPE].text() {
        _ if is_atomic(schema) => "atomic".to_owned(),
        "set" => "a set".to_owned(),
        "map" => format!("a list keyed by {}", keys.join(" and ")),
        _ => "granular".to_owned(),
    }
}

fn is_same_rule(one: &Value, other: &Value) -> bool {
    let [words, other_words] = [one, other].map(|it| it["rule"].text().split_whitespace());
    words.eq(other_words) && (one["optionalOldSelf"] == true) == (other["optionalOldSelf"] == true)
}
