//! The JSON Schema of a scenario file, for editors.

use schemars::{Schema, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{
    clusters::ClusterSpec, decode::TimeSpan, document::FORMAT, expect::Condition, verbs::Action,
};
use crate::model::VersionRange;

pub(super) fn property(key: &str, description: &str, schema: Schema) -> (String, Value) {
    let mut schema = if schema.get("$ref").is_some() || schema.as_bool().is_some() {
        json!({"allOf": [schema]})
    } else {
        schema.to_value()
    };
    // A verb with nothing after it, such as `restart:`, is null.
    if schema["type"] == "object" && schema.get("required").is_none() {
        schema["type"] = json!(["object", "null"]);
    }
    schema["description"] = description.trim().into();
    (key.to_owned(), schema)
}

pub(crate) fn json_schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let range = generator.subschema_for::<VersionRange>();
    let mut checks = Condition::schemas(&mut generator);
    checks.extend([property(
        "kubernetes",
        "The versions that this map is for.",
        range.clone(),
    )]);
    checks.extend([property(
        "actor",
        "In a race: whose ending this is about.",
        generator.subschema_for::<String>(),
    )]);
    let checks_reference = json!({"$ref": "#/definitions/Checks"});

    let mut step = json!({
        "name": {"type": "string", "description": "What the step shows, for the transcript."},
        "cluster": {"type": "string", "description": "The cluster to run on. The default is the first."},
        "as": {
            "type": ["string", "object"],
            "description": "A user name, or a service account, to act as.",
            "properties": {"serviceAccount": {"type": "string"}, "namespace": {"type": "string"}},
            "additionalProperties": false,
        },
        "settle": {"type": "boolean", "description": "`false` turns off the barriers for this step."},
        "expect": {
            "description": "What the outcome must be. Without it, the step must succeed.",
            "anyOf": [{"const": "any"}, checks_reference, {"type": "array", "items": checks_reference}],
        },
        "capture": {
            "type": "object",
            "description": "Values to keep for ${skewer.NAME}: a path into the object, or `stdout`.",
            "additionalProperties": {"type": "string"},
        },
    });
    if let Some(step) = step.as_object_mut() {
        step.extend([property(
            "timeout",
            "The step's time limit.",
            generator.subschema_for::<TimeSpan>(),
        )]);
        step.extend(Action::schemas(&mut generator));
    }
    let one_verb: Vec<_> = Action::VERBS
        .iter()
        .map(|verb| json!({"required": [verb]}))
        .collect();

    let cluster = generator.subschema_for::<ClusterSpec>();
    let mut definitions = generator.take_definitions(true);
    definitions.insert(
        "Checks".into(),
        json!({"type": "object", "properties": checks, "additionalProperties": false}),
    );
    definitions.insert(
        "Step".into(),
        json!({"type": "object", "properties": step, "additionalProperties": false, "oneOf": one_verb}),
    );
    definitions.insert(
        "Steps".into(),
        json!({"type": "array", "minItems": 1, "items": {"$ref": "#/definitions/Step"}}),
    );
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "skewer scenario",
        "type": "object",
        "required": ["apiVersion", "kind", "steps"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"const": FORMAT},
            "kind": {"const": "Scenario"},
            "title": {"type": "string", "description": "What the scenario shows, in a line."},
            "source": {"type": "string", "description": "The report that it replays."},
            "description": {"type": "string", "description": "The cause, and anything else that a reader should know."},
            "symptom": {"type": "string", "description": "What someone who meets the failure sees."},
            "affects": {"type": "string", "description": "The versions that have the failure."},
            "workaround": {"type": "string", "description": "What to do about it."},
            "kubernetes": property("", "The versions it runs on; others are skipped.", range).1,
            "settle": {"type": "boolean", "description": "`false` turns off the barriers."},
            "clusters": {"type": "object", "additionalProperties": {"anyOf": [cluster, {"type": "null"}]}},
            "steps": {"$ref": "#/definitions/Steps"},
        },
        "definitions": definitions,
    })
}
