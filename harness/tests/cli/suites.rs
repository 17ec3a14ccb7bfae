//! Running a suite in CI or in an editor: shards, orphans, logs, watching, odd files and full
//! disks.

use std::{fs, process::Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    lifetime::eventually,
    project::{Finished, Project},
};

const GET: &str = "steps: [get: {apiVersion: v1, kind: Namespace, name: default}]";

#[test]
fn each_job_runs_in_one_shard_and_orphans_are_reported() {
    let project = Project::with(GET);
    project.skewer("run --update", 0);
    fs::copy(
        project.path("snapshots/one@1.34.snap"),
        project.path("snapshots/gone@1.34.snap"),
    )
    .unwrap();
    let said = ["1/2", "2/2"].map(|shard| {
        project
            .skewer(&format!("run --shard {shard} --summary page.md"), 0)
            .stderr
    });
    assert_eq!(
        said.iter().filter(|said| said.contains("1 passed")).count(),
        1,
        "{said:?}"
    );
    assert!(
        said.iter()
            .all(|said| said.contains("no scenario owns snapshots/gone@1.34.snap")),
        "{said:?}"
    );
    assert_eq!(
        project
            .read("page.md")
            .matches("| one on 1.34 | passed |")
            .count(),
        1
    );

    let idle = if said[0].contains("other shards") {
        "1/2"
    } else {
        "2/2"
    };
    project.skewer(&format!("run --shard {idle} --deny-orphans"), 1);
    project.skewer("run --shard 1/2 --update", 2);
}

#[test]
fn a_matrix_of_versions_runs_a_pinned_scenario_once() {
    let project = Project::with(GET);
    project
        .skewer("run --pinned only", 0)
        .said(&["`--pinned skip`: 1 scenario", "in other runs"]);

    let pinned = project.read("scenarios/one.scenario.yaml") + "clusters: {main: {version: 1.34}}";
    project.write("scenarios/pinned.scenario.yaml", &pinned);
    project.skewer("run --pinned only --update", 0);
    assert_eq!(project.listing("snapshots"), ["pinned.snap"]);
    project
        .skewer("run --pinned skip --update --deny-orphans", 0)
        .said(&["`--pinned only`: pinned", "one on 1.34"]);
    assert_eq!(
        project.listing("snapshots"),
        ["one@1.34.snap", "pinned.snap"]
    );
}

#[test]
fn a_subfolder_shares_the_projects_snapshots() {
    let project = Project::new();
    project.skewer("init", 0);
    project.write("snapshots/gone.snap", "");
    let ran = Finished::of(
        project
            .command("run .")
            .current_dir(project.path("scenarios")),
    );
    ran.exited(0)
        .said(&["1 passed", "no scenario owns ../snapshots/gone.snap"]);
}

#[test]
fn a_proposal_from_before_an_edit_is_not_accepted() {
    let project = Project::with(GET);
    let good = project.read("scenarios/one.scenario.yaml");
    project.write(
        "scenarios/one.scenario.yaml",
        &good.replace("default", "kube-public"),
    );
    project.skewer("run --k8s 1.33", 1);
    project.write("scenarios/one.scenario.yaml", &good);
    project.skewer("run --k8s 1.34", 1);
    project.skewer("run --k8s 1.32", 1);
    project.skewer("accept", 0);
    assert_eq!(
        project.listing("snapshots"),
        ["one@1.32.snap", "one@1.34.snap"]
    );
}

#[test]
fn the_json_report_is_true_whatever_else_fails() {
    let project = Project::with(GET);
    let report = |arguments, exit| {
        serde_json::from_str::<Value>(&project.skewer(arguments, exit).stdout).unwrap()
    };
    let ran = report(
        "run --update --k8s 1.33,1.34 --json --summary scenarios --junit new/junit.xml",
        3,
    );
    assert_eq!(ran["exit"], json!(3));
    assert_eq!(
        ran["results"][0]["snapshot"],
        json!("snapshots/one@1.33-1.34.snap")
    );
    assert!(project.read("new/junit.xml").contains("<testcase"));

    let unstarted = report("run --json --bin-dir scenarios", 3);
    assert!(
        unstarted["exit"] == 3 && unstarted["problems"][0]["message"].is_string(),
        "{unstarted}"
    );
}

#[test]
fn a_failed_run_saves_logs_without_credentials() {
    let project = Project::with(
        "steps:
- request: {path: /api/v1/namespaces/none, headers: {x-key: hunter2}}
- create:
    manifest: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: hunter2}}
