//! The scalars that a schema allows.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{count, text};
use crate::model::Json;

/// No bound makes a generated text longer than this.
const MAX_LENGTH: usize = 1 << 14;

/// Whether `value` meets the constraints of `schema` that skewer can evaluate. The items and fields
/// inside it are not checked.
pub(super) fn allows(schema: &Value, value: &Value) -> bool {
    let is_in_enum = schema["enum"]
        .as_array()
        .is_none_or(|all| all.contains(value));
    let is_ruled_out = schema["not"]["enum"].items().contains(value);
    allows_type(schema, value)
        && is_in_enum
        && !is_ruled_out
        && value.as_str().is_none_or(|text| allows_text(schema, text))
        && value
            .as_f64()
            .is_none_or(|number| allows_number(schema, number))
}

fn allows_type(schema: &Value, value: &Value) -> bool {
    match schema["type"].text() {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ if schema["x-kubernetes-int-or-string"] == true => value.is_string() || value.is_number(),
        _ => true,
    }
}

fn allows_text(schema: &Value, text: &str) -> bool {
    let shortest = count(schema, "minLength").unwrap_or(0);
    let longest = count(schema, "maxLength").unwrap_or(usize::MAX);
    (shortest..=longest).contains(&text.chars().count())
        && schema["pattern"]
            .as_str()
            .is_none_or(|pattern| text::matches(pattern, text))
}

fn allows_number(schema: &Value, number: f64) -> bool {
    let meets_minimum = match schema["minimum"].as_f64() {
        Some(minimum) if schema["exclusiveMinimum"] == true => number > minimum,
        Some(minimum) => number >= minimum,
        None => true,
    };
    let meets_maximum = match schema["maximum"].as_f64() {
        Some(maximum) if schema["exclusiveMaximum"] == true => number < maximum,
        Some(maximum) => number <= maximum,
        None => true,
    };
    let is_multiple = schema["multipleOf"]
        .as_f64()
        .is_none_or(|step| (number / step).fract() == 0.0);
    meets_minimum && meets_maximum && is_multiple
}

/// Values that `schema` allows, plainest first. The later ones lie just outside the bounds of
/// `new_schema`.
pub(super) fn candidates<'a>(
    schema: &'a Value,
    new_schema: &Value,
    variant: usize,
) -> impl Iterator<Item = Value> + use<'a> {
    let all = match (schema["enum"].as_array(), schema["type"].text()) {
        (Some(choices), _) => {
            let rotated = choices.iter().cycle().skip(variant).take(choices.len());
            rotated.cloned().collect()
        }
        (_, "boolean") => {
            let first = variant.is_multiple_of(2);
            vec![first.into(), (!first).into()]
        }
        (_, "integer" | "number") => numbers(schema, new_schema, variant),
        (_, "string") => texts(schema, new_schema, variant),
        _ => [
            numbers(schema, new_schema, variant),
            texts(schema, new_schema, variant),
        ]
        .concat(),
    };
    all.into_iter()
        .filter(|value| !value.is_null() && allows(schema, value))
}

fn numbers(schema: &Value, new_schema: &Value, variant: usize) -> Vec<Value> {
    let offset = variant as f64;
    let step = schema["multipleOf"].as_f64().unwrap_or(1.0);
    let least = schema["minimum"].as_f64();
    let most = schema["maximum"].as_f64();
    let new_least = new_schema["minimum"].as_f64();
    let new_most = new_schema["maximum"].as_f64();
    let lowest = least.map(|least| (least / step).ceil() * step);
    let guesses = [
        Some((1.0 + offset) * step),
        lowest.map(|lowest| lowest + offset * step),
        lowest.map(|lowest| lowest + step),
        most.map(|most| (most / step).floor() * step - offset * step),
        most.map(|most| most - step),
        least.zip(most).map(|(least, most)| (least + most) / 2.0),
        Some(0.0),
        new_least.map(|least| least - step),
        new_most.map(|most| most + step),
        new_least,
        new_most,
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

fn texts(schema: &Value, new_schema: &Value, variant: usize) -> Vec<Value> {
    let n = variant + 1;
    let word = match ["one", "two", "three"].get(variant) {
        Some(word) => (*word).to_owned(),
        None => format!("word{n}"),
    };
    if let Some(formatted) = text_in_format(schema["format"].text(), &word, n) {
        return vec![formatted.into()];
    }
    let mut texts = vec![
        word.clone(),
        format!("{n}s"),
        format!("{word}.example.com"),
        format!("/{word}"),
        format!("{n}"),
        format!("https://{word}.example.com"),
    ];
    texts.extend(texts_from_pattern(schema, new_schema, variant));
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

/// Texts that match the pattern of `schema`: the shortest that it allows, and then ones just too
/// long and just too short for `new_schema`.
fn texts_from_pattern(schema: &Value, new_schema: &Value, variant: usize) -> Vec<String> {
    let mut lengths = vec![count(schema, "minLength").unwrap_or(0).max(1)];
    if let Some(longest) = count(new_schema, "maxLength") {
        lengths.push(longest.saturating_add(1));
    }
    if let Some(shortest) = count(new_schema, "minLength") {
        lengths.push(shortest.saturating_sub(1));
    }
    lengths.retain(|length| *length <= MAX_LENGTH);

    let pattern = schema["pattern"].as_str().unwrap_or("[a-z]*");
    let of_length = |length| {
        (variant..variant + 3).filter_map(move |variant| text::matching(pattern, variant, length))
    };
    lengths.into_iter().flat_map(of_length).collect()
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
        assert_eq!(candidates(&schema, &Value::Null, 0).next(), Some(expected));
    }
}
