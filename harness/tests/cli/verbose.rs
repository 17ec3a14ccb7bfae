//! `-v` and `RUST_LOG`.

use crate::project::{Finished, Project};

const STEPS: &str = r#"steps:
  - name: Ask
    request: {path: /livez}
  - exec:
      command: [sh, -c, "kubectl create configmap made && exec sleep 1000"]
      tools: [kubectl]
      background: true
  - wait: {apiVersion: v1, kind: ConfigMap, name: made}
  - exec: {command: [sh, -c, 'cp "$KUBECONFIG" "$COPY"'], env: {COPY: "@"}}"#;

fn project() -> Project {
    let project = Project::new();
    let steps = STEPS.replace('@', &project.path("kubeconfig").to_string_lossy());
    let text = format!("apiVersion: skewer/v1\nkind: Scenario\n{steps}");
    project.write("scenarios/one.scenario.yaml", &text);
    project
}

#[test]
fn each_step_of_a_passing_run_is_printed_only_on_request() {
    let project = project();
    let quiet = project.skewer("run --update", 0).stderr;
    assert!(
        !quiet.contains("STEP") && !quiet.contains("INFO"),
        "{quiet}"
    );

    let verbose = project.skewer("run -v --json", 0).said(&[
        "STEP",
        "one on 1.34, line 5: request (Ask)",
        "line 6: exec",
        "line 10: wait",
        "line 11: exec",
        "PASS",
    ]);
    assert!(!verbose.stderr.contains("DEBUG"), "{}", verbose.stderr);
    let report: serde_json::Value = serde_json::from_str(&verbose.stdout).unwrap();
    assert_eq!(report["summary"]["passed"], 1);
}

#[test]
fn a_step_whose_expectation_fails_stands_out() {
    let steps =
        "steps:\n- {request: {path: /livez}, expect: {code: 404}}\n- request: {path: /livez}";
    Project::with(steps).skewer("-v run", 1).said(&[
        "UNMET",
        "line 4: request",
        "STEP",
        "line 5: request",
        "FAIL",
    ]);
}

#[test]
fn each_request_is_logged_with_its_caller_and_without_its_token() {
    let project = project();
    let log = project.skewer("run --update -vvv", 0).stderr;
    let has_line = |request: &str, caller: &str| {
        log.lines()
            .any(|line| line.contains(request) && line.contains(caller))
    };
    assert!(has_line("GET /livez", "request on line 5"), "{log}");
    assert!(
        has_line(
            "POST /api/v1/namespaces/default/configmaps",
            "the background program of line 6"
        ),
        "{log}"
    );

    let kubeconfig: serde_json::Value = serde_yaml::from_str(&project.read("kubeconfig")).unwrap();
    let token = kubeconfig["users"][0]["user"]["token"].as_str().unwrap();
    assert!(!log.contains(token));
}

#[test]
fn rust_log_selects_by_module() {
    let project = Project::with("steps: [request: {path: /livez}]");
    let mut command = project.command("run --update");
    let log = Finished::of(command.env("RUST_LOG", "skewer::proxy=debug"))
        .exited(0)
        .said(&["DEBUG", "GET /livez"])
        .stderr;
    assert!(
        !log.contains("skewer::cluster") && !log.contains("STEP"),
        "{log}"
    );
}
