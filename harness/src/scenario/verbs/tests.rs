//! The parts of a verb that the compiler cannot ask for.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{Action, TARGET_KEYS};
use crate::{
    scenario::{Scenario, json_schema, load_all},
    support::pki::Authority,
    testing::scenario,
};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

const EVERY_KEY: &str = include_str!("every_key.yaml");

fn every_key() -> Scenario {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("scenario.yaml", EVERY_KEY);
    write(
        "object.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    );
    write("document.json", "{}");
    write("authority.pem", &Authority::new("test").unwrap().pem());
    Scenario::load(folder.path()).unwrap()
}

fn every_key_as_written() -> Value {
    serde_yaml::from_str::<Value>(EVERY_KEY).unwrap()["steps"].take()
}

/// The places in the schema of the keys that `value` has, when it is read by the schema at `place`.
fn collect_used(schema: &Value, place: &str, value: &Value, used: &mut BTreeSet<String>) {
    let Some(here) = schema.pointer(place) else {
        return;
    };
    if let Some(Value::String(reference)) = here.get("$ref") {
        collect_used(schema, reference.trim_start_matches('#'), value, used);
    }
    for keyword in ["allOf", "anyOf"] {
        for index in 0..here[keyword].as_array().map_or(0, Vec::len) {
            collect_used(schema, &format!("{place}/{keyword}/{index}"), value, used);
        }
    }
    for item in value.as_array().into_iter().flatten() {
        collect_used(schema, &format!("{place}/items"), item, used);
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        let property = format!("{place}/properties/{key}");
        collect_used(schema, &property, inner, used);
        collect_used(
            schema,
            &format!("{place}/additionalProperties"),
            inner,
            used,
        );
        used.insert(property);
    }
}

/// The places of all the keys that the schema has at or below `place`.
fn collect_declared(schema: &Value, place: &str, declared: &mut BTreeSet<String>) {
    for (key, inner) in schema.as_object().into_iter().flatten() {
        if place.ends_with("/properties") {
            declared.insert(format!("{place}/{key}"));
        }
        collect_declared(inner, &format!("{place}/{key}"), declared);
    }
    for (index, item) in schema.as_array().into_iter().flatten().enumerate() {
        collect_declared(item, &format!("{place}/{index}"), declared);
    }
}

#[test]
fn the_sample_has_every_key_of_every_verb() {
    let schema = json_schema();
    let mut declared = BTreeSet::new();
    collect_declared(&schema["definitions"], "/definitions", &mut declared);
    let mut used = BTreeSet::new();
    collect_used(
        &schema,
        "/definitions/Steps",
        &every_key_as_written(),
        &mut used,
    );

    let mut missing = Vec::new();
    for place in declared.difference(&used) {
        let (map, key) = place.rsplit_once('/').unwrap();
        // One piece of code writes these for all the verbs that have them.
        let is_shared = TARGET_KEYS.contains(&key) && declared.contains(&format!("{map}/manifest"));
        // A service account is written as the user that it is, and an `include` as its steps.
        let is_never_written =
            map.contains("/as/") || map.contains("/ClusterSpec/") || key == "include";
        if !is_shared && !is_never_written {
            missing.push(place);
        }
    }
    assert!(missing.is_empty(), "every_key.yaml lacks {missing:#?}");
}

#[test]
fn every_step_is_written_back_as_it_was_read() {
    let written = every_key_as_written();
    let steps = every_key().steps;
    assert_eq!(steps.len(), written.as_array().unwrap().len());
    for (index, step) in steps.iter().enumerate() {
        assert_eq!(Value::from(step), written[index]);
    }
}

#[test]
fn a_key_that_a_fixture_takes_back_is_written_as_null() {
    let text = "steps:\n- conversionWebhook: {name: a, state: error, status: 500}\n\
                - conversionWebhook: {name: a, state: up, status: null}";
    let second = &scenario(text).unwrap().steps[1];
    let expected = json!({"conversionWebhook": {"name": "a", "state": null, "status": null}});
    assert_eq!(Value::from(second), expected);
}

#[test]
fn every_verb_is_run_on_a_real_server() {
    let folders = ["scenarios", "harness/tests/language"].map(in_repository);
    let mut unused = BTreeSet::from_iter(Action::VERBS.iter().copied());
    for scenario in load_all(&folders).unwrap() {
        for step in scenario.all_steps() {
            unused.remove(step.action.verb());
        }
    }
    assert!(unused.is_empty(), "no scenario has {unused:?}");
}

#[test]
fn the_manual_names_the_verbs_that_read_past_the_proxy() {
    let page = fs::read_to_string(in_repository("docs/faults.md")).unwrap();
    let (_, rest) = page.split_once("These verbs also read past").unwrap();
    let sentence = rest.split('.').next().unwrap();
    let named: BTreeSet<&str> = sentence.split('`').skip(1).step_by(2).collect();
    let mut declared = BTreeSet::new();
    for step in every_key().all_steps() {
        if step.action.traits().reads_past_proxy {
            declared.insert(step.action.verb());
        }
    }
    assert_eq!(named, declared);
}
