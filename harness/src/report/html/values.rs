//! The values in a transcript: texts, fields, changes to fields, and owners.

use std::borrow::Cow;

use maud::{Markup, html};
use serde_json::Value;

use crate::{model::Json, support::counted, transcript::Entry};

/// A transcript may have megabytes of a program's output.
const MAX_TEXT_BYTES: usize = 16 << 10;
/// A longer list of fields is folded.
const MAX_OPEN_FIELDS: usize = 8;
const ARROW: &str = " → ";

pub(super) fn bounded(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_TEXT_BYTES {
        return text.into();
    }
    let (start, rest) = text.split_at(text.floor_char_boundary(MAX_TEXT_BYTES));
    format!("{start}… (and {} more bytes)", rest.len()).into()
}

/// skewer's own sentences have code between backticks.
pub(super) fn prose(text: &str) -> Markup {
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// The first line of a message stands out.
pub(super) fn headed(text: &str) -> Markup {
    let text = bounded(text);
    let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    html! { pre { b { (first) } (rest) } }
}

/// Any value, in full.
pub(super) fn plain(value: &Value) -> Markup {
    html! {
        @match value {
            Value::String(text) => code { (bounded(text)) },
            Value::Array(items) if !items.is_empty() => ul.items {
                @for item in items { li { (plain(item)) } }
            },
            Value::Object(map) if !map.is_empty() => dl.nested {
                @for (key, value) in map { dt { (key) } dd { (plain(value)) } }
            },
            other => code { (other.to_string()) },
        }
    }
}

/// In quotes where it could be taken for a number, or its ends would not show.
fn field_value(value: &Value) -> Markup {
    match value {
        Value::String(text)
            if text.is_empty()
                || text.trim() != text
                || serde_json::from_str::<Value>(text).is_ok_and(|it| !it.is_object()) =>
        {
            plain(&value.to_string().into())
        }
        _ => plain(value),
    }
}

pub(super) fn fields(fields: &Entry) -> Markup {
    let rows = html! {
        div.fields {
            @for (path, value) in fields {
                div { span { code.path { (path) } " " (field_value(value)) } }
            }
        }
    };
    if fields.len() <= MAX_OPEN_FIELDS {
        return rows;
    }
    html! { details.fold { summary { (counted(fields.len(), "field")) } (rows) } }
}

pub(super) fn added(fields: &Entry) -> Markup {
    html! {
        div.fields {
            @for (path, value) in fields {
                ins { i { "+" } span { code.path { (path) } " " (field_value(value)) } }
            }
        }
    }
}

pub(super) fn removed(fields: &Entry) -> Markup {
    html! {
        div.fields {
            @for (path, value) in fields {
                del { i { "−" } span { code.path { (path) } " " (field_value(value)) } }
            }
        }
    }
}

pub(super) fn changed(fields: &Entry) -> Markup {
    html! {
        div.fields {
            @for (path, change) in fields {
                div.changed {
                    i { "~" }
                    span {
                        code.path { (path) } " "
                        @if let Some((old, new)) = old_and_new(change) {
                            del { code { (bounded(old)) } } (ARROW) ins { code { (bounded(new)) } }
                        } @else {
                            (plain(change))
                        }
                    }
                }
            }
        }
    }
}

/// `None` if a value has an arrow of its own.
fn old_and_new(change: &Value) -> Option<(&str, &str)> {
    let (old, new) = change.as_str()?.split_once(ARROW)?;
    (!new.contains(ARROW)).then_some((old, new))
}

pub(super) fn owners(owners: &Entry) -> Markup {
    html! {
        @for (owner, paths) in owners {
            @if paths.items().len() > MAX_OPEN_FIELDS {
                details.owner { summary { b { (owner) } } (plain(paths)) }
            } @else {
                div.owner { b { (owner) } (plain(paths)) }
            }
        }
    }
}
