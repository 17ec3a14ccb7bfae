//! Started programs: what must fail, and what `quiet` must and must not record.

use rstest::rstest;

use crate::replay::{assert_has, fails, passes, passes_with};

const NOTE: &str = "manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}}";
const MIRROR: [(&str, &str); 1] = [("mirror.sh", include_str!("../language/mirror.sh"))];

/// A step that starts `script` as the program `it`, and returns when that prints `up`.
fn start(script: &str) -> String {
    format!(
        "start: {{name: it, command: [sh, -c, '{script}'], tools: [kubectl], ready: {{output: up}}}}"
    )
}

#[test]
fn a_hot_loop_fails_with_its_object_and_field() {
    let start = start(
        "echo up; while :; do n=$((n+1)); kubectl annotate cm note tick=$n --overwrite; done",
    );
    fails(
        &format!(
            "steps:\n- create: {{{NOTE}}}\n- {start}\n- wait: {{{NOTE}, field: .metadata.annotations.tick}}\n- {{quiet: {{for: 8s}}, timeout: 8s}}"
        ),
        &["it keeps writing configmaps default/note: it changes .metadata.annotations.tick"],
    );
}

#[test]
fn events_leases_and_writes_that_change_nothing_are_quiet() {
    let start = start(
        r#"post() { echo "$2" | kubectl create --raw "$1" -f -; };
           while :; do
             post /api/v1/namespaces/default/events "{\"metadata\":{\"generateName\":\"e-\"},\"involvedObject\":{\"namespace\":\"default\"}}" &&
             post /apis/coordination.k8s.io/v1/namespaces/default/leases "{\"metadata\":{\"generateName\":\"l-\"}}" &&
             kubectl patch cm note -p "{}" && echo up || exit;
           done"#
            .replace('\n', " ")
            .as_str(),
    );
    let transcript = passes(&format!(
        "steps:\n- create: {{{NOTE}}}\n- {start}\n- {{quiet: {{}}, expect: {{writes: 0}}}}"
    ));
    assert_has(&transcript, &["programs: changed nothing"]);
}

#[test]
fn the_order_of_writes_and_their_detours_do_not_show() {
    let transcript = |commands: &str| {
        let start =
            "start: {name: it, command: [sh, script], tools: [kubectl], ready: {output: up}}";
        let script = format!("{commands}; echo up; exec sleep 600");
        passes_with(
            &format!("steps:\n- create: {{{NOTE}}}\n- {start}\n- quiet: {{}}"),
            &[("script", &script)],
        )
    };
    let direct =
        transcript("kubectl create cm a; kubectl label cm note x=1; kubectl label cm note y=2");
    let winding = transcript(
        "kubectl label cm note y=9; kubectl create cm b; kubectl label cm note x=1 y=2 --overwrite
         kubectl create cm a; kubectl create cm a; kubectl delete cm b",
    );
    assert_eq!(direct, winding);
    assert_has(
        &direct,
        &["configmaps default/a", ".metadata.labels.y: '2'"],
    );
}

#[rstest]
#[case::too_many_writes(
    "kubectl create cm a; echo up; exec sleep 600",
    "{quiet: {}, expect: {writes: 0}}",
    "configmaps default/a"
)]
#[case::a_crash(
    "echo up; until kubectl get cm note; do :; done; exit 7",
    "{create: {NOTE}}\n- wait: {for: 50s}",
    "`it` exited with status 7"
)]
#[case::gone_before_it_is_ready("exit 0", "quiet: {}", "exited before it came to print")]
// A shell runs its trap only once its child has ended, so the child must exist when the signal comes.
#[case::a_failure_on_term(
    "trap \"exit 3\" TERM; sh -c \"echo up; exec sleep 600\"",
    "stop: {name: it}",
    "exit status 3"
)]
#[case::deaf_to_term(
    "trap \"\" TERM; echo up; sleep 600",
    "{stop: {name: it}, timeout: 1s}",
    "timed out"
)]
#[case::started_twice(
    "echo up; exec sleep 600",
    "start: {name: it, command: [sh]}",
    "`it` still runs"
)]
#[case::a_fault_that_only_steps_match(
    "echo up; exec sleep 600",
    "fault: {match: {program: it}, status: 500}\n- create: {NOTE}",
    "never fired"
)]
#[case::events_that_no_one_watches(
    "echo up; exec sleep 600",
    "fault: {match: {program: it}, holdEvents: true}\n- create: {NOTE}",
    "never fired"
)]
fn these_fail(#[case] script: &str, #[case] then: &str, #[case] message: &str) {
    fails(
        &format!(
            "steps:\n- {}\n- {}",
            start(script),
            then.replace("NOTE", NOTE)
        ),
        &[message],
    );
}

