//! What a scenario changes, its transcript shows.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use rstest::rstest;

use crate::replay::{assert_has, passes, passes_with};

/// Values that look like noise. `N` stands for a digit.
const VALUES: [&str; 8] = [
    "N",
    "localhost:808N",
    "10.96.0.N",
    "0000000N-0000-4000-8000-000000000000",
    "202N-01-01 00:00:00",
    "resourceVersion: N",
    "80:3008N/TCP",
    "eyJhbGciOiJSUzI1NiJ9.eyJzdWIifQ.sigN",
];
const KEYS: [&str; 5] = ["a", "resourceVersion", "createdAt", "nodePort", "10.96.0.1"];

/// Objects, with `FIELDS` where a map of texts fits.
const OBJECTS: [&str; 3] = [
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: FIELDS}",
    "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: FIELDS}",
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: cats.example.com},
      spec: {group: example.com, scope: Cluster, names: {kind: Cat, plural: cats}, versions: [{name: v1, served: true, storage: true,
        schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, additionalProperties: {type: string}, default: FIELDS}}}}}]}}",
];

/// Ways to write the object in `chart/templates/object.yaml`.
const STEPS: [&str; 5] = [
    "apply: {file: chart/templates/object.yaml}",
    "kubectl: {args: [create, -f, chart/templates/object.yaml]}",
    "helm: {args: [install, a, ./chart]}",
    "exec: {command: [sh, -c, 'kubectl create -f chart/templates && kubectl delete -f chart/templates'], tools: [kubectl]}",
    "race: {actors: {a: [apply: {file: chart/templates/object.yaml}], b: [request: {path: /livez}]}}",
];

fn transcript(step: &str, object: &str) -> String {
    let files = [
        (
            "chart/Chart.yaml",
            "{apiVersion: v2, name: a, version: 1.0.0}",
        ),
        (
            "chart/templates/object.yaml",
            &format!("---\n# An object.\n{object}"),
        ),
    ];
    passes_with(&format!("steps: [{{{step}}}]"), &files)
}

proptest! {
    #![proptest_config(Config {
        cases: 12,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn changing_one_written_value_changes_the_transcript(
        step in prop::sample::select(&STEPS[..]),
        object in prop::sample::select(&OBJECTS[..]),
        key in prop::sample::select(&KEYS[..]),
        value in prop::sample::select(&VALUES[..]),
    ) {
        let [one, again, two] = ["1", "1", "2"].map(|digit| {
            let fields = format!("{{{key}: '{}', 10.96.0.2: b}}", value.replace('N', digit));
            transcript(step, &object.replace("FIELDS", &fields))
        });
        // Or noise would make it hold.
        prop_assert_eq!(&one, &again);
        prop_assert_ne!(one, two);
    }
}

#[test]
fn an_object_that_was_made_again_reads_replaced() {
    let transcript = passes(
        "steps:
- kubectl: {args: [create, -f, '-'], stdin: &service '{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}'}
- kubectl: {args: [replace, --force, -f, '-'], stdin: *service}",
    );
    assert_has(&transcript, &["result: replaced"]);
    assert!(!transcript.contains("ownershipErased"), "{transcript}");
}

#[test]
fn a_key_with_a_noisy_name_shows_its_change() {
    let transcript = passes(
        "steps:
- apply: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {resourceVersion: v1}}}
- apply: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {resourceVersion: v2}}}",
    );
    assert_has(&transcript, &[".data.resourceVersion: v1 → v2"]);
}

#[rstest]
#[case::long_body(
    "request: {path: /openapi/v3/apis/example.com/v1, headers: {Accept: application/com.github.proto-openapi.spec.v3@v1.0+protobuf}}"
)]
#[case::description("openapi: {version: v3, group: example.com, definitions: v1.Cat}")]
#[case::list("list: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}")]
fn what_a_read_leaves_out_has_a_digest(#[case] step: &str) {
    let [one, again, two] = ["one", "one", "two"].map(|word| {
        let crd = OBJECTS[2].replace("default: FIELDS", &format!("description: {word}"));
        let whole = passes_with(
            &format!("steps: [apply: {{file: crd.yaml}}, {step}]"),
            &[("crd.yaml", &crd)],
        );
        whole.rsplit("\n- do: ").next().map(str::to_owned)
    });
    assert_eq!(one, again);
    assert_ne!(one, two);
}
