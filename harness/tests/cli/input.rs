//! YAML as kubectl reads it, its limits, and text that reports and snapshots must survive.

use std::process::Command;

use serde_json::Value;

use crate::project::{Finished, Project, REPOSITORY};

#[test]
fn kubectl_reads_the_cases_as_the_parsers_test_expects() {
    let project = Project::new();
    let kubectl = project.skewer("fetch --component kubectl", 0).stdout;
    let mut label = Command::new(kubectl.trim());
    label
        .args(["label", "--local", "--output=json", "a=b", "--filename"])
        .arg(format!("{REPOSITORY}/harness/src/scenario/yaml/cases.yaml"))
        .env("KUBECONFIG", "/dev/null")
        .env("HOME", project.path(""));
    let read: Value = serde_json::from_str(&Finished::of(&mut label).exited(0).stdout).unwrap();
    let cases = read["cases"].as_array().unwrap();
    assert!(cases.len() > 200);
    for case in cases {
        let expected: Value = serde_json::from_str(case["json"].as_str().unwrap()).unwrap();
        assert_eq!(case["yaml"], expected);
    }
}

/// Only Linux enforces the cap.
#[cfg(target_os = "linux")]
#[test]
fn a_file_past_a_limit_is_refused_before_its_values_take_memory() {
    let project = Project::with("steps: [create: {file: big.yaml}]");
    let text = "x".repeat(1 << 20);
    let files = [
        (
            format!("[{}]", "1,".repeat(20_000_001)),
            "hold 20000000 values",
            "validate",
        ),
        (
            format!("[&a {text}, {}]", "*a,".repeat(4000)),
            "bytes of text",
            "validate",
        ),
        (
            format!("[&a {text}, {}]", "*a,".repeat(4000)),
            "bytes of text",
            "check scenarios/big.yaml",
        ),
        (
            "[".repeat(10_000_000),
            "200 levels deep",
            "check scenarios/big.yaml",
        ),
    ];
    for (file, cause, arguments) in files {
        project.write("scenarios/big.yaml", &file);
        let mut capped = Command::new("sh");
        capped
            .args(["-c", &format!("ulimit -v 2000000; exec \"$0\" {arguments}")])
            .arg(env!("CARGO_BIN_EXE_skewer"))
            // Or the threads of a large machine would use up the address space.
            .envs([("TOKIO_WORKER_THREADS", "2"), ("NO_COLOR", "1")])
            .current_dir(project.path(""));
        Finished::of(&mut capped)
            .exited(2)
            .said(&[cause, "big.yaml:1:"]);
    }
}

#[test]
fn junit_has_no_character_that_xml_forbids_and_one_dot_in_a_class_name() {
    let project = Project::with(
        r"steps: [{exec: {command: [printf, 'a\357\277\277b']}, expect: {output: other}}]",
    );
    project.skewer("run --k8s 1.34 --junit junit.xml", 1);
    let junit = project.read("junit.xml");
    assert!(
        junit.contains("a\u{fffd}b") && !junit.contains('\u{ffff}'),
        "{junit}"
    );
    assert!(
        junit.contains(r#"classname="skewer.kubernetes-1_34""#),
        "{junit}"
    );
}

#[test]
fn blank_lines_at_the_end_of_the_last_value_are_kept_and_compared() {
    let project = Project::with(
        "steps:
- create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}
- patch: {apiVersion: v1, kind: ConfigMap, name: c, merge: {data: {motd: \"hello\\n\\n\"}}}",
    );
    project.skewer("run --update", 0);
    project.skewer("run", 0);
    let scenario = project.read("scenarios/one.scenario.yaml");
    project.write(
        "scenarios/one.scenario.yaml",
        &scenario.replace("hello", "hello\\n"),
    );
    project.skewer("run", 1);
    project.skewer("accept", 0);
    project.skewer("run", 0);
}
