//! `skewer shrink`.

use crate::project::Project;

#[test]
fn a_report_shrinks_to_the_steps_and_fields_that_show_it() {
    let project = Project::copying("ssa-version-bump");
    project
        .skewer("shrink scenarios/ssa-version-bump --step 6 --out small", 0)
        .said(&["Keeping what step 6", "8 later steps", "Wrote 3 steps"]);

    let scenario = project.read("small/scenario.yaml");
    assert!(scenario.contains(".spec.accessPolicy: field not declared in schema"));
    let crd = project.read("small/crd.yaml");
    assert!(
        crd.contains("accessPolicy") && !crd.contains("deprecated"),
        "{crd}"
    );
    project.skewer("run small --update", 0);
}

#[test]
fn the_failure_stays_the_same_although_a_simpler_one_would_meet_the_expectation() {
    let project = Project::with(
        "steps:
- create: {manifest: &other {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}}
- create: {file: ../web.yaml, dryRun: true}
  expect: {code: 422}
- delete: {manifest: *other}",
    );
    project.write(
        "web.yaml",
        "{apiVersion: v1, kind: Service, metadata: {name: web, labels: {a: b}},
          spec: {ports: [{port: 80, protocol: UPD, name: http}], selector: {a: b}}}",
    );
    project
        .skewer("shrink scenarios/one.scenario.yaml --out small", 0)
        .said(&["Wrote 1 step, 1 file"]);

    let service: serde_json::Value =
        serde_yaml::from_str(&project.read("small/files/web.yaml")).unwrap();
    let ports = serde_json::json!({"ports": [{"port": 80, "protocol": "UPD"}]});
    assert_eq!(service["spec"], ports);
    assert_eq!(service["metadata"].to_string(), r#"{"name":"web"}"#);
}

#[test]
fn only_a_scenario_that_passes_and_expects_something_is_shrunk() {
    let project =
        Project::with("steps:\n- exec: {command: ['true']}\n- exec: {command: ['false']}");
    let shrink = "shrink scenarios/one.scenario.yaml --out small";
    project.skewer(shrink, 2).said(&["expects anything"]);
    project
        .skewer(&format!("{shrink} --step 3"), 2)
        .said(&["has 2 steps, so no step 3"]);
    project
        .skewer(&format!("{shrink} --step 2"), 1)
        .said(&["expected the step to succeed", "one.scenario.yaml:5"]);
    assert_eq!(project.listing("small"), [""; 0]);
}
