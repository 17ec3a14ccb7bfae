//! No check holds whatever happens.

use rstest::rstest;

use crate::replay::{assert_has, fails, load, passes};

const MAP: &str = "
- apply:
    manifest: &map
      {apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {app.example.com/name: a}}, data: {mode: fast}}";

#[rstest]
#[case(
    "race: {actors: {a: [get: {manifest: *map}], b: [get: {manifest: *map}]}}, expect: {always: []}",
    "nothing to check"
)]
#[case(
    "race: {actors: {a: [get: {manifest: *map}], b: [get: {manifest: *map}]}, then: [get: {manifest: *map}]}, expect: {sometimes: }",
    "nothing to check"
)]
#[case("wait: {manifest: *map, condition: }", "nothing to wait for")]
#[case("wait: {manifest: *map, field: }", "nothing to wait for")]
#[case(
    "exec: {command: [a], background: true}, expect: {changed: false}",
    "no `changed`"
)]
#[case("get: {manifest: *map}, expect: ", "found nothing")]
#[case("get: {manifest: *map}, expect: {message: }", "found nothing")]
#[case("get: {manifest: *map}, expect: {absent: }", "found nothing")]
#[case("get: {manifest: *map}, expect: {owners: }", "nothing to check")]
fn an_empty_check_is_refused(#[case] step: &str, #[case] expected: &str) {
    let problem = load(&format!("steps:{MAP}\n- {{{step}}}"), &[])
        .1
        .unwrap_err();
    assert_has(problem.message(), &[expected]);
}

#[rstest]
#[case(
    "apiVersion: v1, kind: Configmapp, name: c, absent: true",
    "never served the kind Configmapp in v1"
)]
#[case(
    "apiVersion: apps/v1, kind: ConfigMap, name: c, absent: true",
    "never served"
)]
#[case(
    "apiVersion: apps/v9, kind: Deployment, name: c, absent: true",
    "has the kind, but not in apps/v9"
)]
#[case(
    "manifest: *map, field: .data.mode, equals: null",
    ".data.mode is \"fast\""
)]
#[case(
    "manifest: *map, field: .dtaa.mode, absent: true",
    "is it .data misspelt?"
)]
#[case(
    "manifest: *map, field: .metadata.labels.app.example.com/name, absent: true",
    "it has .metadata.labels["
)]
fn a_wait_that_would_hold_by_mistake_fails(#[case] wait: &str, #[case] expected: &str) {
    fails(
        &format!("steps:{MAP}\n- {{wait: {{{wait}}}, timeout: 3s}}"),
        &[expected],
    );
}

#[test]
fn an_object_is_gone_once_its_kind_is_even_if_only_programs_used_that() {
    passes(
        "steps:
- kubectl: {args: [apply, -f, lamp-crd.yaml]}
- kubectl: {args: [delete, -f, lamp-crd.yaml]}
- wait: {apiVersion: example.com/v1, kind: Lamp, name: a, absent: true}",
    );
}

#[test]
fn a_condition_counts_only_for_the_current_generation() {
    fails(
        "steps:
- apply: {manifest: &budget {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1}}}
- patch:
    manifest: *budget
    subresource: status
    merge:
      status:
        conditions: [{type: Ready, status: 'True', reason: Done, message: '', observedGeneration: 1, lastTransitionTime: '2020-01-01T00:00:00Z'}]
- wait: {manifest: *budget, condition: Ready}
- patch: {manifest: *budget, merge: {spec: {minAvailable: 2}}}
- {wait: {manifest: *budget, condition: Ready}, timeout: 2s}",
        &["at generation 1, and it is at 2"],
    );
}

#[test]
fn absent_takes_only_a_path_that_the_kind_could_have() {
    fails(
        "steps:
- apply:
    manifest:
      apiVersion: v1
      kind: Pod
      metadata: {name: p, labels: {app.example.com/name: a}}
      spec: {containers: [{name: a, image: a}]}
  expect:
    absent:
      - .spec.affinity.nodeAffinity
      - .metadata.annotations.any
      - .spec.pruned
      - .spce.affinity
      - .spec.nonsense.a
      - .spec.containers.env
      - .spec.restartPolcy
      - .metadata.deletionTimestmap
      - .labels.a
      - .spec.labels
      - .metadata.labels.app.example.com/name",
        &[
            "no .spce at all: is it .spec misspelt?",
            "no .spec.nonsense, which no Pod can have",
            "a list at .spec.containers",
            "is it .spec.restartPolicy misspelt?",
            "is it .metadata.deletionTimestamp misspelt?",
            "no .labels, which",
            "no .spec.labels, which",
            "got the key .metadata.labels[\"app.example.com/name\"]",
        ],
    );
}

#[test]
fn a_background_program_is_judged_on_all_that_it_did() {
    fails(
        "steps:
- exec: {command: [sh, -c, 'echo FATAL; kubectl create configmap a; exec sleep 600'], tools: [kubectl], background: true}
  expect: {output: FATAL, not: {output: FATAL}}
- wait: {apiVersion: v1, kind: ConfigMap, name: a}",
        &["anything but output with `FATAL`"],
    );
}

#[test]
fn output_is_judged_whole_however_long() {
    fails(
        r#"steps:
- exec: {command: [sh, -c, 'head -c 17000000 /dev/zero | tr "\0" " "; echo FATAL']}
  expect: {not: {output: FATAL}}"#,
        &["anything but output with `FATAL`"],
    );
}

#[test]
fn any_yaml_that_a_program_prints_is_its_object() {
    passes(
        r"steps:
- exec: {command: [printf, '%b', '---\nkind: ConfigMap\napiVersion: v1\n']}
  expect: {object: {kind: ConfigMap}}",
    );
}

#[rstest]
#[case::a_false_assertion("assert: size(object.data) == 2", "size(object.data) == 2")]
#[case::an_assertion_on_a_missing_key("assert: object.dtaa.a == 'one'", "dtaa")]
#[case::its_negation("not: {assert: object.dtaa.a == 'one'}", "dtaa")]
#[case::an_assertion_that_is_no_boolean("assert: object.data.a", "not true or false")]
#[case::a_pattern_in_an_object("object: {data: {a: {matches: ^t}}}", ".data.a")]
fn an_assertion_or_a_pattern_that_does_not_hold_fails(#[case] expect: &str, #[case] message: &str) {
    let create = "create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: one}}}";
    fails(
        &format!("steps:\n- {create}\n  expect:\n    {expect}"),
        &[message],
    );
}

#[test]
fn a_selector_that_picks_nothing_meets_no_condition() {
    fails(
        "steps: [{wait: {apiVersion: v1, kind: Pod, labelSelector: a=b, condition: Ready}, timeout: 1s}]",
        &["the selector picks 0"],
    );
}

#[test]
fn a_list_goes_on_from_its_continue_token_and_an_error_can_be_captured_from() {
    passes(
        "steps:
- list: &namespaces {apiVersion: v1, kind: Namespace, limit: 3}
  capture: {next: .metadata.continue}
  expect: {count: 3}
- list: {<<: *namespaces, continue: '${skewer.next}'}
  expect: {count: 1, absent: .metadata.continue}
- get: {apiVersion: v1, kind: ConfigMap, name: ghost}
  capture: {missing: .details.name}
  expect: {reason: {matches: ^Not}}
- exec: {command: [echo, '${skewer.missing}']}
  expect: {output: {matches: ^ghost$}}",
    );
}
