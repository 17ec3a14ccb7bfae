//! What a scalar means. kubectl follows YAML 1.1, with Go's syntax for numbers.

use base64::prelude::*;
use serde_json::Value;

use super::Kind;

/// What a scalar's tag, or else its quoting, says of its type.
#[derive(Clone, Copy)]
pub(super) enum Tag<'a> {
    /// Unquoted and without a tag, so its spelling decides.
    None,
    /// Quoted, or with a tag that kubectl does not know.
    Text,
    /// The name after `!!`.
    Standard(&'a str),
}

/// The error is the cause of a refusal.
pub(super) fn resolve(text: &str, tag: Tag<'_>) -> Result<Kind, String> {
    let as_text = || Kind::Text(text.to_owned());
    let value = match tag {
        Tag::None => by_spelling(text)?,
        Tag::Standard("binary") => return binary(text),
        Tag::Standard(name @ ("null" | "bool" | "int" | "float")) => {
            let value = by_spelling(text)?.filter(|value| is_of_type(value, name));
            Some(value.ok_or_else(|| format!("`{text}` is not a valid !!{name}"))?)
        }
        Tag::Text | Tag::Standard(_) => None,
    };
    Ok(match value {
        None => as_text(),
        Some(Value::Null) => Kind::Null,
        Some(value) => Kind::Literal {
            value: Box::new(value),
            spelling: text.to_owned(),
        },
    })
}

fn is_of_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "bool",
        _ => name == "float" || (name == "int" && !value.is_f64()),
    }
}

fn binary(text: &str) -> Result<Kind, String> {
    let encoded: String = text.split_ascii_whitespace().collect();
    let bytes = BASE64_STANDARD.decode(encoded);
    let bytes = bytes.map_err(|error| format!("!!binary needs base64: {error}"))?;
    // kubectl would send U+FFFD for each such byte, which nobody means.
    let text = String::from_utf8(bytes).map_err(|_| "this !!binary value is not UTF-8 text")?;
    Ok(Kind::Text(text))
}

/// `None` if it is text.
fn by_spelling(text: &str) -> Result<Option<Value>, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
        | "-.inf" | "-.Inf" | "-.INF" => {
            return Err(format!(
                "JSON has no number `{text}`; quote it if it is text"
            ));
        }
        _ => number(text),
    })
}

fn number(text: &str) -> Option<Value> {
    match text.as_bytes().first()? {
        b'0'..=b'9' | b'+' | b'-' => {}
        b'.' if underscores_are_between_digits(text) => {}
        _ => return None,
    }
    let plain = text.replace('_', "");
    integer(&plain).or_else(|| float(&plain))
}

fn underscores_are_between_digits(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // Only after `0b` does kubectl take a sign.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let sign = &text[..text.len() - unsigned.len()];
    match i64::from_str_radix(&format!("{sign}{digits}"), radix) {
        Ok(number) => Some(number.into()),
        Err(_) if sign.is_empty() => u64::from_str_radix(digits, radix).ok().map(Value::from),
        Err(_) => None,
    }
}

/// A number that is too large for a float, such as the commit `123e4567`, is text.
fn float(text: &str) -> Option<Value> {
    let number = text.parse().ok().filter(|it: &f64| it.is_finite())?;
    // Go writes 2.0 as 2, so kubectl sends an integer.
    Some(match number.to_string().parse::<i64>() {
        Ok(whole) => whole.into(),
        Err(_) => number.into(),
    })
}
