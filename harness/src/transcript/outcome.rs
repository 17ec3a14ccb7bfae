//! One outcome as a part of a transcript.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::StatusCode;
use serde_json::Value;

use super::{
    Entry, Masks, change,
    digest::{cover, cover_or_show, digest, substance},
    entry::{Show, answer, counted},
    fault, object, work,
};
use crate::{
    actors::Reaction,
    model::{Json, diff::leaves},
    record::{
        Cause, Definitions, Detail, Document, Encoded, Interference, MoveReport, MoveRequest,
        Outcome, Start, distinct_lines,
    },
    scenario::verbs::Method,
};

const MAX_BODY_BYTES: usize = 4096;
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const SERVERS_PROSE: [&str; 3] = [
    ".properties.apiVersion.description",
    ".properties.kind.description",
    ".properties.metadata.description",
];
/// These answer differently every time, so a digest would be no more than noise.
const VOLATILE_PATHS: [&str; 4] = [" /metrics", " /debug", " /logs", " /statusz"];

/// What was asked, and how it ended.
pub(super) fn ending(outcome: &Outcome, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    entry.show("do", masks.text(&outcome.asked));
    if let Some(code) = outcome.code {
        entry.show("status", status(code, outcome.reason()));
    }
    if let Some(exit) = outcome.exit() {
        entry.show("exit", exit);
    }
    match outcome.message() {
        Some("") => entry.show("message", "(empty body)"),
        Some(message) => entry.show("message", masks.output(message)),
        None => {}
    }
    let cause = |Cause { field, reason }: &Cause| format!("{field} {reason}").trim().to_owned();
    let causes: Vec<String> = outcome.causes().iter().map(cause).collect();
    entry.show_any("causes", distinct_lines(&causes, &|text| masks.text(text)));
    // A program's warnings are in its standard error.
    if outcome.exit().is_none() {
        let warnings = distinct_lines(&outcome.warnings, &|text| masks.text(text));
        entry.show_any("warnings", warnings);
    }
    // A log says when and in what order things happened, which is chance.
    if let Detail::Started { exit, .. } = outcome.detail
        && (exit.is_none() || !masks.shows_all())
    {
        return entry;
    }
    for (key, text) in [("stdout", outcome.stdout()), ("stderr", outcome.stderr())] {
        let shown = output(text.unwrap_or_default(), masks);
        if !shown.trim().is_empty() {
            entry.show(key, shown);
        }
    }
    if outcome.printed_version().is_some() {
        entry.show("stdout", "<rv>");
    }
    entry
}

fn output(text: &str, masks: &Masks) -> String {
    let masked = masks.output(text);
    if masked.len() <= MAX_OUTPUT_BYTES || masks.shows_all() {
        return masked;
    }
    let start = &masked[..masked.floor_char_boundary(MAX_BODY_BYTES)];
    format!(
        "{start}… ({} bytes, digest {})",
        masked.len(),
        digest(&masked)
    )
}

fn status(code: StatusCode, reason: Option<&str>) -> String {
    let words = match reason {
        Some(reason) if !code.is_success() => reason,
        _ => code.canonical_reason().unwrap_or_default(),
    };
    format!("{} {words}", code.as_u16()).trim().to_owned()
}

/// All that follows the [`ending`].
pub(super) fn details(outcome: &Outcome, asks_about_change: bool, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    if let Some(seconds) = outcome
        .failure
        .as_ref()
        .and_then(|it| it.retry_after.as_ref())
    {
        entry.show("retryAfter", format!("{seconds}s"));
    }
    let own = of_verb(outcome, asks_about_change, masks);
    let interference = of_interference(&outcome.interference);
    // What a watch delivered, or a controller is to do, comes before what happened meanwhile.
    if matches!(outcome.detail, Detail::Events | Detail::Controller { .. }) {
        entry.extend(own.into_iter().chain(interference));
    } else {
        entry.extend(interference.into_iter().chain(own));
    }
    masks.values_of(&entry)
}

