//! The fields and values that a schema's rules and unions turn on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{Value, json};

use super::{cel, text};
use crate::{
    check::schema::{RULES, UNIONS, properties},
    model::Json,
    support::pattern,
};

/// A number in a rule is not taken for a length beyond this.
const MAX_SIZE: u64 = 1 << 16;

#[derive(Default)]
pub(in crate::check) struct Hints {
    names: BTreeSet<String>,
    /// The literals, and values just beside them.
    pub values: Vec<Value>,
    /// Of these, those that each field is compared with.
    compared: BTreeMap<String, Vec<Value>>,
    /// Lengths for texts, lists and maps.
    pub sizes: Vec<usize>,
}

impl Hints {
    /// From what these schemas ask of a value as a whole.
    pub fn of<'a>(schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut hints = Self::default();
        for schema in schemas {
            for rule in schema[RULES].items() {
                hints.read_rule(rule["rule"].text());
            }
            hints.read_constraints(schema);
        }
        hints
    }

    pub fn names(&self, field: &str) -> bool {
        self.names.contains(&cel::escaped(field))
    }

    pub fn compared_with(&self, field: &str) -> &[Value] {
        self.compared
            .get(&cel::escaped(field))
            .map_or(&[], Vec::as_slice)
    }

    fn read_rule(&mut self, rule: &str) {
        static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"\.(\w+)\s*(?:[=!<>]=?|in)\s*('[^']*'|"[^"]*"|\[[^\]]*\]|-?[0-9.]+)"#)
        });
        for found in COMPARED.captures_iter(rule) {
            let field = found[1].trim_matches('_').to_owned();
            self.compared
                .entry(field)
                .or_default()
                .extend(literals_in(&found[2]));
        }
        static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.\??(\w+)"));
        for found in NAMED.captures_iter(rule) {
            self.names.insert(found[1].trim_matches('_').to_owned());
        }
        for literal in literals_in(rule) {
            if let Some(word) = literal.as_str() {
                self.values
                    .extend([json!(format!("{word}a")), json!(format!("a{word}"))]);
                if rule.contains("matches") {
                    self.values
                        .extend(text::matching(word, 0, 1).map(Value::from));
                }
            }
            if let Some(size) = literal.as_u64()
                && size <= MAX_SIZE
                && rule.contains("size")
            {
                self.sizes.push(size as usize);
            }
            self.values.push(literal);
        }
    }

    fn read_constraints(&mut self, schema: &Value) {
        let required = schema["required"].items().iter();
        self.names
            .extend(required.map(|it| cel::escaped(it.text())));
        self.values.extend(schema["enum"].items().iter().cloned());
        for key in ["minimum", "maximum", "multipleOf"] {
            self.values.extend(around(&schema[key]));
        }
        if let Some(pattern) = schema["pattern"].as_str() {
            self.values
                .extend(text::matching(pattern, 0, 1).map(Value::from));
        }
        for key in UNIONS {
            match &schema[key] {
                Value::Array(branches) => branches.iter().for_each(|it| self.read_branch(it)),
                branch => self.read_branch(branch),
            }
        }
    }

    fn read_branch(&mut self, branch: &Value) {
        if !branch.is_object() {
            return;
        }
        self.read_constraints(branch);
        self.read_branch(&branch["items"]);
        for (name, inner) in properties(branch) {
            self.names.insert(cel::escaped(name));
            self.read_branch(inner);
        }
    }
}

/// A number, and those just above and below it.
fn around(number: &Value) -> Vec<Value> {
    match (number.as_i64(), number.as_f64()) {
        (Some(whole), _) => [0, 1, -1].map(|it| json!(whole.saturating_add(it))).into(),
        (None, Some(real)) => {
            let whole = [real.ceil(), real.floor()].map(|it| json!(it as i64));
            let near = [real, real + 0.5, real - 0.5, real * 1.01, real * 0.99].map(|it| json!(it));
            near.into_iter().chain(whole).collect()
        }
        (None, None) => Vec::new(),
    }
}

/// The strings and numbers in a rule. Each number is followed by its neighbours.
pub(in crate::check) fn literals_in(rule: &str) -> Vec<Value> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#""""(.*?)"""|'([^']*)'|"([^"]*)"|(?<number>-?\b[0-9]+(?:\.[0-9]+)?)\b"#)
    });
    let mut literals = Vec::new();
    for found in LITERAL.captures_iter(rule) {
        if let Some(number) = found.name("number") {
            literals.extend(around(&number.as_str().parse().unwrap_or_default()));
        } else if let Some(text) = found.iter().skip(1).flatten().next() {
            literals.push(text.as_str().replace(r"\\", r"\").into());
        }
    }
    literals
}
