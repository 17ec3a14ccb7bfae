//! A Secret's value that no file spells out is in nothing that skewer writes.

use base64::prelude::*;
use walkdir::WalkDir;

use crate::project::{Finished, Project};

const TOKEN: &str = "q7Zr-made-up";

const STEPS: &str = r#"steps:
- exec: {command: [sh, -c, 'echo "before any Secret has it: $MY_TOKEN"']}
- exec: {tools: [kubectl], command: [sh, -c, 'kubectl create secret generic t --from-literal=token="$MY_TOKEN"']}
- kubectl: {args: [get, secret, t, -o, yaml]}
- get: {apiVersion: v1, kind: Secret, name: t}
  capture: {encoded: .data.token}
- request: {path: '/livez?token=${skewer.encoded}'}"#;

#[track_caller]
fn assert_no_leak(project: &Project, run: &Finished) {
    let files = WalkDir::new(project.path("")).into_iter().flatten();
    let texts = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
    for text in texts.chain([run.stdout.clone(), run.stderr.clone()]) {
        assert!(
            !text.contains(TOKEN) && !text.contains(&BASE64_STANDARD.encode(TOKEN)),
            "{text}"
        );
    }
}

#[test]
fn a_snapshot_and_an_export_have_a_digest_that_follows_the_value() {
    let project = Project::with(STEPS);
    let run = |arguments, token| Finished::of(project.command(arguments).env("MY_TOKEN", token));
    let recorded = run("run --update", TOKEN).exited(0);
    project.skewer("export scenarios/one.scenario.yaml --out bug", 0);
    assert_no_leak(&project, &recorded);
    run("run", "another-value")
        .exited(1)
        .said(&["-    .data.token: <secret "]);
}

#[test]
fn a_failure_has_it_in_no_message_report_or_log() {
    let project = Project::with(&format!(
        "{STEPS}
- {{get: {{apiVersion: v1, kind: Secret, name: t}}, expect: {{absent: .data}}}}
- {{exec: {{command: [sh, -c, 'echo $MY_TOKEN; exec sleep 600']}}, timeout: 2s}}"
    ));
    let mut command = project.command("run --json --junit junit.xml --logs logs");
    let run = Finished::of(command.env("MY_TOKEN", TOKEN)).exited(1);
    let run = run.said(&["got {\"token\":\"<secret ", "timed out", "<secret "]);
    assert!(
        project
            .read("logs/one@1.34/default.requests.log")
            .contains("token=<secret ")
    );
    assert_no_leak(&project, &run);
}