#[test]
fn a_program_in_a_crash_loop_is_not_quiet() {
    fails(
        "steps:
- start: {name: it, command: [sh, -c, 'echo up; sleep 0.2; exit 1'], ready: {output: up}, restart: true}
- {quiet: {for: 3s}, timeout: 4s}",
        &["it keeps exiting, with status 1"],
    );
}

#[test]
fn a_fault_can_aim_at_a_user() {
    passes(&format!(
        "steps:
- fault: {{match: {{user: jo}}, status: 418}}
- create: {{{NOTE}}}
- {{get: {{{NOTE}}}, as: kim, expect: {{code: 403}}}}
- {{get: {{{NOTE}}}, as: jo, expect: {{code: 418}}}}"
    ));
}

#[test]
fn a_service_account_must_exist_to_have_a_token() {
    fails(
        "steps: [{start: {name: it, command: [sh]}, as: {serviceAccount: ghost}}]",
        &["default/ghost"],
    );
}

#[test]
fn a_program_is_ordered_against_the_steps_of_a_race() {
    let transcript = passes_with(
        "steps:
- start: {name: mirror, command: [sh, mirror.sh], tools: [kubectl]}
- race:
    actors:
      controller: {program: mirror, for: 2s}
      user:
        - create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {mirror: me}}}}
        - get: {apiVersion: v1, kind: Secret, name: a}
    then:
      - get: {apiVersion: v1, kind: Secret, name: a}
  expect:
    outcomes: 2
    sometimes: [{actor: user, code: 404}, {actor: user, code: 200}]
    always: {object: {metadata: {labels: {copy: done}}}}",
        &MIRROR,
    );
    assert_has(&transcript, &["search: complete"]);
}

#[rstest]
#[case::a_takeover(
    "kubectl apply --server-side --field-manager new -f note.yaml",
    "new (Apply, v1):"
)]
#[case::a_wipe(
    r#"kubectl patch cm note --type merge -p '{"metadata":{"managedFields":[{}]}}'"#,
    "ownershipErased"
)]
fn a_change_to_the_owners_alone_is_a_change(#[case] command: &str, #[case] shown: &str) {
    let note = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {a: b}}";
    let transcript = passes_with(
        "steps:
- apply: {file: note.yaml}
- start: {name: it, command: [sh, script], tools: [kubectl], ready: {output: up}}
- {quiet: {}, expect: {not: {writes: 0}, assert: 'has(object.items[0].metadata.resourceVersion)'}}",
        &[
            ("note.yaml", note),
            ("script", &format!("{command}; echo up; exec sleep 600")),
        ],
    );
    assert_has(&transcript, &[shown]);
}

#[test]
fn a_refusal_stands_for_expectations_until_the_request_succeeds() {
    let start = start("kubectl get secrets; echo up; exec sleep 600");
    let transcript = passes(&format!(
        "steps:\n- {start}\n  as: jo\n- &quiet {{quiet: {{}}, expect: {{output: forbidden}}}}\n- *quiet"
    ));
    assert_eq!(transcript.matches("refused:").count(), 1, "{transcript}");
}

#[test]
fn an_exit_that_quiet_has_shown_does_not_end_a_wait() {
    fails(
        "steps:
- start:
    name: it
    command: [sh, -c, 'mkdir \"$HOME/first\" && exit 9; echo up; exec sleep 600']
    ready: {output: up}
    restart: true
- quiet: {}
- {wait: {program: it}, timeout: 1s, expect: {exit: 9}}",
        &["timed out"],
    );
}
