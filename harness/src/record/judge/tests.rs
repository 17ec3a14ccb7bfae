//! Which expectation fails, and what it says.

use http::StatusCode;
use rstest::rstest;
use serde_json::json;

use super::*;
use crate::{
    record::{Detail, Failure, ObjectChange},
    testing::{present, scenario, write},
};

const REQUEST: &str = "request: {path: /}";

/// The verdict, and for each unmet expectation the key that it points at and its message.
fn judge(verb: &str, expect: &str, outcome: &Outcome) -> (Verdict, Vec<String>) {
    let scenario = scenario(&format!("steps: [{{{verb}, expect: {expect}}}]")).unwrap();
    let as_shown = |text: &str| text.replace("127.0.0.1:40000", "<address>");
    let judge = Judge {
        outcome,
        as_shown: &as_shown,
    };
    let verdict = judge.expectation(&scenario.steps[0].expect, Minor::new(30));
    let describe = |problem: &Problem| {
        let key = scenario.source.slice(problem.span().unwrap());
        let message = problem.message().replace("\nthe request\n", ", ");
        format!("{key}: {message}")
    };
    let unmet = verdict.unmet.iter().map(describe).collect();
    (verdict, unmet)
}

fn success() -> Outcome {
    let owner = json!({"manager": "deployer", "fieldsV1": {"f:spec": {"f:list": {}}}});
    let object = json!({
        "metadata": {"managedFields": [owner]},
        "spec": {"list": [{"a": 1, "b": 2}, {"a": 2}], "nothing": null},
    });
    let state = present(object.clone());
    Outcome {
        code: Some(StatusCode::OK),
        warnings: vec!["old".into()],
        object: Some(object),
        changes: ObjectChange::of(vec![write("PUT /api/v1/nodes/a", state.clone(), state)]),
        ..Outcome::new("the request").with(Detail::Write { patch: None })
    }
}

fn conflict() -> Outcome {
    let status = json!({"reason": "Conflict", "message": "dial 127.0.0.1:40000"});
    Outcome {
        code: Some(StatusCode::CONFLICT),
        failure: Some(Failure::of_status(&status)),
        ..Outcome::new("the request")
    }
}

#[rstest]
#[case("{}", &[])]
#[case("{code: 201, changed: true, count: 1}", &[
    "code: expected code 201, got 200 OK",
    "changed: expected `changed` to be true, got false",
    "count: expected a count of 1, got none, and 200 OK",
])]
#[case("{reason: Gone}", &["reason: expected reason Gone, got no reason, and 200 OK"])]
#[case("{object: {spec: {list: [{a: 1}, {}]}}}", &[])]
#[case("{object: {spec: {list: [{}, {a: 1}]}}}", &[
    "object: expected the object to have these values, got 2 at .spec.list[1].a, not 1",
])]
#[case("{object: {spec: {list: [{}]}}}", &[
    "object: expected the object to have these values, \
     got [{\"a\":1,\"b\":2},{\"a\":2}] at .spec.list, not [{}]",
])]
#[case("{object: {spec: {gone: null}}}", &[
    "object: expected the object to have these values, got nothing at .spec.gone, not null",
])]
#[case("{absent: [.spec.gone, .spec.nothing]}", &["absent: expected no .spec.nothing, got null"])]
#[case("{managers: deployer, owners: {.spec.list: deployer, .spec.nothing: []}}", &[])]
#[case("{managers: [], owners: {.spec.list: bob, .spec.typo: []}}", &[
    r#"managers: expected the managers [], got ["deployer"]"#,
    r#"owners: expected .spec.list to be owned by ["bob"], got ["deployer"]"#,
    "owners: expected .spec.typo to be owned by [], got no such field",
])]
#[case("{not: {owners: {.spec.typo: bob}}}", &[
    r#"owners: expected anything but .spec.typo to be owned by ["bob"], got no such field"#,
])]
#[case("{warning: [old, older]}", &["warning: expected a warning with `older`, got old"])]
#[case("{not: {warning: [old, older]}}", &[
    "warning: expected anything but a warning with `old`, got old",
])]
#[case("[{kubernetes: '<1.30', code: 500}, {kubernetes: 1.30, code: 200}]", &[])]
#[case("[{kubernetes: '>1.30', code: 200}]", &[
    "[: no expectation here is for Kubernetes 1.30\ngot 200 OK",
])]
fn a_success_is_judged(#[case] expect: &str, #[case] expected: &[&str]) {
    assert_eq!(judge(REQUEST, expect, &success()).1, expected);
}

