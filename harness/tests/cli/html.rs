//! `--html`, of `run` and of `check`.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::process::Stdio;

use base64::prelude::*;
use regex::Regex;
use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    crds::{crd, releases, report, text},
    lifetime::eventually,
    project::{Finished, Project},
};

const HEAD: &str = "apiVersion: skewer/v1\nkind: Scenario\n";

struct Page(String);

impl Page {
    fn of(project: &Project) -> Self {
        Self(project.read("out/report.html"))
    }

    /// Its class and its words.
    fn verdict(&self) -> String {
        let heading = Regex::new(r#"<h1 class="(\w+)">.*?</span>(.*?)</h1>"#).unwrap();
        let parts = heading.captures(&self.0).unwrap();
        format!("{}: {}", &parts[1], &parts[2])
    }

    /// Checks that a reader finds these texts, in this order.
    #[track_caller]
    fn reads(&self, texts: &[&str]) {
        let (_, body) = self.0.split_once("<body>").unwrap();
        let words = Regex::new(r"(<[^>]*>|\s)+").unwrap().replace_all(body, " ");
        let mut rest = &*words;
        for text in texts {
            let Some((_, after)) = rest.split_once(text) else {
                panic!("`{text}` is missing or out of order in:\n{words}");
            };
            rest = after;
        }
    }
}

#[test]
fn a_run_shows_changes_owners_lanes_a_map_and_a_failure_without_its_secret() {
    const TOKEN: &str = "q7Zr-made-up";
    let project = Project::with(
        r#"title: <script>alert(1)</script>
steps:
- apply: {manifest: &it {apiVersion: v1, kind: ConfigMap, metadata: {name: it}, data: {a: one}}, manager: first}
- patch: {manifest: *it, manager: second, merge: {data: {a: <b>}}}
- race:
    actors:
      left: [patch: {manifest: *it, merge: {data: {a: l}}}]
      right: [patch: {manifest: *it, merge: {data: {a: r}}}]"#,
    );
    let swept = "steps:
- sweep:
    faults: crash
    steps: [exec: {tools: [kubectl], command: [sh, -c, 'kubectl get cm a || { kubectl create cm a; kubectl create cm b; }']}]
  expect: {findings: 1}";
    let failing = r#"steps:
- exec: {tools: [kubectl], command: [sh, -c, 'kubectl create secret generic t --from-literal=token="$MY_TOKEN"; echo $MY_TOKEN']}
- {get: {apiVersion: v1, kind: Secret, name: t}, expect: {absent: .data}}"#;
    let skipped = "kubernetes: '>=1.99'\nsteps: [request: {path: /livez}]";
    for (name, body) in [("swept", swept), ("wrong", failing), ("old", skipped)] {
        project.write(
            &format!("scenarios/{name}.scenario.yaml"),
            &format!("{HEAD}{body}\n"),
        );
    }
    let mut command = project.command("run --update --jobs 1 --html out/report.html");
    Finished::of(command.env("MY_TOKEN", TOKEN)).exited(1);

    let page = Page::of(&project);
    assert_eq!(page.verdict(), "failed: Failed");
    page.reads(&["1 failed", "2 updated", "1 skipped", "wrong ✕ failed"]);
    page.reads(&["wrong.scenario.yaml:5", "&lt;secret ", "--keep"]);
    page.reads(&[
        "&lt;script&gt;alert(1)&lt;/script&gt;",
        "first (Apply, v1) .data.a",
        ".data.a one → &lt;b&gt;",
        "Outcome 1",
        "left right 1 patch",
        "Outcome 2",
    ]);
    page.reads(&[
        "Request crash",
        "create configmaps default/a ✕ finding 1",
        "create configmaps default/b ✓ recovered",
        "configmaps default/b is missing",
    ]);
    for hidden in [TOKEN, &BASE64_STANDARD.encode(TOKEN), "<script"] {
        assert!(!page.0.contains(hidden), "{hidden}");
    }
}

#[test]
fn a_page_that_cannot_be_written_costs_no_other_report() {
    let project = Project::with("steps: [request: {path: /livez}]");
    project.write("out", "a file, where a folder would have to be");
    let run = project
        .skewer(
            "run --update --html out/report.html --junit j.xml --json",
            3,
        )
        .said(&["1 updated", "cannot write out/report.html"]);
    assert_eq!(report(&run)["exit"], 3);
    assert_eq!(report(&run)["results"][0]["status"], "updated");
    assert!(project.read("j.xml").contains("<testcase "));
}

#[rstest]
#[case::interrupt(Signal::INT, "broken: Interrupted")]
#[case::kill(Signal::KILL, "absent: No results yet")]
fn a_signal_leaves_no_earlier_page(#[case] signal: Signal, #[case] verdict: &str) {
    let project = Project::with("steps: [exec: {command: [sh, -c, 'touch started; sleep 600']}]");
    project.write("out/report.html", "an earlier page");
    let mut command = project.command("run --html out/report.html");
    let mut skewer = command.stderr(Stdio::null()).spawn().unwrap();
    eventually("the scenario is under way", || {
        project.path("scenarios/started").exists()
    });
    kill_process(Pid::from_child(&skewer), signal).unwrap();
    skewer.wait().unwrap();
    assert_eq!(Page::of(&project).verdict(), verdict);
}

#[rstest]
#[case::run("run", "unknown")]
#[case::check("check missing", "missing")]
fn bad_input_replaces_an_earlier_page(#[case] command: &str, #[case] cause: &str) {
    let project = Project::with("steps: [aply: {}]");
    project.write("out/report.html", "an earlier page");
    project.skewer(&format!("{command} --html out/report.html"), 2);
    let page = Page::of(&project);
    assert_eq!(page.verdict(), "broken: Nothing ran");
    page.reads(&[cause]);
}

#[test]
fn a_scenario_is_not_taken_for_the_page() {
    let project = Project::with("steps: [request: {path: /livez}]");
    project
        .skewer("run --html scenarios/one.scenario.yaml", 2)
        .said(&["the name of an input"]);
    assert!(
        project
            .read("scenarios/one.scenario.yaml")
            .starts_with(HEAD)
    );
}

#[test]
fn a_check_shows_each_finding_with_its_change_and_remedy() {
    let kept = crd("Kept", &[("v1", json!({"a": text()}))]);
    let project = releases(
        &[
            kept.clone(),
            crd("Thin", &[("v1", json!({"a": text(), "<img>": text()}))]),
        ],
        &[kept, crd("Thin", &[("v1", json!({"a": text()}))])],
    );
    project.skewer("check new --from old --html out/report.html", 1);
    let page = Page::of(&project);
    assert_eq!(page.verdict(), "failed: Failed");
    page.reads(&[
        "thins.example.com ✕ 2 errors",
        "kepts.example.com ✓ no finding",
        "&lt;img&gt;",
        "remedy",
        "1 with a finding",
    ]);
    assert!(!page.0.contains("<img"));
}