- fault: {match: {resource: pods}, delay: 10m}
- {request: {path: /api/v1/pods}, timeout: 2s}",
    );
    project.write(
        "scenarios/fine.scenario.yaml",
        &format!("apiVersion: skewer/v1\nkind: Scenario\n{GET}"),
    );
    project.skewer("run --update --jobs 1 --logs logs", 1);
    assert_eq!(project.listing("logs"), ["one@1.34"]);
    let server = project.read("logs/one@1.34/default.kube-apiserver.log");
    let requests = project.read("logs/one@1.34/default.requests.log");
    assert!(server.contains("Serving securely"), "{server}");
    assert!(
        requests.lines().count() == 3 && requests.contains("GET /api/v1/namespaces/none → 404"),
        "{requests}"
    );
    assert!(
        requests.ends_with("GET /api/v1/pods → no answer\n"),
        "{requests}"
    );
    assert!(!(server + &requests).contains("hunter2"));
}

#[test]
fn watch_runs_what_was_saved_again_and_outlives_a_typo() {
    let project = Project::with(GET);
    let good = project.read("scenarios/one.scenario.yaml");
    project.write("scenarios/other.scenario.yaml", &good);
    let log = fs::File::create(project.path("said")).unwrap();
    let mut run = project
        .command("run --watch --update --jobs 1")
        .stderr(log)
        .spawn()
        .unwrap();
    let has_said = |text: &str, times| {
        eventually(text, || project.read("said").matches(text).count() >= times)
    };
    has_said("Watching", 1);
    project.write(
        "scenarios/one.scenario.yaml",
        &good.replace("get:", "gett:"),
    );
    has_said("did you mean `get`?", 1);
    project.write(
        "scenarios/one.scenario.yaml",
        &good.replace("default", "kube-public"),
    );
    has_said("Watching", 2);
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert!(
        project
            .read("snapshots/one@1.34.snap")
            .contains("kube-public")
    );
    assert_eq!(project.read("said").matches("other on 1.34").count(), 1);
}

#[test]
fn watch_is_not_kept_going_by_what_a_scenario_writes() {
    let project = Project::with(GET);
    let writer = "apiVersion: skewer/v1
kind: Scenario
steps: [exec: {command: [sh, -c, 'echo x >> runs']}]";
    project.write("scenarios/writer/scenario.yaml", writer);
    let log = fs::File::create(project.path("said")).unwrap();
    let mut run = project
        .command("run --watch --update --jobs 1")
        .stderr(log)
        .spawn()
        .unwrap();
    let has_said = |text: &str, times| {
        eventually(text, || project.read("said").matches(text).count() >= times)
    };
    has_said("Watching", 2);
    project.write(
        "scenarios/one.scenario.yaml",
        &project.read("scenarios/one.scenario.yaml"),
    );
    has_said("one on 1.34", 2);
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(project.read("scenarios/writer/runs"), "x\nx\n");
}

#[test]
fn line_ends_marks_encodings_and_spaces_change_no_transcript() {
    let project = Project::new();
    let scenario = "apiVersion: skewer/v1
kind: Scenario
title: Café
steps:
- apply:
    file: my map.yaml
";
    let manifest =
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: m\ndata:\n  text: |\n    é\n    two\n";
    let save = |form: &str, text: &str| match form {
        "crlf" => text.replace('\n', "\r\n").into_bytes(),
        "bom" => format!("\u{feff}{text}").into_bytes(),
        "utf 16" => format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        _ => text.into(),
    };
    let forms = ["plain", "crlf", "bom", "utf 16"];
    for form in forms {
        let folder = project.path(&format!("scenarios/{form}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("scenario.yaml"), save(form, scenario)).unwrap();
        fs::write(folder.join("my map.yaml"), save(form, manifest)).unwrap();
    }
    project.skewer("run --update --jobs 1", 0);
    let [plain, others @ ..] =
        forms.map(|form| project.read(&format!("snapshots/{form}@1.34.snap")));
    assert!(
        plain.contains('é') && others.iter().all(|other| *other == plain),
        "{plain}{others:#?}"
    );
}

#[test]
#[ignore = "needs root, to mount a small disk; `make test-kind` runs it"]
fn a_full_disk_during_update_damages_no_snapshot() {
    let project = Project::with(GET);
    project.skewer("run --update", 0);
    let before = project.read("snapshots/one@1.34.snap");
    project.write(
        "scenarios/one.scenario.yaml",
        &project
            .read("scenarios/one.scenario.yaml")
            .replace("default", "kube-public"),
    );
    let script = "mkdir small && mount -t tmpfs -o size=16k tmpfs small \
        && cp snapshots/* small || exit 9
        head -c 64k /dev/zero >small/filler; \"$0\" run --update --snapshots small; code=$?
        rm small/filler; cp -r small after; exit $code";
    let mut command = Command::new("unshare");
    command
        .args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_skewer")])
        .current_dir(project.path(""));
    Finished::of(&mut command).exited(3).said(&[
        "cannot write to small: No space left on device",
        "no snapshot was damaged",
    ]);
    assert_eq!(project.listing("after"), ["one@1.34.snap"]);
    assert_eq!(project.read("after/one@1.34.snap"), before);
}
