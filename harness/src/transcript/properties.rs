//! Changing any one value that a scenario writes changes its transcript.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::*;
use proptest::{prelude::*, sample::Index};
use serde_json::{Value, json};

use super::render;
use crate::{
    model::{NoiseLog, helm},
    proxy::ObjectState,
    record::{Detail, Judged, ObjectChange, Outcome, RunRecord, StepBody, StepRecord},
    testing::{present, scenario, write},
};

/// Keys that have been taken for noise, or that a mask could merge.
const KEYS: [&str; 9] = [
    "a",
    "resourceVersion",
    "createdAt",
    "nodePort",
    "lastTransitionTime",
    "expirationTimestamp",
    "description",
    "10.96.0.1",
    "10.96.0.2",
];
const SHAPES: usize = 14;

/// A value that looks like some noise, and is another for each `n`.
fn lookalike(shape: usize, n: u64) -> Value {
    let now =
        SystemTime::now() - Duration::from_secs(UNIX_EPOCH.elapsed().unwrap().as_secs() % 86400);
    let time = humantime::format_rfc3339_seconds(now + Duration::from_secs(n)).to_string();
    let text = match shape {
        0 => return (30000 + n).into(),
        1 => n.to_string(),
        2 => format!("{n:08x}-0000-4000-8000-000000000000"),
        3 => format!("http://localhost:{}/", 8000 + n),
        4 => format!("10.96.0.{n}"),
        5 => time,
        6 => time.replace('T', " ").replace('Z', ""),
        7 => format!("-----BEGIN CERTIFICATE-----\nMII{n}\n-----END CERTIFICATE-----\n"),
        8 => format!("eyJhbGciOiJSUzI1NiJ9.eyJzdWIifQ.sig{n}"),
        9 => format!("resourceVersion: {n}"),
        10 => format!("80:{}/TCP", 30000 + n),
        11 => format!("{}{n}", "long ".repeat(100)),
        12 => format!("kube-api-access-{n:05}"),
        _ => format!("line{}", "\n".repeat(n as usize)),
    };
    text.into()
}

/// The object that holds `fields`, as the server would store it.
fn holding(kind: usize, fields: &Value) -> Value {
    let metadata = json!({"name": "a", "uid": "1"});
    match kind {
        0 => json!({"kind": "ConfigMap", "metadata": metadata, "data": fields}),
        1 => json!({"kind": "Service", "metadata": metadata, "spec": {"ports": [fields]}}),
        2 => json!({"kind": "Lamp", "metadata": metadata, "status": {"conditions": [fields]}}),
        3 => {
            let mut many: Vec<Value> = (0..70).map(|index| json!({"index": index})).collect();
            many.push(fields.clone());
            json!({"kind": "Lamp", "metadata": metadata, "spec": many})
        }
        4 => {
            let version = json!({"name": "v1", "schema": fields});
            json!({"kind": "CustomResourceDefinition", "metadata": metadata, "spec": {"versions": [version]}})
        }
        5 => {
            let encode = |(key, value): (&String, &Value)| {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                (key.clone(), BASE64_STANDARD.encode(text))
            };
            let data: Value = fields.as_object().unwrap().iter().map(encode).collect();
            json!({"kind": "Secret", "metadata": metadata, "data": data})
        }
        _ => {
            let release = helm::encode(&json!({"config": fields})).unwrap();
            let metadata = json!({"name": "a", "uid": "1", "labels": {"owner": "helm"}});
            json!({"kind": "Secret", "metadata": metadata, "data": {"release": release}})
        }
    }
}

/// The outcome of a program that takes an object through these states.
fn writing(states: &[ObjectState]) -> Outcome {
    let each = |[before, after]: &[ObjectState; 2]| {
        write("PUT /api/v1/nodes/a", before.clone(), after.clone())
    };
    Outcome {
        changes: ObjectChange::of(states.array_windows().map(each).collect()),
        ..Outcome::default().with(Detail::Program {
            exit: Some(0),
            stdout: String::new(),
            stderr: String::new(),
        })
    }
}

/// The ways in which an object can come into a transcript.
fn outcome(way: usize, object: Value, blank: Value) -> Outcome {
    let read = |detail, object| Outcome {
        object: Some(object),
        ..Outcome::default().with(detail)
    };
    match way {
        0 => writing(&[ObjectState::Absent, present(object)]),
        1 => writing(&[present(blank), present(object)]),
        2 => writing(&[ObjectState::Absent, present(object), present(blank)]),
        3 => writing(&[ObjectState::Absent, present(object), ObjectState::Absent]),
        4 => read(Detail::Object, object),
        5 => read(Detail::Items, json!({"items": [object]})),
        _ => read(
            Detail::Events,
            json!({"events": [{"type": "ADDED", "object": object}]}),
        ),
    }
}

fn transcript(kind: usize, way: usize, fields: &Value) -> String {
    let scenario = scenario(&format!("steps: [request: {{path: /, body: {fields}}}]")).unwrap();
    let object = holding(kind, fields);
    let noise = NoiseLog::default();
    noise.learn_from(&object);
    let outcome = outcome(way, object, holding(kind, &json!({})));
    let step = StepRecord {
        name: None,
        cluster: None,
        servers: Vec::new(),
        user: None,
        recording: None,
        asks_about_change: false,
        duration: Duration::ZERO,
        noise: noise.so_far(),
        body: StepBody::Outcomes(vec![Judged {
            outcome,
            draw: None,
        }]),
    };
    let run = RunRecord {
        steps: vec![step],
        unmet: Vec::new(),
        is_complete: true,
        programs: Vec::new(),
        secrets: noise.secrets().into_iter().collect(),
    };
    render(&scenario, &run)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::testing::seeded() })]

    #[test]
    fn changing_one_written_value_changes_the_transcript(
        shapes in prop::collection::btree_map(prop::sample::select(&KEYS[..]), 0..SHAPES, 1..4),
        changed in any::<Index>(),
        n in 1..100u64,
        kind in 0..7usize,
        way in 0..7usize,
    ) {
        let fields: Value = shapes.iter().map(|(key, shape)| (*key, lookalike(*shape, n))).collect();
        let (key, shape) = shapes.iter().nth(changed.index(shapes.len())).unwrap();
        let mut other = fields.clone();
        other[key] = lookalike(*shape, n + 1);
        prop_assert_ne!(transcript(kind, way, &fields), transcript(kind, way, &other));
    }
}
