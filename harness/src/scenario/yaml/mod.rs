//! YAML and JSON, read as kubectl reads them, into a tree that remembers where each value stood.

mod events;
mod map;
mod parser;
mod scalar;
mod spellings;
mod survey;
mod write;

use serde_json::Value;

pub(crate) use self::{
    map::Duplicates,
    parser::{parse, parse_one},
    spellings::Spellings,
    write::{maps_in, write, write_compact, write_like},
};
use super::source::{Problem, Span};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Null,
    Text(String),
    /// A number or boolean, with its spelling: where text is wanted, `1.30` is not 1.3.
    Literal {
        value: Box<Value>,
        spelling: String,
    },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::at(self.span, message)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Kind::Map(entries) = &self.kind else {
            return None;
        };
        entries
            .iter()
            .find(|(name, _)| name.text() == Some(key))
            .map(|(_, value)| value)
    }

    /// The value of `key` if there is one, or else this node: the best place for a caret.
    pub fn at(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(self)
    }

    pub fn replace(&mut self, key: &str, value: Self) {
        if let Kind::Map(entries) = &mut self.kind
            && let Some(entry) = entries
                .iter_mut()
                .find(|(name, _)| name.text() == Some(key))
        {
            entry.1 = value;
        }
    }

    pub fn require(&self, key: &str) -> Result<&Node, Problem> {
        self.get(key)
            .ok_or_else(|| self.problem(format!("`{key}` is missing")))
    }

    /// A scalar, as it was written.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) | Kind::Literal { spelling: text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> Result<&[Node], Problem> {
        match &self.kind {
            Kind::List(items) => Ok(items),
            _ => Err(self.mismatch("a list")),
        }
    }

    /// A map's keys and values. A key with nothing after it counts as an empty map.
    pub fn entries(&self) -> Result<&[(Node, Node)], Problem> {
        match &self.kind {
            Kind::Map(entries) => Ok(entries),
            Kind::Null => Ok(&[]),
            _ => Err(self.mismatch("a map")),
        }
    }

    /// Refuses a map with any key but these.
    pub fn only_keys(&self, known: &[&str]) -> Result<(), Problem> {
        for (key, _) in self.entries()? {
            let name = key.text().unwrap_or_default();
            if !known.contains(&name) {
                return Err(Problem::unknown("key", name, known).or_at(key.span));
            }
        }
        Ok(())
    }

    pub fn mismatch(&self, expected: &str) -> Problem {
        let found = match &self.kind {
            Kind::Null => "nothing".to_owned(),
            Kind::Text(text) | Kind::Literal { spelling: text, .. } => format!("`{text}`"),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a map".to_owned(),
        };
        self.problem(format!("expected {expected}, found {found}"))
    }

    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Text(text) => Value::from(text.as_str()),
            Kind::Literal { value, .. } => (**value).clone(),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.json_key(), value.to_json()))
                .collect(),
        }
    }

    /// kubectl turns a key that is not text into text: `on` becomes `true`, `0x10` becomes `16`.
    pub fn json_key(&self) -> String {
        match self.to_json() {
            Value::String(text) => text,
            other => other.to_string(),
        }
    }

    pub fn from_json(value: &Value, span: Span) -> Self {
        let text = |text: &str| Self {
            kind: Kind::Text(text.to_owned()),
            span,
        };
        let kind = match value {
            Value::Null => Kind::Null,
            Value::String(string) => return text(string),
            Value::Array(items) => Kind::List(
                items
                    .iter()
                    .map(|item| Self::from_json(item, span))
                    .collect(),
            ),
            Value::Object(map) => Kind::Map(
                map.iter()
                    .map(|(key, value)| (text(key), Self::from_json(value, span)))
                    .collect(),
            ),
            literal => Kind::literal(literal.clone()),
        };
        Self { kind, span }
    }
}

