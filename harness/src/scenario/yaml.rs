//! YAML and JSON, read as kubectl reads them, into a tree that remembers where each value stood.

use std::{fmt, sync::Arc};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned};

use super::source::{MAX_FILE_BYTES, Problem, Source, Span};

const MAX_DEPTH: usize = 200;
const MAX_NODES: usize = 20_000_000;
const MAX_ALIASED_NODES: usize = 1_000_000;
/// The parser recurses, with large frames in a debug build; this much stack holds `MAX_DEPTH`.
const PARSER_STACK_BYTES: usize = 256 << 20;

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

/// What to do with two equal keys in a map. kubectl lets the last one win, but in skewer's own
/// files that would lose a step.
#[derive(Clone, Copy)]
pub(crate) enum Duplicates {
    Refuse,
    LastWins,
}

/// The documents of a file, without the empty ones.
pub(crate) fn parse(source: &Arc<Source>, duplicates: Duplicates) -> Result<Vec<Node>, Problem> {
    let parsed = std::thread::scope(|scope| {
        let parser = std::thread::Builder::new()
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, || parse_on_this_thread(source, duplicates))
            .ok()?;
        parser.join().ok()
    });
    let Some(parsed) = parsed else {
        let path = source.path.display();
        return Err(Problem::new(format!("the YAML parser failed on {path}")));
    };
    parsed.map_err(|problem| problem.within(source))
}

/// The only document of a file of skewer's own.
pub(crate) fn parse_one(source: &Arc<Source>) -> Result<Node, Problem> {
    let mut documents = parse(source, Duplicates::Refuse)?.into_iter();
    match (documents.next(), documents.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Problem::at(Span::default(), "the file is empty").within(source)),
        (_, Some(second)) => Err(second
            .problem("expected one YAML document, but a second starts here")
            .within(source)),
    }
}

/// Text that kubectl and [`parse`] read as `value`: YAML, or JSON if the YAML would not read back
/// the same.
pub(crate) fn write(value: &Value) -> String {
    let reads_back = |text: &String| {
        parse_one(&Source::new("", text.as_str())).is_ok_and(|node| node.to_json() == *value)
    };
    serde_saphyr::to_string(value)
        .ok()
        .filter(reads_back)
        .unwrap_or_else(|| format!("{value:#}\n"))
}

fn parse_on_this_thread(source: &Source, duplicates: Duplicates) -> Result<Vec<Node>, Problem> {
    let options = parser_options(duplicates);
    let mut documents: Vec<Node> = serde_saphyr::from_multiple_with_options(&source.text, options)
        .map_err(|error| explain(&error, source))?;
    documents.retain(|document| !matches!(document.kind, Kind::Null));
    for document in &mut documents {
        document.restore_spellings(source)?;
    }
    Ok(documents)
}

fn parser_options(duplicates: Duplicates) -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_nodes = MAX_NODES;
    budget.max_events = 2 * MAX_NODES;
    budget.max_documents = MAX_NODES;
    budget.max_total_scalar_bytes = 2 * MAX_FILE_BYTES as usize;
    budget.max_aliases = MAX_ALIASED_NODES;
    budget.max_anchors = MAX_ALIASED_NODES;
    budget.max_merge_keys = MAX_ALIASED_NODES;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_NODES;
    options.legacy_octal_numbers = true;
    options.emit_comments = false;
    options.with_snippet = false;
    options.duplicate_keys = match duplicates {
        Duplicates::Refuse => DuplicateKeyPolicy::Error,
        Duplicates::LastWins => DuplicateKeyPolicy::LastWins,
    };
    options
}

/// The span of the character at `location`, which counts characters and not bytes.
fn error_span(location: Location, source: &Source) -> Span {
    let characters = location.span().offset() as usize;
    let start = match source.text.char_indices().nth(characters) {
        Some((offset, _)) => offset as u32,
        None => source.text.len() as u32,
    };
    Span {
        start,
        end: start + 1,
    }
}

fn explain(error: &serde_saphyr::Error, source: &Source) -> Problem {
    let span = error
        .location()
        .map_or(Span::default(), |location| error_span(location, source));
    let text = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let cause = text.split(" at line ").next().unwrap_or(&text);
    let problem = Problem::at(span, cause);
    if error.budget_breach().is_some() || cause.contains("limit") || cause.contains("too large") {
        return problem.help(format!(
            "a file may nest {MAX_DEPTH} levels deep and hold {MAX_NODES} values, \
             {MAX_ALIASED_NODES} of them through aliases"
        ));
    }
    problem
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

    /// Gives each number and boolean its spelling in `source`, which the parser does not keep.
    fn restore_spellings(&mut self, source: &Source) -> Result<(), Problem> {
        match &mut self.kind {
            Kind::Literal { spelling, .. } => source.slice(self.span).clone_into(spelling),
            Kind::List(items) => items
                .iter_mut()
                .try_for_each(|item| item.restore_spellings(source))?,
            Kind::Map(entries) => {
                for (key, value) in entries {
                    key.restore_key(source)?;
                    value.restore_spellings(source)?;
                }
            }
            Kind::Null | Kind::Text(_) => {}
        }
        Ok(())
    }

    /// The parser leaves `yes`, `on` and the like as text when they are keys. kubectl reads them as
    /// booleans.
    fn restore_key(&mut self, source: &Source) -> Result<(), Problem> {
        if self.text().is_none() {
            return Err(self.mismatch("a key"));
        }
        match source.slice(self.span) {
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
                self.kind = Kind::literal(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
                self.kind = Kind::literal(false)
            }
            _ => {}
        }
        self.restore_spellings(source)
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

fn span_of(location: Location) -> Span {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(0) as u32;
    Span {
        start,
        end: start + span.byte_len().unwrap_or(0) as u32,
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned {
            value: kind,
            defined,
            ..
        } = Spanned::<Kind>::deserialize(deserializer)?;
        let span = match &kind {
            // A block map has no token of its own to point at.
            Kind::Map(entries) => entries
                .first()
                .map_or(span_of(defined), |(key, _)| key.span),
            _ => span_of(defined),
        };
        Ok(Self { kind, span })
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(KindVisitor)
    }
}

struct KindVisitor;

impl<'de> de::Visitor<'de> for KindVisitor {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Kind, E> {
        Ok(Kind::Null)
    }

    fn visit_none<E>(self) -> Result<Kind, E> {
        Ok(Kind::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Kind, E> {
        Ok(Kind::literal(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Kind, E> {
        Ok(Kind::literal(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Kind, E> {
        Ok(Kind::literal(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Kind, E> {
        // Go writes 2.0 as 2, so kubectl sends an integer.
        let is_whole = value.fract() == 0.0 && value.abs() < 2f64.powi(63);
        Ok(if is_whole {
            Kind::literal(value as i64)
        } else {
            Kind::literal(value)
        })
    }

    fn visit_str<E>(self, text: &str) -> Result<Kind, E> {
        Ok(Kind::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Kind, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Kind::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Kind, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = access.next_entry()? {
            entries.push(entry);
        }
        Ok(Kind::Map(entries))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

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
        assert!(read(&nested(MAX_DEPTH - 1)).is_ok());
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
        fn every_refusal_has_a_position(text in "[-a1é:&*!|>'\"{}\\[\\], \t\r\n#?]{0,24}") {
            if let Err(problem) = read(&text) {
                prop_assert!(problem.position().is_some());
                prop_assert!(problem.to_string().contains("a.yaml"));
            }
        }
    }
}
