//! Exit codes, messages and reports.

use crate::project::{Finished, Project, REPOSITORY};

const SNAPSHOT: &str = "snapshots/first-conflict@1.29-1.34.snap";

#[test]
fn init_passes_and_a_changed_snapshot_fails_until_it_is_accepted() {
    let project = Project::new();
    project.skewer("init", 0);
    project
        .skewer("run", 0)
        .said(&["PASS", "first-conflict on 1.34", "1 passed, 0 failed"]);

    let edited = project.read(SNAPSHOT).replace("409 Conflict", "200 OK");
    project.write(SNAPSHOT, &edited);
    project.skewer("run", 1).said(&[
        "differs from",
        "-  status: 200 OK",
        "+  status: 409 Conflict",
        "skewer accept first-conflict",
    ]);
    assert_eq!(project.read(SNAPSHOT), edited);

    project.skewer("accept first-conflict", 0);
    assert_eq!(
        project.listing("snapshots"),
        ["first-conflict@1.29-1.33.snap", "first-conflict@1.34.snap"]
    );
    assert!(
        project
            .read("snapshots/first-conflict@1.34.snap")
            .contains("409 Conflict")
    );
}

#[test]
fn a_missing_snapshot_fails() {
    let project = Project::with("steps: [request: {path: /livez}]");
    project
        .skewer("run", 1)
        .said(&["there is no snapshot yet", "+- do: GET /livez"]);
    assert_eq!(project.listing("snapshots"), ["one@1.34.snap.new"]);
}

