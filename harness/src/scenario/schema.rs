//! The JSON Schema of a scenario file, for editors.

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{
    clusters::ClusterSpec, decode::TimeSpan, document::FORMAT, expect::Condition, mask::Mask,
    step::Recording, verbs::Action,
};
use crate::model::VersionRange;

/// An entry for the `properties` of an object's schema.
pub(super) fn property(key: &str, description: &str, schema: Schema) -> (String, Value) {
    (key.to_owned(), described(description, schema))
}

fn described(description: &str, schema: Schema) -> Value {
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
    schema
}

pub(crate) fn json_schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let checks = checks_schema(&mut generator);
    let step = step_schema(&mut generator);
    let properties = scenario_properties(&mut generator);

    let mut definitions = generator.take_definitions(true);
    definitions.insert("Checks".into(), checks);
    definitions.insert("Step".into(), step);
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
        "properties": properties,
        "definitions": definitions,
    })
}

/// One map under `expect`.
fn checks_schema(generator: &mut SchemaGenerator) -> Value {
    let mut properties = Condition::schemas(generator);
    properties.extend([
        property(
            "kubernetes",
            "The versions that this map is for.",
            generator.subschema_for::<VersionRange>(),
        ),
        property(
            "actor",
            "In a race: whose ending this is about.",
            generator.subschema_for::<String>(),
        ),
    ]);
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn recording(generator: &mut SchemaGenerator) -> Value {
    described(
        "How much goes into the transcript.",
        generator.subschema_for::<Recording>(),
    )
}

fn step_schema(generator: &mut SchemaGenerator) -> Value {
    let checks = json!({"$ref": "#/definitions/Checks"});
    let mut properties = json!({
        "name": {"type": "string", "description": "What the step shows, for the transcript."},
        "cluster": {
            "type": "string",
            "description": "The cluster to run on. The default is the first.",
        },
        "server": {
            "type": ["string", "array"],
            "description": "One of the cluster's `servers`, or several that get its requests in turn.",
            "items": {"type": "string"},
        },
        "as": {
            "type": ["string", "object"],
            "description": "A user name, or a service account, to act as.",
            "properties": {"serviceAccount": {"type": "string"}, "namespace": {"type": "string"}},
            "additionalProperties": false,
        },
        "settle": {
            "type": "boolean",
            "description": "`false` turns off the barriers for this step.",
        },
        "expect": {
            "description": "What the outcome must be. Without it, the step must succeed.",
            "anyOf": [{"const": "any"}, checks, {"type": "array", "items": checks}],
        },
        "capture": {
            "type": "object",
            "description":
                "Values to keep for ${skewer.NAME}: a path into the object, or `stdout`.",
            "additionalProperties": {"type": "string"},
        },
        "include": {"type": "string", "description": "In place of a verb: a file with steps."},
        "record": recording(generator),
        "timeout": described("The step's time limit.", generator.subschema_for::<TimeSpan>()),
    });
    if let Some(properties) = properties.as_object_mut() {
        properties.extend(Action::schemas(generator));
    }
    let one_verb: Vec<_> = Action::VERBS
        .iter()
        .chain(&[super::include::KEY])
        .map(|verb| json!({"required": [verb]}))
        .collect();
    json!({
        "type": "object",
        "properties": properties,
        "additionalProperties": false,
        "oneOf": one_verb,
    })
}

fn scenario_properties(generator: &mut SchemaGenerator) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let range = generator.subschema_for::<VersionRange>();
    let cluster = generator.subschema_for::<ClusterSpec>();
    json!({
        "apiVersion": {"const": FORMAT},
        "kind": {"const": "Scenario"},
        "title": text("What the scenario shows, in a line."),
        "source": text("The report that it replays."),
        "folder": text("Where its paths and programs start, from its own folder."),
        "description": text("The cause, and anything else that a reader should know."),
        "symptom": text("What someone who meets the failure sees."),
        "affects": text("The versions that have the failure."),
        "workaround": text("What to do about it."),
        "kubernetes": described("The versions it runs on; others are skipped.", range),
        "settle": {"type": "boolean", "description": "`false` turns off the barriers."},
        "record": recording(generator),
        "mask": Mask::schema(),
        "clusters": {
            "type": "object",
            "additionalProperties": {"anyOf": [cluster, {"type": "null"}]},
        },
        "steps": {"$ref": "#/definitions/Steps"},
    })
}
