//! No process outlives skewer, and its servers refuse clients that lack its credentials.
#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process};

use crate::project::{Finished, Project};

/// The command lines of the processes whose working folder is inside the project's `folder`.
fn processes_in(project: &Project, folder: &str) -> Vec<(Pid, String)> {
    let folder = project.path(folder);
    let describe = |entry: fs::DirEntry| {
        let working_folder = fs::read_link(entry.path().join("cwd")).ok()?;
        if !working_folder.starts_with(&folder) {
            return None;
        }
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let command_line = fs::read_to_string(entry.path().join("cmdline")).ok()?;
        Some((pid, command_line.replace('\0', " ")))
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(describe)
        .collect()
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A run that has reached a step which goes on until the file `go` appears.
fn start_stalled(project: &Project) -> Child {
    let skewer = project
        .command("run")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the scenario is under way", || {
        project.path("scenarios/started").exists()
    });
    skewer
}

const STALLED: &str = "clusters: {main: {controllers: [namespace]}}
steps:
- exec: {command: [sh, -c, 'sleep 600 & touch started; until test -e go; do sleep 0.05; done']}
- request: {path: /livez}";

#[rstest]
#[case::interrupt(Signal::INT, Some(130))]
#[case::terminate(Signal::TERM, Some(130))]
#[case::kill(Signal::KILL, None)]
fn a_signal_leaves_nothing_running(#[case] signal: Signal, #[case] exit: Option<i32>) {
    let project = Project::with(STALLED);
    let mut skewer = start_stalled(&project);
    let running = format!("{:?}", processes_in(&project, ""));
    for name in [
        "/etcd ",
        "/kube-apiserver ",
        "/kube-controller-manager ",
        "sleep 600",
    ] {
        assert!(running.contains(name), "{running}");
    }
    project.skewer("clean", 0).said(&["removed: 0"]);

    kill_process(Pid::from_child(&skewer), signal).unwrap();
    assert_eq!(skewer.wait().unwrap().code(), exit);
    eventually("every process is gone", || {
        processes_in(&project, "").is_empty()
    });
    if signal == Signal::KILL {
        project.skewer("clean", 0);
    }
    assert!(project.listing("tmp").is_empty());
}

#[rstest]
fn a_killed_server_ends_the_run_at_once_as_the_environments_failure(
    #[values("etcd", "kube-apiserver", "kube-controller-manager")] name: &str,
) {
    let project = Project::with(STALLED);
    let skewer = start_stalled(&project);
    let (server, _) = processes_in(&project, "tmp")
        .into_iter()
        .find(|(_, command)| command.contains(&format!("/{name} ")))
        .unwrap();
    kill_process(server, Signal::KILL).unwrap();
    let output = skewer.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let named = format!("{name} exited with status 137");
    assert!(
        output.status.code() == Some(3) && stderr.contains(&named),
        "{stderr}"
    );
    assert!(project.listing("snapshots").is_empty());
}

#[test]
fn keep_holds_a_failed_cluster_that_only_its_kubeconfig_opens() {
    let project = Project::with(
        "steps:
- {request: {path: /livez}, expect: {code: 418}}
- start: {name: it, command: [sh, -c, 'echo up; exec sleep 601'], ready: {output: up}}
- kubectl: {args: [create, namespace, evidence]}",
    );
    let mut skewer = project
        .command("run --keep")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The pipe stays open to the end of the test, since skewer goes on writing to it.
    let mut stderr = BufReader::new(skewer.stderr.take().unwrap());
    let kubeconfig = exported_kubeconfig(&mut stderr);

    let binaries = project.skewer("fetch scenarios", 0).stdout;
    let binary = binaries
        .lines()
        .find(|path| path.ends_with("kubectl"))
        .unwrap();
    let kubectl = |arguments: &[&str]| {
        Finished::of(
            Command::new(binary)
                .args(arguments)
                .env("HOME", project.path("home"))
                .env("KUBECONFIG", &kubeconfig),
        )
    };
    kubectl(&["get", "namespace", "evidence"]).exited(0);
    kubectl(&["--token=guess", "get", "--raw=/livez"])
        .exited(1)
        .said(&["You must be logged in"]);

    let programs = || format!("{:?}", processes_in(&project, "scenarios"));
    assert!(programs().contains("sleep 601"));

    let servers = format!("{:?}", processes_in(&project, "tmp"));
    let stranger = |url: &str| {
        kubectl(&[
            "--kubeconfig=/dev/null",
            "--insecure-skip-tls-verify",
            "--username=a",
            "--password=b",
            "--server",
            url,
            "get",
            "--raw=/version",
        ])
    };
    let port = flag_value(&servers, "--secure-port=");
    stranger(&format!("https://127.0.0.1:{port}"))
        .exited(1)
        .said(&["You must be logged in"]);
    let etcd = stranger(flag_value(&servers, "--listen-client-urls=")).exited(1);
    assert!(etcd.stdout.is_empty(), "etcd answered: {}", etcd.stdout);

    kill_process(Pid::from_child(&skewer), Signal::INT).unwrap();
    assert_eq!(skewer.wait().unwrap().code(), Some(1));
    assert!(!programs().contains("sleep 601"));
    assert!(project.listing("tmp").is_empty());
}

/// Reads up to the `export` line that `--keep` prints, and returns the path in it.
fn exported_kubeconfig(stderr: &mut impl BufRead) -> String {
    let line = stderr
        .lines()
        .map(Result::unwrap)
        .find(|line| line.contains("export KUBECONFIG="))
        .unwrap();
    let words = shlex::split(&line).unwrap();
    words[1].strip_prefix("KUBECONFIG=").unwrap().to_owned()
}

fn flag_value<'a>(command_lines: &'a str, flag: &str) -> &'a str {
    let (_, rest) = command_lines.split_once(flag).unwrap();
    rest.split(' ').next().unwrap()
}
