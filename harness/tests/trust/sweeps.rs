//! Each way not to recover is a finding, and a sweep that has tried nothing does not pass.

use rstest::rstest;

use crate::replay::{assert_has, fails, passes};

/// `ensure NAME [FLAGS]` makes a ConfigMap unless it is there.
const ENSURE: &str =
    r#"set -e; ensure() { kubectl create configmap \"$@\" || kubectl get configmap $1; }"#;

fn sweep_of(script: &str, keys: &str) -> String {
    format!(
        r#"steps:
- sweep:
    steps: [exec: {{command: [sh, -c, "{ENSURE}; {script}"], tools: [kubectl]}}]
    {keys}"#
    )
}

#[rstest]
#[case::half_done(
    "kubectl get configmap a || { ensure a; ensure b; }",
    "configmaps default/b is missing"
)]
#[case::cannot_run_twice("kubectl create configmap a", "step 1 (exec) keeps failing")]
#[case::starts_over(
    "kubectl delete configmap a --ignore-not-found; ensure a",
    "configmaps default/a was deleted, and made again"
)]
fn a_client_that_does_not_recover_is_found(#[case] script: &str, #[case] difference: &str) {
    fails(&sweep_of(script, "faults: crash"), &[difference]);
}

#[test]
fn what_is_random_raises_no_alarm_and_is_not_in_the_transcript() {
    let script = "kubectl get configmap -l made -o name | grep . || \
        echo {apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-, labels: {made: it}}, data: {pid: p$$}} \
        | kubectl create -f -";
    let transcript = passes(&sweep_of(script, "faults: [crash, lostAnswer]"));
    assert_has(
        &transcript,
        &["- configmaps default/a-* with made=it\n", "findings: none"],
    );
}

#[test]
fn then_must_hold_after_every_run() {
    let keys = r#"faults: crash
    then: [exec: {command: [sh, -c, 'test $(wc -l <$HOME/runs) = 1']}]"#;
    fails(
        &sweep_of("echo >>$HOME/runs; ensure a", keys),
        &["step 1 of `then` (exec) fails"],
    );
}

#[test]
fn then_gets_no_second_try_in_which_to_mend_things() {
    let keys = r#"faults: crash
    then: [exec: {command: [sh, -c, 'runs=$(wc -l <$HOME/runs); echo >$HOME/runs; test $runs = 1']}]"#;
    fails(
        &sweep_of("echo >>$HOME/runs; ensure a", keys),
        &["step 1 of `then` (exec) fails"],
    );
}

#[test]
fn a_sweep_without_points_fails() {
    fails(
        &sweep_of("kubectl get configmaps", "faults: crash"),
        &["this sweep has no point to try"],
    );
}

#[test]
fn a_point_that_is_gone_fails() {
    let keys = "only: crash in step 1 at create configmaps default/b";
    fails(
        &sweep_of("ensure a", keys),
        &["gave no point `crash in step 1"],
    );
}

#[test]
fn runs_that_differ_without_a_fault_are_the_finding() {
    let counter = tempfile::tempdir().unwrap();
    let script = format!(
        "ensure a; ! mkdir {}/once || ensure b",
        counter.path().display()
    );
    fails(
        &sweep_of(&script, "faults: crash"),
        &[
            "no fault, but chance, by the end of step 1\nit ends like this:\n  configmaps default/b is left over",
        ],
    );
}

/// It watches ConfigMaps with kubectl, and runs `reaction` for each event.
fn sweep_of_program(reaction: &str, keys: &str) -> String {
    format!(
        r#"steps:
- start:
    name: it
    command: [sh, -c, "{ENSURE}; kubectl --kubeconfig '$(KUBECONFIG)' get configmaps --watch-only -o name | {{ read name; {reaction}; sleep 600; }}"]
    tools: [kubectl]
- sweep:
    program: it
    patience: 1s
    steps: [create: {{manifest: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}}}]
    {keys}"#
    )
}

/// Started again, it is silent until it has its Lease back, and only then does its damage.
#[test]
fn a_program_that_was_killed_is_judged_only_once_it_leads_again() {
    let scenario = "steps:
- start:
    name: it
    command:
    - sh
    - -c
    - |
      kubectl get lease it && was_killed=yes ||
        echo '{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: it}}' |
        kubectl create -f -
      kubectl get configmaps --watch-only -o name | {
        if [ $was_killed ]; then
          sleep 2; kubectl label lease it term=2; kubectl delete configmap b
        else
          read name; kubectl create configmap b
        fi
        sleep 600
      }
    tools: [kubectl]
- sweep:
    program: it
    patience: 6s
    faults: crash
    steps: [create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}]";
    fails(scenario, &["configmaps default/b is missing"]);
}

#[test]
fn a_step_on_another_cluster_is_refused() {
    let scenario = "clusters: {one: {}, other: {}}
steps:
- sweep: {steps: [{kubectl: {args: [create, configmap, a]}, cluster: other}]}";
    fails(scenario, &["a sweep covers one cluster"]);
}

#[test]
fn a_program_that_ignores_the_steps_does_not_pass() {
    fails(&sweep_of_program("true", ""), &["`it` changed nothing"]);
}

#[test]
fn a_program_that_exits_by_itself_is_found() {
    let reaction = "kubectl create configmap b || kill -USR1 $$";
    let keys = "only: lostAnswer in step 1 at create configmaps default/b";
    fails(&sweep_of_program(reaction, keys), &["`it` exits by itself"]);
}

#[test]
fn a_program_that_never_rests_is_the_finding_and_no_expectation_excuses_it() {
    let reaction = "n=0; while kubectl label --overwrite configmap a n=$((n+=1)); do :; done";
    fails(
        &sweep_of_program(reaction, "hold: 1s\n  expect: {findings: 1}"),
        &[
            "could try no point\n\n1. without any fault:\n  it does not go quiet: configmaps keep changing",
        ],
    );
}