impl Kind {
    fn literal(value: impl Into<Value>) -> Self {
        let value = Box::new(value.into());
        Self::Literal {
            spelling: value.to_string(),
            value,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::{survey::LIMITS, *};
    use crate::scenario::Source;

    fn read(text: &str) -> Result<Value, Problem> {
        Ok(parse(&Source::new("a.yaml", text), Duplicates::LastWins)?
            .iter()
            .map(Node::to_json)
            .collect())
    }

    #[rstest]
    #[case::octal("mode: 0644", json!([{"mode": 420}]))]
    #[case::booleans("a: yes\nb: 'yes'\nc: off", json!([{"a": true, "b": "yes", "c": false}]))]
    #[case::keys("on: 1\n'no': 2\n80: 3", json!([{"true": 1, "no": 2, "80": 3}]))]
    #[case::whole_floats("a: 2.0\nb: 1.5", json!([{"a": 2, "b": 1.5}]))]
    #[case::dates("a: 2024-01-02", json!([{"a": "2024-01-02"}]))]
    #[case::anchors(
        "a: &x {b: 1}\nc: {<<: *x, d: 2}",
        json!([{"a": {"b": 1}, "c": {"b": 1, "d": 2}}])
    )]
    #[case::crlf("a: |\r\n  x\r\n  z\r\n", json!([{"a": "x\nz\n"}]))]
    #[case::json("{\n\t\"a\": [null, {}, []]\n}", json!([{"a": [null, {}, []]}]))]
    #[case::empty_documents("---\n# none\n---\na: 1\n---\n", json!([{"a": 1}]))]
    #[case::duplicate_keys("a: 1\na: 2", json!([{"a": 2}]))]
    fn reads_as_kubectl_does(#[case] text: &str, #[case] expected: Value) {
        assert_eq!(read(text).unwrap(), expected);
    }

    #[test]
    fn every_case_reads_as_it_does_in_kubectl() {
        let documents = read(include_str!("cases.yaml")).unwrap();
        let cases = documents[0]["cases"].as_array().unwrap();
        assert!(cases.len() > 200);
        for case in cases {
            let expected: Value = serde_json::from_str(case["json"].as_str().unwrap()).unwrap();
            assert_eq!(case["yaml"], expected);
        }
    }

    #[rstest]
    #[case(".inf", "JSON has no number")]
    #[case("!!int 1.5", "not a valid !!int")]
    #[case("!!binary '%'", "base64")]
    #[case("{~: 1}", "expected a key")]
    #[case("{[a]: 1}", "expected a key")]
    #[case("{<<: 1}", "to merge")]
    #[case("&a [*a]", "inside the value")]
    #[case("*a", "unknown anchor")]
    #[case("[- ]", "only valid inside a block")]
    fn what_kubectl_refuses_is_refused_at_its_line(#[case] value: &str, #[case] cause: &str) {
        let problem = read(&format!("a: 1\nb: {value}")).unwrap_err();
        assert_eq!(problem.position().unwrap().1, 2);
        assert!(problem.message().contains(cause), "{problem}");
    }

    #[test]
    fn a_merge_is_no_duplicate_and_own_keys_come_first() {
        let text = "{z: 0, <<: [{c: 1, z: 1}, {c: 2}], d: 3, <<: {d: 4}}";
        let node = parse_one(&Source::new("a.yaml", text)).unwrap();
        assert_eq!(node.to_json().to_string(), r#"{"z":1,"d":4,"c":1}"#);
    }

    #[test]
    fn of_two_equal_keys_only_the_last_is_found() {
        let source = Source::new("a.yaml", "kind: a\nkind: b");
        let documents = parse(&source, Duplicates::LastWins).unwrap();
        assert_eq!(documents[0].at("kind").text(), Some("b"));
    }

    #[test]
    fn a_number_keeps_its_spelling() {
        let node = parse_one(&Source::new("a.yaml", "é: &v 1.30\nb: *v")).unwrap();
        assert_eq!(
            (node.at("é").text(), node.at("b").text()),
            (Some("1.30"), Some("1.30"))
        );
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut text = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..12 {
            let aliases = vec![format!("*a{}", level - 1); 9].join(", ");
            text += &format!("a{level}: &a{level} [{aliases}]\n");
        }
        let problem = read(&text).unwrap_err().to_string();
        assert!(problem.contains("through aliases"), "{problem}");
    }

    #[test]
    fn depth_is_limited() {
        let nested = |depth: usize| format!("{}1{}", "{a: ".repeat(depth), "}".repeat(depth));
        assert!(read(&nested(LIMITS.depth)).is_ok());
        let problem = read(&nested(100_000)).unwrap_err().to_string();
        assert!(problem.contains("200 levels deep"), "{problem}");
    }

    fn json_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            "\\PC*".prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 16, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map("\\PC{0,5}", inner, 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn json_reads_back(value in json_value()) {
            let document = json!({"value": value});
            prop_assert_eq!(read(&document.to_string()).unwrap(), json!([document]));
        }

        #[test]
        fn compact_yaml_reads_back(value in json_value()) {
            let document = json!({"value": value});
            prop_assert_eq!(read(&write_compact(&document)).unwrap(), json!([document]));
        }

        #[test]
        fn every_refusal_has_a_position(text in "[-a1é:&*!|>'\"{}\\[\\], \t\r\n#?]{0,24}") {
            if let Err(problem) = read(&text) {
                prop_assert!(problem.position().is_some());
                prop_assert!(problem.to_string().contains("a.yaml"));
            }
        }
    }
}