fn of_interference(interference: &Interference) -> Entry {
    let mut injections: Vec<String> = interference
        .injections
        .iter()
        .map(fault::injection)
        .collect();
    injections.sort();
    let reaction = |it: &Reaction| {
        let answer = format!("{} {}", answer(it.code), it.message);
        format!("{} writes {} → {}", it.manager, it.title, answer.trim_end())
    };
    let reactions: Vec<String> = interference.reactions.iter().map(reaction).collect();

    let mut entry = Entry::new();
    entry.show_any("injected", counted(&injections));
    entry.show_any("controllers", reactions);
    entry.show_any("received", Value::from_iter(interference.received.clone()));
    entry
}

fn of_verb(outcome: &Outcome, asks_about_change: bool, masks: &Masks) -> Entry {
    let object = outcome.object.as_ref().unwrap_or(&Value::Null);
    let mut entry = Entry::new();
    match &outcome.detail {
        Detail::None | Detail::Started { .. } => {}
        Detail::Object if outcome.object.is_none() => {}
        Detail::Object => entry = object::describe(object, masks),
        Detail::Index => entry = object.as_object().cloned().unwrap_or_default(),
        Detail::Items => {
            entry.show("items", item_names(object, masks));
            if outcome.asked.contains(", limit=") {
                entry.show("more", !object["metadata"]["continue"].text().is_empty());
            }
            cover_or_show(&mut entry, "contents", masks, || {
                item_contents(object, masks)
            });
        }
        Detail::Events => {
            entry.show("events", event_lines(object));
            let objects = object["events"]
                .items()
                .iter()
                .map(|event| &event["object"]);
            cover_or_show(&mut entry, "contents", masks, || {
                sorted_substances(objects.cloned(), masks)
            });
        }
        Detail::Write { patch } => {
            if let Some(change) = outcome.changes.last() {
                entry = change::describe(change, asks_about_change, masks);
            }
            // A patch that worked shows in the diff.
            if let Some(patch) = patch
                && !outcome.succeeded()
            {
                entry.show("patch", patch.to_string());
            }
        }
        Detail::Program { .. } => {
            entry = change::describe_each(&outcome.changes, asks_about_change, masks)
        }
        Detail::Quiet(programs) => entry = work::describe(programs, masks),
        Detail::Route(objects) => entry.show_any("serves", objects.clone()),
        Detail::Workload(lines) => {
            entry.show_any("simulated", distinct_lines(lines, &|it| masks.text(it)))
        }
        Detail::Body {
            bytes,
            content_type,
        } => entry = of_body(&outcome.asked, bytes, content_type.as_deref(), masks),
        Detail::OpenApi(document) => entry = of_document(document, masks),
        Detail::Stored { key, encoding } => entry = of_stored(key, *encoding, object, masks),
        Detail::Log(lines) => entry.show("lines", distinct_lines(lines, &|it| masks.output(it))),
        Detail::Condition(name) => entry = of_condition(object.condition(name)),
        Detail::Fixture {
            state,
            error_status,
            corruption,
        } => entry = fault::of_fixture(*state, *error_status, *corruption),
        Detail::Fault(injected) => entry = fault::describe(injected),
        Detail::Controller {
            method,
            objects,
            watched,
        } => entry = of_controller(*method, objects, watched.as_deref()),
        Detail::Move(report) => entry = of_move(report),
        Detail::Start(start) => entry = of_start(start, masks),
    }
    entry
}

fn item_names(list: &Value, masks: &Masks) -> Vec<String> {
    let items = list["items"].items().iter();
    let mut names: Vec<_> = items.map(|it| masks.text(&it.namespaced_name())).collect();
    names.sort();
    names
}

pub(super) fn item_contents(list: &Value, masks: &Masks) -> Vec<Value> {
    sorted_substances(list.typed_items().into_iter(), masks)
}

/// Generated names put objects in any order. The states of one object keep theirs.
fn sorted_substances(objects: impl Iterator<Item = Value>, masks: &Masks) -> Vec<Value> {
    let mut by_name = BTreeMap::<String, Vec<Value>>::new();
    for object in objects {
        if let Some(state) = substance(&object, masks) {
            by_name
                .entry(object.namespaced_name())
                .or_default()
                .push(state);
        }
    }
    let mut all: Vec<Value> = by_name.into_values().map(Value::from).collect();
    all.sort_by_cached_key(Value::to_string);
    all
}