#[test]
fn wrong_expectations_fail_even_with_update_and_reach_both_reports() {
    let project = Project::with(
        "steps:
- request: {path: /livez}
  expect: {code: 418}
- request: {path: /livez}
  expect: {output: \"<&\\x01>\"}",
    );
    let run = project.skewer("run --update --json --junit out/junit.xml", 1);
    let run = run.said(&[
        "expected code 418",
        "one.scenario.yaml:5:12",
        "got 200 OK",
        "one.scenario.yaml:7:12",
        "--k8s 1.34 --keep",
    ]);
    assert!(project.listing("snapshots").is_empty());

    let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let result = &report["results"][0];
    assert_eq!(result["status"], "failed");
    assert_eq!(result["unmet"][1]["line"], 7);
    assert_eq!(report["exit"], 1);
    let junit = project.read("out/junit.xml");
    assert!(
        junit.contains("<failure message=\"expected code 418\"")
            && junit.contains("&lt;&amp;")
            && !junit.contains('\u{1}'),
        "{junit}"
    );
}

#[test]
fn repeat_catches_a_transcript_that_varies() {
    let project = Project::with("steps: [exec: {command: [sh, -c, 'echo x >> count; cat count']}]");
    project
        .skewer("run --update --repeat 3", 1)
        .said(&["run 2 differs from run 1"]);
    assert!(project.listing("snapshots").is_empty());
}

#[test]
fn a_step_that_hangs_times_out_with_its_last_words() {
    let project = Project::with(
        "steps:\n- exec: {command: [sh, -c, 'echo stuck here; exec sleep 600']}\n  timeout: 2s",
    );
    project
        .skewer("run", 1)
        .said(&["timed out", "one.scenario.yaml:4:3", "stuck here"]);
}

#[test]
fn a_barrier_that_hangs_is_named() {
    let crd = format!("{{file: '{REPOSITORY}/harness/tests/language/timer-crd.yaml'}}");
    let project = Project::with(&format!(
        "steps:
- apply: &crd {crd}
# The server updates the status before it finishes the deletion.
- admissionWebhook:
    name: gate
    resources: customresourcedefinitions.apiextensions.k8s.io/status
    operations: [UPDATE]
    timeoutSeconds: 30
    state: hang
- {{delete: *crd, timeout: 3s}}"
    ));
    project.skewer("run", 1).said(&[
        "`delete` did not finish",
        "waiting for the server to act on its writes",
    ]);
}

#[test]
fn a_bad_scenario_exits_2_before_anything_is_fetched() {
    let project = Project::with("steps:\n- kubctl: {args: []}");
    let run = Finished::of(
        project
            .command("run")
            .env("SKEWER_CACHE_DIR", project.path("cache")),
    );
    run.exited(2)
        .said(&["one.scenario.yaml:4:3", "^^^^^^", "did you mean `kubectl`?"]);
    assert!(!project.path("cache").exists());
}

#[test]
fn two_scenarios_with_one_name_are_refused() {
    let project = Project::with("steps: [restart: ]");
    project.write(
        "scenarios/one/scenario.yaml",
        &project.read("scenarios/one.scenario.yaml"),
    );
    project
        .skewer("validate", 2)
        .said(&["are both named `one`"]);
}

#[test]
fn a_run_that_skips_everything_exits_2_with_a_table() {
    let project = Project::with("kubernetes: '<1.25'\nsteps: [restart: ]");
    project.skewer("run --k8s 1.33..1.34", 2).said(&[
        "it is for Kubernetes <1.25",
        "1.33   1.34\none  -      -",
        "nothing ran",
    ]);
}

#[test]
fn a_version_that_cannot_be_had_exits_3() {
    let project = Project::with("steps: [restart: ]");
    project
        .skewer("run --k8s 1.99", 3)
        .said(&["Kubernetes 1.99 is not available", "--bin-dir"]);
}

#[test]
fn a_folder_of_binaries_that_do_not_run_is_not_passed_over() {
    let project = Project::with("steps: [restart: ]");
    project.write("build/kube-apiserver", "");
    project
        .skewer("run --bin-dir build", 3)
        .said(&["build/kube-apiserver does not run here"]);
}

#[test]
fn a_failed_boot_shows_why() {
    let project =
        Project::with("clusters: {main: {featureGates: {NoSuchGate: true}}}\nsteps: [restart: ]");
    project.skewer("run", 3).said(&[
        "kube-apiserver exited",
        "unrecognized feature gate: NoSuchGate",
    ]);
    assert!(project.listing("tmp").is_empty());
}

#[test]
fn clients_get_none_of_the_users_settings() {
    let script = concat!(
        r#"test -z "$HELM_NAMESPACE$KUBECTL_X" && "#,
        r#"test "$HOME" != "$MINE" && test "$KUBECONFIG" != "$MINE""#,
    );
    let project = Project::with(&format!("steps: [exec: {{command: [sh, -c, '{script}']}}]"));
    let mine = std::env::var("HOME").unwrap();
    let settings = [
        ("HELM_NAMESPACE", "prod"),
        ("KUBECTL_X", "1"),
        ("KUBECONFIG", &mine),
        ("MINE", &mine),
    ];
    Finished::of(project.command("run --update").envs(settings)).exited(0);
}

#[test]
fn a_fault_that_never_fired_fails_the_scenario() {
    let project = Project::with(
        "steps:
- fault: {match: {resource: secretz}, drop: true}
- list: {apiVersion: v1, kind: Secret}",
    );
    project
        .skewer("run --update", 1)
        .said(&["this fault never fired", "one.scenario.yaml:4:3"]);
}

#[test]
fn a_dry_run_that_changes_only_a_masked_value_has_changed() {
    let project = Project::with(
        "steps:
- apply: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: 'localhost:8080'}}}
- apply:
    dryRun: true
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: 'localhost:9090'}}
  expect: {changed: false}",
    );
    project
        .skewer("run --update", 1)
        .said(&["expected `changed` to be false", "got true"]);
}

#[test]
fn a_snapshot_without_digests_passes_with_a_note_until_it_is_recorded_again() {
    let project = Project::with("steps: [apply: {file: crd.yaml}]");
    project.write(
        "scenarios/crd.yaml",
        include_str!("../language/lamp-crd.yaml"),
    );
    project.skewer("run --update", 0);
    let whole = project.read("snapshots/one@1.34.snap");
    let (older, _) = whole.split_once("  digest: ").unwrap();

    project.write("snapshots/one@1.34.snap", older);
    project
        .skewer("run --repeat 2", 0)
        .said(&["1 passed against snapshots that have no digests"]);
    project.skewer("run --update", 0).said(&["UPDATED"]);
    assert_eq!(project.read("snapshots/one@1.34.snap"), whole);
}