#[rstest]
#[case("any", &[])]
#[case("{not: {warning: x}}", &[
    "not: expected the step to succeed, got 409 Conflict: dial 127.0.0.1:40000",
])]
#[case("{code: 409, reason: Conflict, message: [':40000', '<address>']}", &[])]
#[case("{code: 409, message: 'dial <address>', output: dial}", &[])]
#[case("{message: [address, '<addr']}", &[
    "message: expected a message with `address`, got dial 127.0.0.1:40000",
    "message: expected a message with `<addr`, got dial 127.0.0.1:40000",
])]
#[case("{reason: Gone, message: refused}", &[
    "reason: expected reason Gone, got Conflict",
    "message: expected a message with `refused`, got dial 127.0.0.1:40000",
])]
#[case("{code: 409, not: {absent: .spec}}", &[
    "absent: expected anything but no .spec, got no object, and 409 Conflict: dial 127.0.0.1:40000",
])]
#[case("{oneOf: [{}, {code: 500}]}", &[
    "oneOf: expected one of these outcomes, got 409 Conflict: dial 127.0.0.1:40000",
])]
fn a_failure_is_judged(#[case] expect: &str, #[case] expected: &[&str]) {
    assert_eq!(judge(REQUEST, expect, &conflict()).1, expected);
}

#[test]
fn one_of_says_which_alternative_held() {
    let (verdict, unmet) = judge(REQUEST, "{oneOf: [{}, {code: 409}]}", &conflict());
    assert_eq!(unmet, [""; 0]);
    let alternatives = vec![json!({}), json!({"code": 409})];
    assert_eq!(
        verdict.draw,
        Some(Draw {
            alternatives,
            index: 1
        })
    );
}

#[test]
fn no_answer_is_not_another_code() {
    let mut outcome = Outcome::new("the request");
    outcome.fail("hung up");
    let unmet = judge(REQUEST, "{not: {code: 500}}", &outcome).1;
    assert_eq!(unmet, ["code: expected anything but code 500, got hung up"]);
}

#[rstest]
#[case("{exit: 2, message: boom, output: [out, boom], changed: false}", &[])]
#[case("{output: out}", &["output: expected the step to succeed, got exit status 2: boom"])]
#[case("{exit: 1, message: out}", &[
    "exit: expected exit status 1, got exit status 2: boom",
    "message: expected a message with `out`, got boom",
])]
fn a_program_is_judged(#[case] expect: &str, #[case] expected: &[&str]) {
    let outcome = Outcome::new("the request").with(Detail::Program {
        exit: Some(2),
        stdout: "out".into(),
        stderr: "boom".into(),
    });
    assert_eq!(judge("exec: {command: [a]}", expect, &outcome).1, expected);
}

#[test]
fn a_silent_program_has_empty_output() {
    let outcome = Outcome::new("the request").with(Detail::Program {
        exit: Some(0),
        stdout: String::new(),
        stderr: String::new(),
    });
    let unmet = |expect| judge("exec: {command: [a]}", expect, &outcome).1.len();
    assert_eq!(
        [unmet("{output: ''}"), unmet("{not: {output: ''}}")],
        [0, 1]
    );
}

#[test]
fn a_path_that_is_misspelt_is_not_absent() {
    let outcome = Outcome {
        object: Some(json!({"labels": {"a.b/c": "x"}})),
        doubts: vec![(".lables.a".parse().unwrap(), "no .lables".to_owned())],
        ..success()
    };
    let unmet = judge(
        REQUEST,
        "{absent: [.labels.a.b/c, .labels.a.b/d, .lables.a]}",
        &outcome,
    )
    .1;
    let expected = [
        r#"absent: expected no .labels.a.b/c, got the key .labels["a.b/c"]"#,
        "absent: expected no .lables.a, got no .lables",
    ];
    assert_eq!(unmet, expected);
}

#[test]
fn log_lines_that_differ_only_in_noise_count_once() {
    let lines = ["dial 127.0.0.1:40000", "dial <address>", "other"].map(String::from);
    let outcome = Outcome::new("the request").with(Detail::Log(lines.into()));
    let unmet = judge("logs: {match: a}", "{count: 3, output: other}", &outcome).1;
    assert_eq!(unmet, ["count: expected a count of 3, got 2"]);
}
