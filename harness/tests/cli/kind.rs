//! The kind back end's errors and clean-up. `make test-kind` builds the image and runs the ignored
//! tests.
#![cfg(target_os = "linux")]

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use skewer::{Harness, Minor};

use crate::{
    lifetime::eventually,
    project::{Finished, Project},
};

const RUN: &str = "run --backend kind --node-image skewer-node:{minor}";

/// One line for each container, volume and network of the project's runs.
fn in_docker(project: &Project) -> Vec<String> {
    let lists = [
        ("container ls --all", "{{.Ports}} {{.Labels}}"),
        ("volume ls", "{{.Labels}}"),
        ("network ls", "{{.Labels}}"),
    ];
    let folder = project.path("tmp").display().to_string();
    let mut lines = Vec::new();
    for (command, format) in lists {
        let mut docker = Command::new("docker");
        docker.args(command.split(' ')).args(["--format", format]);
        let listed = Finished::of(&mut docker).exited(0).stdout;
        let ours = listed.lines().filter(|line| line.contains(&folder));
        lines.extend(ours.map(str::to_owned));
    }
    lines
}

#[test]
fn without_docker_it_says_so_and_exits_3() {
    let project = Project::with("steps: [restart: ]");
    let nowhere = format!("unix://{}", project.path("docker.sock").display());
    Finished::of(project.command(RUN).env("DOCKER_HOST", &nowhere))
        .exited(3)
        .said(&["Docker does not answer", "DOCKER_HOST"]);
    let doctor = Finished::of(
        project
            .command("doctor --backend kind")
            .env("DOCKER_HOST", &nowhere),
    )
    .exited(3);
    assert!(
        doctor
            .stdout
            .contains("1.34  boots\n\nkind back end\n  1.34  cannot run: Docker does not answer"),
        "{}",
        doctor.stdout
    );
}

#[test]
fn the_process_back_end_skips_a_scenario_that_needs_a_node() {
    let project = Project::with("clusters: {main: {node: true}}\nsteps: [restart: ]");
    project
        .skewer("run", 2)
        .said(&["SKIP", "needs --backend kind"]);
}

#[test]
#[ignore = "needs Docker: make test-kind"]
fn a_missing_image_is_named() {
    let project = Project::with("steps: [restart: ]");
    project
        .skewer("run --backend kind --node-image skewer-none:{minor}", 3)
        .said(&["there is no local image skewer-none:1.34"]);
}

#[test]
#[ignore = "needs Docker: make test-kind"]
fn a_failed_start_or_boot_says_why_and_leaves_nothing() {
    let project =
        Project::with("clusters: {main: {featureGates: {NoSuchGate: true}}}\nsteps: [restart: ]");
    project.skewer(RUN, 3).said(&[
        "kube-apiserver exited",
        "unrecognized feature gate: NoSuchGate",
    ]);
    assert_eq!(in_docker(&project), [""; 0]);
    project
        .skewer("run --backend kind --node-image skewer-node:1.33", 3)
        .said(&["has Kubernetes v1.33.4, not 1.34"]);
    assert_eq!(in_docker(&project), [""; 0]);
}

fn docker(arguments: &str) -> String {
    let mut docker = Command::new("docker");
    Finished::of(docker.args(arguments.split(' ')))
        .exited(0)
        .stdout
}

#[test]
#[ignore = "needs Docker: make test-kind"]
fn a_container_that_cannot_start_is_not_left_behind() {
    let project = Project::with("steps: [restart: ]");
    let image = format!("skewer-empty:{}", std::process::id());
    // An empty archive.
    project.write("empty.tar", &"\0".repeat(1024));
    let mut import = Command::new("docker");
    import.args(["import", "--change", "ENTRYPOINT [\"/missing\"]"]);
    Finished::of(import.arg(project.path("empty.tar")).arg(&image)).exited(0);

    let arguments = format!("run --backend kind --node-image {image}");
    let run = Finished::of(&mut project.command(&arguments));
    let left = in_docker(&project);
    docker(&format!("image rm --force {image}"));
    run.exited(3)
        .said(&["cannot start the node's container", "/missing"]);
    assert_eq!(left, [""; 0]);
}

#[tokio::test]
#[ignore = "needs Docker: make test-kind"]
async fn a_start_that_is_given_up_leaves_nothing() {
    // This image never becomes a node, so the start is still under way when it is dropped.
    let harness = Harness::new().unwrap().on_kind(Some("skewer-idle:1"));
    let running = tokio::task::spawn_blocking(|| {
        let names = || docker("ps --filter ancestor=skewer-idle:1 --format {{.Names}}");
        eventually("the container runs", || !names().is_empty());
        names()
    });
    let name = tokio::select! {
        started = harness.start(Minor::new(34)) => panic!("it ended: {:?}", started.err()),
        name = running => name.unwrap(),
    };
    for list in ["container ls --all", "volume ls", "network ls"] {
        let left = docker(&format!("{list} --quiet --filter name={}", name.trim()));
        assert_eq!(left, "", "{list}");
    }
}

#[test]
#[ignore = "needs Docker: make test-kind"]
fn ctrl_c_during_the_boot_leaves_nothing() {
    let project = Project::with("steps: [restart: ]");
    let mut skewer = project.command(RUN).stderr(Stdio::null()).spawn().unwrap();
    eventually("the boot has begun", || !in_docker(&project).is_empty());
    kill_process(Pid::from_child(&skewer), Signal::INT).unwrap();
    assert_eq!(skewer.wait().unwrap().code(), Some(130));
    assert_eq!(in_docker(&project), [""; 0]);
}

#[test]
#[ignore = "needs Docker: make test-kind"]
fn clean_spares_a_live_run_and_removes_a_killed_one() {
    let project =
        Project::with("steps: [exec: {command: [sh, -c, 'touch started; exec sleep 600']}]");
    let mut skewer = project.command(RUN).stderr(Stdio::null()).spawn().unwrap();
    eventually("the scenario is under way", || {
        project.path("scenarios/started").exists()
    });
    project.skewer("clean", 0);
    let alive = in_docker(&project);
    assert_eq!(alive.len(), 3, "{alive:?}");
    assert!(
        alive[0].matches("->").count() == 2 && alive[0].matches("127.0.0.1:").count() == 2,
        "{alive:?}"
    );

    skewer.kill().unwrap();
    skewer.wait().unwrap();
    project.skewer("clean", 0);
    assert_eq!(in_docker(&project), [""; 0]);
}
