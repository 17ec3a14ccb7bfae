//! The scalars that a schema allows.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::{Value, json};

use super::{Hints, solve::MAX_BYTES, text};
use crate::{
    check::schema::{INT_OR_STRING, count},
    model::Json,
    support::pattern,
};

/// A pattern is not followed for longer than this.
const MAX_PATTERN_LENGTH: usize = 1 << 16;
/// Texts that rules and patterns tend to tell apart.
const ODD_TEXTS: [&str; 18] = [
    "a",
    "Upper",
    "a-b",
    "a_b",
    "a b",
    "*",
    "0",
    "-1",
    "0s",
    "1500ms",
    "1.5s",
    "9999h",
    "1Gi",
    "50%",
    "192.0.2.1",
    "192.0.2.0/24",
    "2001:db8::1",
    "",
];

/// Whether `value` meets the keywords of `schema`, but for its format. The items and fields inside
/// it are not checked.
pub(super) fn allows(schema: &Value, value: &Value) -> bool {
    broken_keywords(schema, value).is_empty() && !schema["not"]["enum"].items().contains(value)
}

pub(super) fn broken_keywords(schema: &Value, value: &Value) -> Vec<&'static str> {
    let is_in_enum = schema["enum"]
        .as_array()
        .is_none_or(|all| all.contains(value));
    let mut keywords = vec![("type", has_type(schema, value)), ("enum", is_in_enum)];
    if let Some(text) = value.as_str() {
        let length = text.chars().count();
        keywords.extend([
            (
                "minLength",
                count(schema, "minLength").is_none_or(|it| length >= it),
            ),
            (
                "maxLength",
                count(schema, "maxLength").is_none_or(|it| length <= it),
            ),
            (
                "pattern",
                schema["pattern"]
                    .as_str()
                    .is_none_or(|it| text::matches(it, text)),
            ),
        ]);
    }
    if let Some(number) = value.as_f64() {
        let is_within = |bound: &str, flag: &str, sign: f64| match schema[bound].as_f64() {
            Some(bound) if schema[flag] == true => number * sign < bound * sign,
            Some(bound) => number * sign <= bound * sign,
            None => true,
        };
        let step = schema["multipleOf"].as_f64();
        keywords.extend([
            ("minimum", is_within("minimum", "exclusiveMinimum", -1.0)),
            ("maximum", is_within("maximum", "exclusiveMaximum", 1.0)),
            (
                "multipleOf",
                step.is_none_or(|step| (number / step).fract() == 0.0),
            ),
        ]);
    }
    let broken = keywords.into_iter().filter(|(_, holds)| !holds);
    broken.map(|(keyword, _)| keyword).collect()
}

fn has_type(schema: &Value, value: &Value) -> bool {
    match schema["type"].text() {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ if schema[INT_OR_STRING] == true => value.is_string() || value.is_i64(),
        _ => true,
    }
}

/// Of the texts in a format, it knows little more than those that it makes itself.
pub(super) fn has_format(schema: &Value, value: &Value) -> bool {
    static DURATION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"));
    static HOST: LazyLock<Regex> = LazyLock::new(|| pattern("^[a-z0-9]+([.-][a-z0-9]+)*$"));
    let shape = |text: &str| text.replace(|c: char| c.is_ascii_hexdigit(), "");
    match (schema["format"].text(), value) {
        ("int32", Value::Number(number)) => {
            number.as_i64().is_some_and(|it| i32::try_from(it).is_ok())
        }
        ("float", Value::Number(number)) => {
            number.as_f64().is_some_and(|it| (it as f32).is_finite())
        }
        ("duration", Value::String(text)) => DURATION.is_match(text),
        ("hostname" | "k8s-short-name" | "k8s-long-name", Value::String(text)) => {
            HOST.is_match(text)
        }
        ("byte", Value::String(text)) => BASE64_STANDARD.decode(text).is_ok(),
        ("uri", Value::String(text)) => text.contains("://"),
        ("email", Value::String(text)) => text.contains('@'),
        (format, Value::String(text)) => {
            text_in_format(format, "", 1).is_none_or(|it| shape(&it) == shape(text))
        }
        _ => true,
    }
}

/// Values that `schema` allows, plainest first.
pub(super) fn candidates(schema: &Value, variant: usize) -> impl Iterator<Item = Value> {
    let all = match (schema["enum"].as_array(), schema["type"].text()) {
        (Some(choices), _) => {
            let rotated = choices.iter().cycle().skip(variant).take(choices.len());
            rotated.cloned().collect()
        }
        (_, "boolean") => {
            let first = variant.is_multiple_of(2);
            vec![first.into(), (!first).into()]
        }
        (_, "integer" | "number") => numbers(schema, variant),
        (_, "string") => texts(schema, variant),
        _ => [numbers(schema, variant), texts(schema, variant)].concat(),
    };
    let is_textual = schema["enum"].is_null() && matches!(schema["type"].text(), "string" | "");
    // These take the longest to make, and are seldom needed.
    let from_pattern = (variant..variant + 3)
        .filter(move |_| is_textual)
        .filter_map(|variant| {
            let length = count(schema, "minLength")
                .unwrap_or(0)
                .clamp(1, MAX_PATTERN_LENGTH);
            text::matching(
                schema["pattern"].as_str().unwrap_or("[a-z]*"),
                variant,
                length,
            )
        });
    all.into_iter()
        .chain(from_pattern.map(Value::from))
        .filter(|value| !value.is_null() && allows(schema, value))
}

