//! `skewer check` as a pull request's gate: projects as they lie, and reports for their authors.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    crds::{
        crd, findings, forward_findings, pairs, report, rules, text, webhook, with, with_field,
    },
    project::{Finished, Project},
};

fn renaming() -> Value {
    crd(
        "Timer",
        &[
            ("v2", json!({"new": text()})),
            ("v1", json!({"old": text()})),
        ],
    )
}

/// As kubebuilder lays it out.
fn write_config(project: &Project, crd: &Value) {
    let patch = json!({
        "apiVersion": crd["apiVersion"],
        "kind": crd["kind"],
        "metadata": crd["metadata"],
        "spec": {"conversion": webhook()},
    });
    project.write("config/crd/bases/crd.yaml", &format!("{crd:#}"));
    project.write("config/crd/patches/webhook.yaml", &format!("{patch:#}"));
    project.write(
        "config/crd/kustomization.yaml",
        "resources: [bases/crd.yaml]\npatches: [{path: patches/webhook.yaml}]",
    );
}

fn git(project: &Project, arguments: &str) -> String {
    let mut command = Command::new("git");
    command
        .current_dir(project.path(""))
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
        .args(arguments.split(' '));
    Finished::of(&mut command).exited(0).stdout
}

fn commit(project: &Project) {
    for arguments in ["init --initial-branch=main", "add .", "commit -m release"] {
        git(project, arguments);
    }
}

/// The text at a finding's file and line.
fn line_of(project: &Project, finding: &Value) -> String {
    let text = project.read(finding["file"].as_str().unwrap());
    let line = finding["line"].as_u64().unwrap() as usize;
    text.lines().nth(line - 1).unwrap().trim().to_owned()
}

#[test]
fn a_kustomization_is_built_and_its_bases_alone_get_a_warning() {
    let project = Project::new();
    write_config(&project, &renaming());
    let built = project.skewer("check config/crd --json", 0);
    assert_eq!(findings(&built), [""; 0]);
    assert!(built.stdout.contains("it has a conversion webhook"));

    project
        .skewer("check config/crd/bases", 1)
        .said(&["config/crd/kustomization.yaml adds a conversion webhook to config/crd/bases"]);

    fs::remove_file(project.path("config/crd/patches/webhook.yaml")).unwrap();
    project
        .skewer("check config/crd", 2)
        .said(&["kubectl cannot build config/crd", "webhook.yaml"]);
}

#[test]
fn the_old_release_comes_from_git_and_a_finding_names_the_changed_line() {
    let project = Project::new();
    write_config(&project, &with_field("Lock", text()));
    commit(&project);
    write_config(
        &project,
        &with_field("Lock", rules(text(), &["self == oldSelf"])),
    );
    let status = git(&project, "status --porcelain");

    let checked = project.skewer("check config/crd --from-ref main --json", 1);
    assert_eq!(findings(&checked), ["error edit-refused locks v1 .spec.f"]);
    let finding = &report(&checked)["findings"][0];
    assert_eq!(finding["file"], "config/crd/bases/crd.yaml");
    assert_eq!(line_of(&project, finding), r#""rule": "self == oldSelf""#);
    assert_eq!(git(&project, "status --porcelain"), status);

    project
        .skewer("check config/crd --from-ref=--output=x", 2)
        .said(&["git has no commit `--output=x`"]);
    project.write("moved/crd.json", &renaming().to_string());
    project
        .skewer("check moved --from-ref main", 2)
        .said(&["main has none of these paths"]);
}

#[test]
fn a_charts_finding_names_the_line_of_its_template() {
    let project = Project::new();
    let write_template = |field| {
        let crd = with_field("Lock", field);
        let template = format!("{{{{/* one\ntwo */}}}}\n{crd:#}");
        project.write("chart/templates/crd.yaml", &template);
    };
    project.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    );
    write_template(text());
    commit(&project);
    write_template(with(text(), json!({"maxLength": 9})));

    let checked = project.skewer("check chart --from-ref HEAD --json", 0);
    let finding = &report(&checked)["findings"][0];
    assert_eq!(finding["file"], "chart/templates/crd.yaml");
    assert_eq!(line_of(&project, finding), r#""maxLength": 9"#);
}

#[test]
fn only_new_passes_what_the_old_release_had_and_nothing_else() {
    let project = pairs([[renaming(), renaming()]]);
    project.skewer("check new --from old", 1);
    project.skewer("check new --from old --only-new", 0);

    let mut worse = renaming();
    let version = &mut worse["spec"]["versions"][1];
    version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["more"] = text();
    project.write("new/all.json", &worse.to_string());
    let checked = project.skewer("check new --from old --only-new --json", 1);
    let mut errors = findings(&checked);
    errors.retain(|it| it.starts_with("error"));
    assert_eq!(errors, ["error data-lost timers v1 → v2 .spec.more"]);
}

#[test]
fn a_converter_that_cannot_start_loses_no_other_crds_findings() {
    let hooked = with(renaming(), json!({"spec": {"conversion": webhook()}}));
    let lock = [text(), rules(text(), &["self == oldSelf"])].map(|it| with_field("Lock", it));
    let project = pairs([[hooked.clone(), hooked], lock]);
    let checked = project.skewer("check new --from old --json --conversion-command false", 3);
    assert_eq!(
        forward_findings(&checked),
        ["error edit-refused locks v1 .spec.f"]
    );
    let report = report(&checked);
    assert_eq!(report["notChecked"][0]["crd"], "timers.example.com");
    assert_eq!(report["problems"].as_array().unwrap().len(), 1);
}

#[test]
fn every_field_that_a_release_freezes_is_named_with_its_rule() {
    let names = ["a", "b", "c", "d", "e"];
    let release = |field: Value| {
        let fields = names.map(|name| (name.to_owned(), field.clone()));
        crd("Lock", &[("v1", Value::from_iter(fields))])
    };
    let project = pairs([[text(), rules(text(), &["self == oldSelf"])].map(release)]);
    let printed = project.skewer("check new --from old", 1).stdout;
    assert_eq!(printed.matches("error[").count(), 1, "{printed}");
    for name in names {
        let row = format!("change  .spec.{name}: the rule `self == oldSelf` is added");
        assert!(printed.contains(&row), "{printed}");
    }
}

#[test]
fn a_pull_request_gets_a_summary_and_annotations_in_which_text_stays_text() {
    let project = Project::new();
    let rule = json!({"rule": "self == oldSelf", "message": "<b>100%</b> [fixed](x) ::error::"});
    let fixed = with(text(), json!({"x-kubernetes-validations": [rule]}));
    let new = crd("Lock", &[("v1", json!({"f": fixed, "more": text()}))]);
    let old = crd("Lock", &[("v1", json!({"f": text()}))]);
    project.write("old.json", &format!("{old:#}"));
    project.write("a,b.json", &format!("{new:#}"));
    project.write("summary.md", "earlier\n");

    let mut command = project.command("check a,b.json --from old.json --summary summary.md");
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", project.path(""));
    let checked = Finished::of(&mut command).exited(1);
    let annotations = checked.stderr.lines().filter(|it| it.starts_with("::"));
    insta::assert_snapshot!("annotations", Vec::from_iter(annotations).join("\n"));
    insta::assert_snapshot!("summary", project.read("summary.md"));
    insta::assert_snapshot!("folded", checked.stdout);

    let all = project.skewer("check a,b.json --from old.json --rollback --changes", 1);
    insta::assert_snapshot!("spelt_out", all.stdout);
}
