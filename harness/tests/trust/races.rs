//! A search that says it is complete has tried every order, and a claim is held against all of it.

use rstest::rstest;

use crate::replay::{assert_has, fails, passes, passes_with};

const MAP: &str = "
- apply: {manifest: &map {apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {a: '0'}}}";

const QUOTA: &str = "
- apply: {manifest: &quota {apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {secrets: '1'}}}}
- patch: {manifest: *quota, subresource: status, merge: {status: {hard: {secrets: '1'}, used: {secrets: '0'}}}}";

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: NAME}}";
const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}";

#[rstest]
#[case::counted_fault(
    "\n- fault: {match: {verb: create, resource: secrets, nth: 2}, status: 500}",
    SECRET,
    500
)]
#[case::quota(QUOTA, SECRET, 403)]
#[case::node_port("", SERVICE, 422)]
fn actors_that_share_something_are_ordered(
    #[case] before: &str,
    #[case] object: &str,
    #[case] code: u16,
) {
    let [a, b] = ["a", "b"].map(|name| object.replace("NAME", name));
    let transcript = passes(&format!(
        "steps:{before}
- race:
    actors:
      a: [create: {{manifest: {a}}}]
      b: [create: {{manifest: {b}}}]
  expect: {{sometimes: [{{actor: a, code: {code}}}, {{actor: b, code: {code}}}]}}"
    ));
    assert_has(&transcript, &["complete, 2 orders"]);
}

#[test]
fn the_read_that_replace_makes_is_ordered() {
    passes(&format!(
        "steps:{MAP}
- race:
    actors:
      first: [replace: {{manifest: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: m}}, data: {{a: mine}}}}}}]
      second: [patch: {{manifest: *map, merge: {{data: {{b: theirs}}}}}}]
    then: [get: {{manifest: *map}}]
  expect: {{outcomes: 3, sometimes: [{{absent: .data.b}}, {{actor: first, code: 409}}]}}"
    ));
}

#[test]
fn a_read_of_etcd_is_ordered() {
    passes(&format!(
        "steps:{MAP}
- race:
    actors:
      reader: [stored: {{manifest: *map}}]
      writer: [patch: {{manifest: *map, merge: {{data: {{a: '1'}}}}}}]
  expect:
    sometimes: [{{actor: reader, object: {{data: {{a: '0'}}}}}}, {{actor: reader, object: {{data: {{a: '1'}}}}}}]"
    ));
}

#[test]
fn a_kind_is_looked_up_after_another_actor_has_installed_it() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: mice.example.com},
      spec: {group: example.com, scope: Cluster, names: {kind: Mouse, plural: mice},
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";
    let body = "steps:
- race:
    actors:
      installer: [apply: {file: crd.yaml}]
      user: [apply: {manifest: {apiVersion: example.com/v1, kind: Mouse, metadata: {name: a}}}]
  expect: {sometimes: [{actor: user, code: 201}, {actor: user, code: 404}]}";
    passes_with(body, &[("crd.yaml", crd)]);
}

#[rstest]
#[case(
    "configmaps",
    "PARTIAL: 2 orders; a background program uses the same objects"
)]
#[case("secrets", "complete, 2 orders")]
fn a_background_program_on_the_same_objects_makes_a_search_partial(
    #[case] watched: &str,
    #[case] expected: &str,
) {
    let transcript = passes(&format!(
        "steps:{MAP}
- exec:
    command: [sh, -c, 'kubectl get {watched}; kubectl create serviceaccount started; exec sleep 600']
    tools: [kubectl]
    background: true
- wait: {{apiVersion: v1, kind: ServiceAccount, name: started}}
- race:
    actors:
      a: [patch: {{manifest: *map, merge: {{data: {{a: a}}}}}}]
      b: [patch: {{manifest: *map, merge: {{data: {{a: b}}}}}}]"
    ));
    assert_has(&transcript, &[expected]);
}

#[test]
fn orders_that_differ_only_in_an_actors_own_object_are_two_outcomes() {
    let transcript = passes(&format!(
        "steps:{MAP}
- race:
    actors:
      copier:
        - {{get: {{manifest: *map}}, capture: {{seen: .data.a}}}}
        - create: {{manifest: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: copy}}, data: {{of: '${{skewer.seen}}'}}}}}}
      writer: [patch: {{manifest: *map, merge: {{data: {{a: new}}}}}}]
  expect: {{outcomes: 2}}"
    ));
    assert_has(
        &transcript,
        &["otherObjects", ".data.of: '0'", ".data.of: new"],
    );
}

#[test]
fn what_is_random_in_an_actors_own_object_makes_no_outcome_and_no_other_digest() {
    let body = format!(
        "steps:{MAP}
- race:
    actors:
      a:
        - exec: {{command: [sh, -c, 'date +%s%N; kubectl create configmap own --from-literal=at=$(date +%s%N)'], tools: [kubectl]}}
        - patch: {{manifest: *map, merge: {{data: {{b: '1'}}}}}}
      b: [patch: {{manifest: *map, merge: {{data: {{c: '1'}}}}}}]
  expect: {{outcomes: 1}}"
    );
    assert_eq!(passes(&body), passes(&body));
}

#[test]
fn always_is_about_every_object_of_the_step() {
    fails(
        "steps:
- apply:
    manifest: &both
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: good}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {v: good}}
- race:
    actors:
      one: [patch: {apiVersion: v1, kind: ConfigMap, name: a, merge: {data: {v: bad}}}]
      two: [patch: {apiVersion: v1, kind: ConfigMap, name: a, merge: {data: {v: worse}}}]
    then: [get: {manifest: *both}]
  expect: {always: {object: {data: {v: good}}}}",
        &["get ConfigMap default/a"],
    );
}

#[rstest]
#[case::in_no_order(".metadata.uuid", &["nothing to capture as `it`", "never checked"])]
#[case::in_one_order(".data.b", &[])]
fn a_capture_must_find_something_in_some_order(#[case] path: &str, #[case] expected: &[&str]) {
    fails(
        &format!(
            "steps:{MAP}
- race:
    actors:
      first:
        - {{get: {{manifest: *map}}, capture: {{it: {path}}}}}
        - {{get: {{manifest: *map}}, expect: {{code: 200}}}}
      second: [patch: {{manifest: *map, merge: {{data: {{b: '1'}}}}}}]"
        ),
        expected,
    );
}