/// All that is worth trying for a scalar: two plain values, those hinted at, and odd ones.
pub(super) fn pool(schema: &Value, hints: &Hints) -> Vec<Value> {
    let mut all: Vec<Value> = (0..2)
        .filter_map(|it| candidates(schema, it).next())
        .collect();
    all.extend(hints.values.iter().cloned());
    let numbers = hints.values.iter().filter(|it| it.is_number());
    all.extend(numbers.map(|it| Value::from(it.to_string())));
    all.extend(hints.sizes.iter().filter_map(|it| of_length(schema, *it)));
    all.extend(candidates(schema, 0));
    all.extend([
        json!(0),
        json!(-1),
        json!(1.5),
        json!(1000),
        json!(1_i64 << 31),
        json!(1e39),
    ]);
    all.extend(ODD_TEXTS.map(Value::from));
    all.extend([json!(true), json!([]), json!({"a": "b"})]);
    let mut pool = Vec::new();
    for value in all {
        if allows(schema, &value) && has_format(schema, &value) && !pool.contains(&value) {
            pool.push(value);
        }
    }
    pool
}

/// A text of `length` characters that `schema` allows, or failing that a little longer.
pub(in crate::check) fn of_length(schema: &Value, length: usize) -> Option<Value> {
    if length > MAX_BYTES {
        return None;
    }
    let is_allowed = |text: &Value| allows(schema, text) && has_format(schema, text);
    let mut stretched = vec!["a".repeat(length), "a".repeat(length.next_multiple_of(4))];
    for plain in candidates(schema, 0) {
        let plain = plain.text();
        for (index, character) in plain
            .char_indices()
            .take(1)
            .chain(plain.char_indices().last())
        {
            let padding = character
                .to_string()
                .repeat(length.saturating_sub(plain.chars().count()));
            stretched.push([&plain[..index], &padding, &plain[index..]].concat());
        }
    }
    let long_enough = stretched
        .into_iter()
        .filter(|it| it.chars().count() >= length);
    long_enough.map(Value::from).find(is_allowed).or_else(|| {
        let text = text::matching(
            schema["pattern"].as_str()?,
            0,
            length.min(MAX_PATTERN_LENGTH),
        )?;
        Some(Value::from(text)).filter(is_allowed)
    })
}

fn numbers(schema: &Value, variant: usize) -> Vec<Value> {
    let offset = variant as f64;
    let step = schema["multipleOf"].as_f64().unwrap_or(1.0);
    let least = schema["minimum"].as_f64();
    let most = schema["maximum"].as_f64();
    let lowest = least.map(|least| (least / step).ceil() * step);
    let guesses = [
        Some((1.0 + offset) * step),
        lowest.map(|lowest| lowest + offset * step),
        lowest.map(|lowest| lowest + step),
        most.map(|most| (most / step).floor() * step - offset * step),
        most.map(|most| most - step),
        least.zip(most).map(|(least, most)| (least + most) / 2.0),
        Some(0.0),
    ];
    guesses.into_iter().flatten().map(json_number).collect()
}

/// A whole number becomes a JSON integer.
fn json_number(number: f64) -> Value {
    if number.fract() == 0.0 {
        json!(number as i64)
    } else {
        json!(number)
    }
}

fn texts(schema: &Value, variant: usize) -> Vec<Value> {
    let n = variant + 1;
    let word = match ["one", "two", "three"].get(variant) {
        Some(word) => (*word).to_owned(),
        None => format!("word{n}"),
    };
    if let Some(formatted) = text_in_format(schema["format"].text(), &word, n) {
        return vec![formatted.into()];
    }
    let texts = [
        word.clone(),
        format!("{n}s"),
        format!("{word}.example.com"),
        format!("/{word}"),
        format!("{n}"),
        format!("https://{word}.example.com"),
    ];

    texts.into_iter().map(Value::from).collect()
}

/// A text made from `word` or `n`, if skewer knows the format.
fn text_in_format(format: &str, word: &str, n: usize) -> Option<String> {
    let text = match format {
        "date-time" | "datetime" => format!("{}-01-01T00:00:00Z", 2000 + n),
        "date" => format!("{}-01-01", 2000 + n),
        "duration" => format!("{n}s"),
        "byte" => BASE64_STANDARD.encode(word),
        "ipv4" => format!("192.0.2.{n}"),
        "ipv6" => format!("2001:db8::{n}"),
        "cidr" => format!("192.0.2.{n}/32"),
        "mac" => format!("00:00:5e:00:53:{n:02x}"),
        "uri" => format!("https://{word}.example.com"),
        "email" => format!("{word}@example.com"),
        _ if format.starts_with("uuid") => {
            let version = format.get(4..5).unwrap_or("4");
            format!("00000000-0000-{version}000-8000-{n:012}")
        }
        _ => return None,
    };
    Some(text)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({"type": "integer", "minimum": 1024}), json!(1024))]
    #[case(
        json!({"type": "integer", "minimum": 10, "exclusiveMinimum": true, "multipleOf": 5}),
        json!(15)
    )]
    #[case(
        json!({
            "type": "number",
            "minimum": 0,
            "maximum": 1,
            "exclusiveMinimum": true,
            "exclusiveMaximum": true,
        }),
        json!(0.5)
    )]
    #[case(json!({"type": "integer", "maximum": -3}), json!(-3))]
    #[case(json!({"type": "string", "pattern": "^[A-Z]+$", "minLength": 3}), json!("AAA"))]
    #[case(json!({"type": "string", "maxLength": 1}), json!("1"))]
    #[case(json!({"type": "string", "enum": [null, "x"]}), json!("x"))]
    fn the_first_candidate_is(#[case] schema: Value, #[case] expected: Value) {
        assert_eq!(candidates(&schema, 0).next(), Some(expected));
    }
}