fn event_lines(watched: &Value) -> Vec<String> {
    let line = |event: &Value| {
        let object = &event["object"];
        match event["type"].text() {
            "ERROR" => format!("ERROR {} {}", object["code"], object["reason"].text()),
            event_type => format!("{event_type} {}", object.namespaced_name()),
        }
    };
    watched["events"].items().iter().map(line).collect()
}

fn of_body(asked: &str, bytes: &Bytes, content_type: Option<&str>, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    let text = str::from_utf8(bytes).ok();
    if let Some(text) = text
        && (text.len() <= MAX_BODY_BYTES || masks.shows_all())
    {
        entry.show("body", text.trim_end());
        return entry;
    }
    let content_type = content_type.unwrap_or("no content type");
    entry.show("body", format!("(not shown: {content_type})"));
    // No mask can reach the uid and the times of an object in these encodings.
    let is_encoded_object = ["kubernetes.protobuf", "cbor"]
        .iter()
        .any(|it| content_type.contains(it));
    if !is_encoded_object && !VOLATILE_PATHS.iter().any(|path| asked.contains(path)) {
        cover(&mut entry, masks, || match text {
            Some(text) => masks.output(text),
            None => digest(bytes),
        });
    }
    entry
}

fn of_document(document: &Document, masks: &Masks) -> Entry {
    let mut left_out = Vec::new();
    if document.listed_problems() != document.problems {
        left_out.push(Value::from(document.problems.clone()));
    }
    let mut schemas = Entry::new();
    for Definitions { asked_for, found } in &document.definitions {
        if found.is_empty() {
            schemas.show(asked_for, "not published");
        }
        for (name, schema) in found {
            let is_prose = |(path, value): &(String, Value)| {
                path.ends_with(".description") && value.is_string()
            };
            let (prose, fields): (Entry, Entry) = leaves(schema).into_iter().partition(is_prose);
            // The server words those of the fields that every object has, and rewords them.
            let is_users = |(path, _): &(String, Value)| !SERVERS_PROSE.contains(&path.as_str());
            left_out.extend(prose.into_iter().filter(is_users).map(|(_, text)| text));
            schemas.show(name, fields);
        }
    }
    let mut entry = Entry::new();
    entry.show("usable", document.problems.is_empty());
    entry.show_any("problems", document.listed_problems());
    if let Some(names) = &document.names {
        entry.show("names", names.clone());
    }
    entry.show_any("definitions", schemas);
    cover_or_show(&mut entry, "texts", masks, || masks.value(&left_out.into()));
    entry
}

fn of_stored(key: &str, encoding: Encoded, stored: &Value, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    entry.show("key", key);
    let encoding = match encoding {
        Encoded::Json => "JSON",
        Encoded::Protobuf => "protobuf, shown as the API server decodes it",
        Encoded::Encrypted => {
            entry.show("encryptedWith", stored["encryptedWith"].text());
            return entry;
        }
    };
    entry.show("apiVersion", stored.api_version());
    entry.show("encoding", encoding);
    entry.extend(object::describe(stored, masks));
    entry
}

fn of_start(start: &Start, masks: &Masks) -> Entry {
    let mut entry = start.changes.as_object().cloned().unwrap_or_default();
    if !start.is_ready {
        entry.show("ready", false);
    }
    entry.show_any("failingChecks", start.checks.clone());
    entry.show_any(
        "lines",
        distinct_lines(&start.lines, &|it| masks.output(it)),
    );
    entry
}

fn of_condition(condition: &Value) -> Entry {
    let mut entry = Entry::new();
    for key in ["reason", "message"] {
        if !condition[key].text().is_empty() {
            entry.show(key, condition[key].text());
        }
    }
    entry
}

fn of_controller(method: Method, objects: &[String], watched: Option<&str>) -> Entry {
    let mut entry = Entry::new();
    match method {
        Method::Apply => entry.show("applies", objects),
        Method::Update => entry.show("updates", objects),
    }
    if let Some(title) = watched {
        entry.show("while", format!("{title} exists"));
    }
    entry
}

fn of_move(report: &MoveReport) -> Entry {
    let line =
        |it: &MoveRequest| format!("on {}, {} → {}", it.cluster, it.purpose, answer(it.code));
    let mut entry = Entry::new();
    entry.show("requests", Vec::from_iter(report.requests.iter().map(line)));
    entry.show_any("lost", report.lost.clone());
    entry
}
