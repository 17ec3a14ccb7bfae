//! Servers that do not come up, and mistakes in steps about the control plane.

use rstest::rstest;

use crate::project::Project;

#[test]
fn a_server_that_does_not_come_up_unexpectedly_names_its_step_and_cluster() {
    let project = Project::with(
        "clusters: {east: }
steps:
- restart: {apiServerFlags: {no-such-flag: x}}
- request: {path: /version}",
    );
    let run = project.skewer("run --update", 1).said(&[
        "the cluster `east` did not come up",
        "one.scenario.yaml:5",
        "unknown flag: --no-such-flag",
        "expect: {ready: false}",
    ]);
    assert!(!run.stderr.contains("/version"), "{}", run.stderr);
}

#[test]
fn a_server_that_comes_up_fails_a_step_that_expects_it_not_to() {
    Project::with(
        "steps:
- {restart: {}, expect: {ready: false}}
- restart: {featureGates: {Typo: null}}",
    )
    .skewer("run --update", 1)
    .said(&["expected the server not to come up", "`Typo` is not set"]);
}

#[test]
fn a_cluster_is_used_again_after_a_restart_and_an_outage() {
    let project = Project::with(
        "steps:
- create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: once}}}
- fault: {controlPlane: pauseEtcd}
- heal: {}
- restart: {}",
    );
    let run = project.skewer("run --update --repeat 2 -v", 0);
    assert_eq!(run.stderr.matches(" booted ").count(), 1, "{}", run.stderr);
}

#[rstest]
#[case(
    "steps: [{server: a, restart: {}}]",
    "the cluster `default` has only one server"
)]
#[case(
    "clusters: {x: {servers: [one, two]}}\nsteps: [{server: twoo, restart: {}}]",
    "did you mean `two`?"
)]
#[case(
    "clusters: {x: {servers: [a, b]}, z: }\n\
     steps: [{cluster: z, repeat: {times: 1, steps: [{server: a, restart: {}}]}}]",
    "the cluster `z` has only one server"
)]
#[case(
    "clusters: {x: {servers: [a, b]}}\nsteps: [{server: a, fault: {status: 500}}]",
    "is for the whole cluster"
)]
#[case(
    "clusters: {x: {servers: [a, a]}}\nsteps: [restart: {}]",
    "there is a server `a` already"
)]
#[case(
    "steps: [restart: {apiServerFlags: {a: {file: nowhere.yaml}}}]",
    "nowhere.yaml"
)]
#[case(
    "steps: [restart: {apiServerFlags: {../a: {file: one.scenario.yaml}}}]",
    "a name here may have"
)]
#[case(
    "steps: [restart: {apiServerFlags: {secure-port: 1}}]",
    "skewer sets `--secure-port` itself"
)]
#[case(
    "steps: [backup: {name: night}, restore: {name: nigth}]",
    "did you mean `night`?"
)]
#[case("steps: [backup: {name: ../up}]", "a name here may have")]
#[case(
    "steps: [load: {concurrency: 2}]",
    "one of these keys: create, request"
)]
fn a_mistake_is_refused_at_its_line(#[case] body: &str, #[case] error: &str) {
    Project::with(body)
        .skewer("validate", 2)
        .said(&[error])
        .said(&["one.scenario.yaml:"]);
}
