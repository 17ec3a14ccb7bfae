//! A transcript, step by step.
//!
//! It is drawn from the entries that a snapshot is made of, and so hides what a snapshot hides.
//! A key that has no look of its own, or not the shape that the look needs, is shown plainly.

use maud::{Markup, html};
use serde_json::Value;

use super::{lanes, values};
use crate::{model::Json, transcript::Entry};

/// The keys that say what an entry is about.
const SUBJECTS: [&str; 3] = ["do", "object", "program"];
/// Short values that stand beside the subject, each after these words.
const TAGS: [(&str, &str); 6] = [
    ("cluster", "on "),
    ("server", "server "),
    ("as", "as "),
    ("status", ""),
    ("exit", "exit "),
    ("result", ""),
];

pub(super) fn steps<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Markup {
    html! {
        ol.steps {
            @for step in entries { li.refused[is_refused(step)] { (entry(step)) } }
        }
    }
}

/// That is often what its scenario expects, so it does not look like a failure.
fn is_refused(entry: &Entry) -> bool {
    entry.iter().any(|(key, value)| is_refusal(key, value))
}

fn is_refusal(key: &str, value: &Value) -> bool {
    match key {
        "status" => value.text().starts_with(['4', '5']),
        "exit" => *value != 0,
        _ => false,
    }
}

pub(super) fn entry(entry: &Entry) -> Markup {
    let mut rest = entry.clone();
    let mut take = |key: &str| match rest.get(key) {
        Some(Value::String(_) | Value::Number(_)) => rest.shift_remove(key),
        _ => None,
    };
    let name = take("step");
    let subject = SUBJECTS.into_iter().find_map(&mut take);
    let tags = TAGS.map(|(key, words)| Some((key, words, take(key)?)));
    let digest = take("digest");
    html! {
        @if let Some(name) = name { p.name { (words(&name)) } }
        p.subject {
            @if let Some(subject) = subject { (values::plain(&subject)) }
            @for (key, before, value) in tags.iter().flatten() {
                " " span.tag.refused[is_refusal(key, value)] { (before) (words(value)) }
            }
            @if let Some(digest) = digest { " " span.digest { "digest " (words(&digest)) } }
        }
        (keys(&rest))
    }
}

fn words(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn keys(entry: &Entry) -> Markup {
    let mut rows = Vec::new();
    let mut blocks = Vec::new();
    for (key, value) in entry {
        match block(key, value) {
            Some(block) => blocks.push(block),
            None => rows.push((key, row(key, value))),
        }
    }
    html! {
        @if !rows.is_empty() {
            dl.keys { @for (key, row) in rows { dt { (key) } dd { (row) } } }
        }
        @for block in blocks { (block) }
    }
}

fn row(key: &str, value: &Value) -> Markup {
    match (key, value) {
        ("fields", Value::Object(fields)) => values::fields(fields),
        ("added", Value::Object(fields)) => values::added(fields),
        ("changed", Value::Object(fields)) => values::changed(fields),
        ("removed", Value::Object(fields)) => values::removed(fields),
        ("owners", Value::Object(owners)) => values::owners(owners),
        ("ownershipErased" | "injected" | "lost", _) => {
            html! { div.alarm { (values::plain(value)) } }
        }
        ("message" | "stdout" | "stderr" | "body", Value::String(text)) => {
            html! { pre { (values::bounded(text)) } }
        }
        _ => values::plain(value),
    }
}

/// What holds further entries takes the whole width.
fn block(key: &str, value: &Value) -> Option<Markup> {
    match key {
        "wrote" | "programs" => {
            let entries = entries_in(value)?;
            Some(html! { @for it in entries { div.object { (entry(it)) } } })
        }
        "objects" => {
            let objects = value.as_object()?;
            Some(html! { @for (name, state) in objects { (final_object(name, state)) } })
        }
        "arms" => {
            let arms = value.as_object()?.iter();
            arms.map(|(name, steps)| nested("arm", name, steps))
                .collect::<Option<_>>()
                .map(all)
        }
        "rounds" => {
            let round = |it: &Value| nested("round", &words(it.get("round")?), it.get("steps")?);
            value
                .as_array()?
                .iter()
                .map(round)
                .collect::<Option<_>>()
                .map(all)
        }
        "then" => nested("then", "", value),
        "outcomes" => Some(lanes::outcomes(&entries_in(value)?)),
        _ => None,
    }
}

fn all(parts: Vec<Markup>) -> Markup {
    html! { @for part in parts { (part) } }
}

fn entries_in(list: &Value) -> Option<Vec<&Entry>> {
    list.as_array()?.iter().map(Value::as_object).collect()
}

fn nested(kind: &str, name: &str, list: &Value) -> Option<Markup> {
    let entries = entries_in(list)?;
    Some(html! {
        details.arm open {
            summary { (kind) " " b { (name) } }
            (steps(entries))
        }
    })
}

fn final_object(name: &str, state: &Value) -> Markup {
    html! {
        div.object {
            p.subject { code { (name) } }
            @match state {
                Value::Object(state) => (keys(state)),
                other => (values::plain(other)),
            }
        }
    }
}
