//! The scalars that a schema allows.

use serde_json::{Value, json};

use super::{count, text};
use crate::model::Json;

/// No bound makes a generated text longer than this.
const MAX_LENGTH: usize = 1 << 14;

/// Whether nothing that skewer can evaluate in `schema` speaks against `value`. Parts are not looked at.
pub(super) fn allows(schema: &Value, value: &Value) -> bool {
    let has_type = match schema["type"].text() {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => schema["x-kubernetes-int-or-string"] != true || value.is_string() || value.is_number(),
    };
    let fits_text = |text: &str| {
        let lengths = count(schema, "minLength").unwrap_or(0)
            ..=count(schema, "maxLength").unwrap_or(usize::MAX);
        lengths.contains(&text.chars().count())
            && schema["pattern"]
                .as_str()
                .is_none_or(|pattern| text::matches(pattern, text))
    };
    let fits_number = |number: f64| {
        let is_inside = |key, exclusive, sign: f64| {
            let margin = schema[key].as_f64().map(|bound| (number - bound) * sign);
            margin.is_none_or(|margin| margin > 0.0 || (margin == 0.0 && schema[exclusive] != true))
        };
        is_inside("minimum", "exclusiveMinimum", 1.0)
            && is_inside("maximum", "exclusiveMaximum", -1.0)
            && schema["multipleOf"]
                .as_f64()
                .is_none_or(|step| (number / step).fract() == 0.0)
    };
    has_type
        && schema["enum"]
            .as_array()
            .is_none_or(|all| all.contains(value))
        && !schema["not"]["enum"].items().contains(value)
        && value.as_str().is_none_or(fits_text)
        && value.as_f64().is_none_or(fits_number)
}

/// Values that `schema` allows, plainest first. The later ones lie just outside the bounds of `rival`.
pub(super) fn candidates<'a>(
    schema: &'a Value,
    rival: &Value,
    variant: usize,
) -> impl Iterator<Item = Value> + use<'a> {
    let all = match (schema["enum"].as_array(), schema["type"].text()) {
        (Some(all), _) => all
            .iter()
            .cycle()
            .skip(variant)
            .take(all.len())
            .cloned()
            .collect(),
        (_, "boolean") => vec![
            variant.is_multiple_of(2).into(),
            (!variant.is_multiple_of(2)).into(),
        ],
        (_, "integer" | "number") => numbers(schema, rival, variant),
        (_, "string") => texts(schema, rival, variant),
        _ => [
            numbers(schema, rival, variant),
            texts(schema, rival, variant),
        ]
        .concat(),
    };
    all.into_iter()
        .filter(|value| !value.is_null() && allows(schema, value))
}

fn numbers(schema: &Value, rival: &Value, variant: usize) -> Vec<Value> {
    let bound = |schema: &Value, key: &str| schema[key].as_f64();
    let (offset, step) = (variant as f64, bound(schema, "multipleOf").unwrap_or(1.0));
    let (least, most) = (bound(schema, "minimum"), bound(schema, "maximum"));
    let lowest = least.map(|least| (least / step).ceil() * step);
    let guesses = [
        Some((1.0 + offset) * step),
        lowest.map(|lowest| lowest + offset * step),
        lowest.map(|lowest| lowest + step),
        most.map(|most| (most / step).floor() * step - offset * step),
        most.map(|most| most - step),
        least.zip(most).map(|(least, most)| (least + most) / 2.0),
        Some(0.0),
        bound(rival, "minimum").map(|least| least - step),
        bound(rival, "maximum").map(|most| most + step),
        bound(rival, "minimum"),
        bound(rival, "maximum"),
    ];
    guesses
        .into_iter()
        .flatten()
        .map(|n| {
            if n.fract() == 0.0 {
                json!(n as i64)
            } else {
                json!(n)
            }
        })
        .collect()
}

fn texts(schema: &Value, rival: &Value, variant: usize) -> Vec<Value> {
    let n = variant + 1;
    let word = ["one", "two", "three"]
        .get(variant)
        .map_or_else(|| format!("word{n}"), |word| (*word).to_owned());
    let formatted = match schema["format"].text() {
        "date-time" | "datetime" => Some(format!("{}-01-01T00:00:00Z", 2000 + n)),
        "date" => Some(format!("{}-01-01", 2000 + n)),
        "duration" => Some(format!("{n}s")),
        "byte" => Some(base64::Engine::encode(
            &base64::prelude::BASE64_STANDARD,
            &word,
        )),
        "ipv4" => Some(format!("192.0.2.{n}")),
        "ipv6" => Some(format!("2001:db8::{n}")),
        "cidr" => Some(format!("192.0.2.{n}/32")),
        "mac" => Some(format!("00:00:5e:00:53:{n:02x}")),
        "uri" => Some(format!("https://{word}.example.com")),
        "email" => Some(format!("{word}@example.com")),
        format if format.starts_with("uuid") => Some(format!(
            "00000000-0000-{}000-8000-{n:012}",
            format.get(4..5).unwrap_or("4")
        )),
        _ => None,
    };
    if let Some(formatted) = formatted {
        return vec![formatted.into()];
    }
    let shortest = count(schema, "minLength").unwrap_or(0).max(1);
    let past_rival = [
        count(rival, "maxLength").map(|most| most.saturating_add(1)),
        count(rival, "minLength").map(|least| least.saturating_sub(1)),
    ];
    let pattern = schema["pattern"].as_str().unwrap_or("[a-z]*");
    let lengths = [shortest]
        .into_iter()
        .chain(past_rival.into_iter().flatten())
        .filter(|length| *length <= MAX_LENGTH);
    let spelt = lengths.flat_map(|length| {
        (0..3).filter_map(move |more| text::matching(pattern, variant + more, length))
    });
    let usual = [
        format!("{n}s"),
        format!("{word}.example.com"),
        format!("/{word}"),
        format!("{n}"),
        format!("https://{word}.example.com"),
    ];
    [word]
        .into_iter()
        .chain(usual)
        .chain(spelt)
        .map(Value::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({"type": "integer", "minimum": 1024}), json!(1024))]
    #[case(json!({"type": "integer", "minimum": 10, "exclusiveMinimum": true, "multipleOf": 5}), json!(15))]
    #[case(json!({"type": "number", "minimum": 0, "maximum": 1, "exclusiveMinimum": true, "exclusiveMaximum": true}), json!(0.5))]
    #[case(json!({"type": "integer", "maximum": -3}), json!(-3))]
    #[case(json!({"type": "string", "pattern": "^[A-Z]+$", "minLength": 3}), json!("AAA"))]
    #[case(json!({"type": "string", "maxLength": 1}), json!("1"))]
    #[case(json!({"type": "string", "enum": [null, "x"]}), json!("x"))]
    fn the_first_candidate_is(#[case] schema: Value, #[case] expected: Value) {
        assert_eq!(candidates(&schema, &Value::Null, 0).next(), Some(expected));
    }
}
