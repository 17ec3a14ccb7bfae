//! Whether a keyword of OpenAPI has become looser, or has to be tried.

use serde_json::Value;

use super::{Kind, Verdict, described, shown};
use crate::{
    check::{
        generate::patterns,
        schema::{INT_OR_STRING, UNIONS},
    },
    model::Json,
};

const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
const OTHERS: [&str; 5] = ["multipleOf", "enum", "pattern", "format", "nullable"];
/// Each bound of a number, and the flag that excludes the bound itself.
const EXCLUSIVE: [(&str, &str); 2] = [
    ("minimum", "exclusiveMinimum"),
    ("maximum", "exclusiveMaximum"),
];

/// Whether the change to `key` is told with that to another key.
pub(super) fn is_part_of_another(key: &str, old: &Value, new: &Value) -> bool {
    let has_changed = |other: &str| old[other] != new[other];
    let is_flag_of_changed = |(bound, flag): &(&str, &str)| key == *flag && has_changed(bound);
    EXCLUSIVE.iter().any(is_flag_of_changed) || (key == "anyOf" && has_changed(INT_OR_STRING))
}

/// `None` if the key is unknown.
pub(super) fn compare(key: &str, old: &Value, new: &Value) -> Option<(Kind, String, Verdict)> {
    let mut text = described(key, &old[key], &new[key]);
    if key == "default" {
        return Some((Kind::Default, text, Verdict::untried()));
    }
    let bound = EXCLUSIVE.iter().find(|(_, flag)| *flag == key);
    let key = bound.map_or(key, |(bound, _)| bound);
    let known = [&LOWER_BOUNDS[..], &UPPER_BOUNDS, &OTHERS, &UNIONS].concat();
    let key = known.into_iter().find(|it| *it == key)?;
    let (was, is) = (&old[key], &new[key]);

    if key == "enum" && was.is_array() && is.is_array() {
        text = match (only_in(was, is), only_in(is, was)) {
            (Some(lost), _) => format!("enum loses {lost}"),
            (None, Some(gained)) => format!("enum gains {gained}"),
            (None, None) => "enum is reordered".to_owned(),
        };
    }
    if let Some(reason) = why_no_stricter(key, old, new) {
        return Some((Kind::Other, text, Verdict::harmless(reason)));
    }
    // Generators write int64 for every wide integer, so it promises nothing.
    let was_stated =
        (!was.is_null() && *was != "int64") || (key == "pattern" && old["format"] == "duration");
    Some((Kind::Keyword { key, was_stated }, text, Verdict::untried()))
}

fn only_in(one: &Value, other: &Value) -> Option<String> {
    let values = one.items().iter().filter(|it| !other.items().contains(it));
    let values: Vec<String> = values.map(shown).collect();
    match values.len() {
        0 => None,
        1..=4 => Some(values.join(", ")),
        all => Some(format!("{} and {} more", values[..3].join(", "), all - 3)),
    }
}

fn why_no_stricter(key: &str, old: &Value, new: &Value) -> Option<&'static str> {
    let (was, is) = (&old[key], &new[key]);
    let is_subset = |one: &Value, other: &Value| one.is_array() && only_in(one, other).is_none();
    let takes_more = match key {
        "nullable" => *was != true,
        _ if is.is_null() => true,
        "enum" | "anyOf" => is_subset(was, is),
        "allOf" => is_subset(is, was),
        "oneOf" => is_subset(was, is) && is_subset(is, was),
        "format" => matches!(is.text(), "int64" | "double" | "password"),
        "multipleOf" => was
            .as_f64()
            .zip(is.as_f64())
            .is_some_and(|(a, b)| a % b == 0.0),
        "pattern" if patterns::is_within(was.text(), is.text()) => {
            return Some("it matches every text that the old pattern did");
        }
        _ if LOWER_BOUNDS.contains(&key) => reach(key, new, -1.0) >= reach(key, old, -1.0),
        _ if UPPER_BOUNDS.contains(&key) => reach(key, new, 1.0) >= reach(key, old, 1.0),
        _ => false,
    };
    takes_more.then_some("it accepts all that it did")
}

/// How far values may go in the direction of `sign`, and whether they may get there.
fn reach(key: &str, schema: &Value, sign: f64) -> (f64, bool) {
    let is_exclusive = |(bound, flag): &(&str, &str)| *bound == key && schema[flag] == true;
    let limit = match schema[key].as_f64() {
        Some(limit) => limit * sign,
        // A length cannot be negative.
        None if sign < 0.0 && key != "minimum" => 0.0,
        None => f64::INFINITY,
    };
    let is_reached = !EXCLUSIVE.iter().any(is_exclusive);
    match schema["type"].text() {
        "integer" if is_reached => (limit.floor(), true),
        "integer" => (limit.ceil() - 1.0, true),
        _ => (limit, is_reached),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("maximum", json!({"maximum": 5}), json!({"maximum": 50}), true)]
    #[case("maximum", json!({"maximum": 5}), json!({"maximum": 4}), false)]
    #[case("maximum", json!({}), json!({"maximum": 1e18}), false)]
    #[case("maximum", json!({"type": "integer", "maximum": 6, "exclusiveMaximum": true}), json!({"type": "integer", "maximum": 5}), true)]
    #[case("maximum", json!({"type": "number", "maximum": 6, "exclusiveMaximum": true}), json!({"type": "number", "maximum": 5}), false)]
    #[case("minimum", json!({"type": "integer", "minimum": 0, "exclusiveMinimum": true}), json!({"type": "integer", "minimum": 2}), false)]
    #[case("minimum", json!({}), json!({"minimum": 0}), false)]
    #[case("minLength", json!({}), json!({"minLength": 0}), true)]
    #[case("minItems", json!({"minItems": 2}), json!({"minItems": 1}), true)]
    #[case("exclusiveMinimum", json!({"minimum": 0}), json!({"minimum": 0, "exclusiveMinimum": true}), false)]
    #[case("exclusiveMinimum", json!({"minimum": 0, "exclusiveMinimum": true}), json!({"minimum": 0}), true)]
    #[case("multipleOf", json!({"multipleOf": 10}), json!({"multipleOf": 5}), true)]
    #[case("multipleOf", json!({"multipleOf": 5}), json!({"multipleOf": 10}), false)]
    #[case("enum", json!({"enum": [1]}), json!({"enum": [2, 1]}), true)]
    #[case("enum", json!({}), json!({"enum": [1]}), false)]
    #[case("oneOf", json!({"oneOf": [{"required": ["a"]}]}), json!({"oneOf": [{"required": ["a"]}, {}]}), false)]
    #[case("format", json!({"format": "int32"}), json!({"format": "int64"}), true)]
    #[case("format", json!({"format": "int64"}), json!({"format": "int32"}), false)]
    #[case("nullable", json!({"nullable": true}), json!({}), false)]
    #[case("pattern", json!({"pattern": "^[a-c]+$"}), json!({"pattern": "^[a-z]*$"}), true)]
    #[case("pattern", json!({}), json!({"pattern": "^.*$"}), false)]
    fn only_a_looser_keyword_is_harmless(
        #[case] key: &str,
        #[case] old: Value,
        #[case] new: Value,
        #[case] is_harmless: bool,
    ) {
        let (_, _, verdict) = compare(key, &old, &new).unwrap();
        assert_eq!(matches!(verdict, Verdict::Harmless(_)), is_harmless);
    }
}
