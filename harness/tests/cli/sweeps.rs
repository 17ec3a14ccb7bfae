//! A sweep's reports, its shards, and the scenarios that it writes.

use std::collections::BTreeSet;

use rstest::rstest;
use serde_json::Value;

use crate::project::Project;

/// Killed after its first write, it never makes the second.
const FAULTY: &str = "set -e
kubectl get endpoints
kubectl get configmap a || { kubectl create configmap a; kubectl create configmap b; }";
const SOUND: &str = "for name in a b; do
  kubectl get configmap $name || kubectl create configmap $name
done";
const CAUSE: &str = "crash in step 1 at create configmaps default/a";

fn project(script: &str, keys: &str) -> Project {
    let project = Project::with(&format!(
        "steps:\n- sweep: {{steps: [exec: {{command: [sh, make.sh], tools: [kubectl]}}], {keys}}}"
    ));
    project.write("scenarios/make.sh", script);
    project
}

fn sweep_in(report: &str) -> Value {
    let report: Value = serde_json::from_str(report).expect("a JSON report");
    report["results"][0]["sweeps"][0].clone()
}

fn points_with(sweep: &Value, result: &str) -> BTreeSet<String> {
    let points = sweep["points"].as_array().into_iter().flatten();
    let meant = points.filter(|point| point["result"] == result);
    meant
        .filter_map(|point| Some(point["name"].as_str()?.to_owned()))
        .collect()
}

#[test]
fn a_finding_is_in_each_report_and_replays_alone_until_it_is_fixed() {
    let project = project(FAULTY, "faults: crash");
    let run = project
        .skewer("run --update --json --junit junit.xml --emit found", 1)
        .said(&[
            "2 points, 1 recovered, 1 did not",
            "expected 0 findings, got 1",
            CAUSE,
        ]);
    let sweep = sweep_in(&run.stdout);
    assert_eq!(points_with(&sweep, "finding"), [CAUSE.to_owned()].into());
    assert_eq!(
        sweep["findings"][0]["difference"][0],
        "configmaps default/b is missing"
    );
    assert!(
        sweep["deprecated"][0]
            .to_string()
            .contains("v1 Endpoints is deprecated")
    );
    let junit = project.read("junit.xml");
    assert!(
        junit.contains(r#"<failure message="configmaps default/b is missing""#),
        "{junit}"
    );
    let role = project.read("found/one-role-1.yaml");
    assert!(
        role.contains("- create") && !role.contains("- delete"),
        "{role}"
    );

    let alone = "run found/one-finding-1.scenario.yaml --update";
    project.skewer(alone, 1).said(&["1 point, 1 did not"]);
    project.write("scenarios/make.sh", SOUND);
    project.skewer(alone, 0).said(&["1 point, 1 recovered"]);
}

#[test]
fn a_finding_is_accepted_only_by_an_entry_that_fits_it() {
    let unfit = "{fault: crash, difference: default/c, reason: another}";
    project(FAULTY, &format!("faults: crash, ignore: [{unfit}]"))
        .skewer("run --update", 1)
        .said(&["entries of `ignore` that match no finding"]);
    project(
        FAULTY,
        "faults: crash, ignore: [{difference: b is missing, reason: it is known}]",
    )
    .skewer("run --update", 0)
    .said(&["1 ignored", "ignored, since it is known"]);
}

#[test]
fn the_shards_share_out_a_sample_that_says_it_is_partial() {
    let project = project(SOUND, "faults: [crash, lostAnswer], maxPoints: 3");
    let whole = project
        .skewer("run --update --json", 0)
        .said(&["PARTIAL, 4 points"]);
    assert!(project.read("snapshots/one@1.34.snap").contains("PARTIAL"));
    let tried = points_with(&sweep_in(&whole.stdout), "recovered");
    let [one, two] = [1, 2].map(|index| {
        let run = project.skewer(&format!("run --json --shard {index}/2"), 0);
        points_with(&sweep_in(&run.stdout), "recovered")
    });
    assert!(tried.len() == 3 && one.is_disjoint(&two), "{one:?} {two:?}");
    assert_eq!(&one | &two, tried);
}

#[rstest]
#[case("faults: [crush]", "crush")]
#[case("faults: []", "there is no fault to try")]
#[case("faults: timeTravel", "restarts a `program`")]
#[case("program: nobody", "nobody")]
#[case("maxPoints: 0", "maxPoints")]
#[case(
    "then: [sweep: {steps: [kubectl: {args: [version]}]}]",
    "cannot stand inside"
)]
#[case("ignore: [{reason: all}]", "this would accept every finding")]
#[case("ignore: [{fault: crash, reason: ''}]", "say why")]
fn a_bad_sweep_is_refused_with_its_line(#[case] keys: &str, #[case] cause: &str) {
    let refusal = project(SOUND, keys).skewer("validate", 2);
    refusal.said(&[cause]).said(&["one.scenario.yaml:4:"]);
}
