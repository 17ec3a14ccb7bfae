use std::collections::BTreeSet;

use proptest::prelude::*;
use rstest::rstest;
use serde_json::{Value, json};

use super::{super::state::Life, *};
use crate::model::{Json, NamesInRun, Naming, ObjectKey};

/// A ConfigMap that the run has made.
fn made(name: &str, data: Value) -> Life {
    Life {
        key: ObjectKey {
            resource: "configmaps".into(),
            name: name.into(),
            ..ObjectKey::default()
        },
        object: json!({"metadata": {"name": name, "resourceVersion": "20"}, "data": data}),
        born: 20,
        died: None,
    }
}

fn plain(name: &str) -> Life {
    made(name, json!({"size": "1"}))
}

fn deleted(life: Life) -> Life {
    Life {
        born: 11,
        died: Some(12),
        ..life
    }
}

fn stuck(mut life: Life) -> Life {
    life.object["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
    life.object["metadata"]["finalizers"] = json!(["example.com/hold"]);
    life
}

fn state(lives: Vec<Life>) -> State {
    State {
        start: 10,
        revision: 30,
        lives,
        ..State::default()
    }
}

/// What is wrong with `found`, or else with the references themselves.
fn judged(references: Vec<Vec<Life>>, found: State) -> Vec<String> {
    let names = |lives: &Vec<Life>| {
        let mut names = NamesInRun::default();
        lives.iter().for_each(|life| names.add(&life.key));
        names
    };
    let matching = Matching {
        naming: &Naming::learn(&Vec::from_iter(references.iter().map(names))),
        labels: &BTreeSet::new(),
        masks: &Masks::default(),
    };
    let states = Vec::from_iter(references.into_iter().map(state));
    match Expected::learn(&Vec::from_iter(states.iter().map(|it| (it, 0))), &matching) {
        Ok(expected) => {
            let shortfall = expected.compare((&found, 0), &matching, &str::to_owned);
            [shortfall.differences, shortfall.losses].concat()
        }
        Err(disagreements) => disagreements,
    }
}

#[rstest]
#[case::the_same(vec![plain("a")], &[])]
#[case::missing(vec![], &["configmaps a is missing"])]
#[case::left_over(vec![plain("a"), plain("b")], &["configmaps b is left over"])]
#[case::came_and_went(vec![plain("a"), deleted(plain("b"))], &[])]
#[case::made_again(vec![deleted(plain("a")), plain("a")], &["configmaps a was deleted, and made again"])]
#[case::stuck(vec![plain("a"), stuck(plain("b"))], &["configmaps b is stuck on the finalizer example.com/hold"])]
#[case::another_value(vec![made("a", json!({"size": "2"}))], &[r#"configmaps a: .data.size is "2", not "1""#])]
#[case::another_key(
    vec![made("a", json!({"seize": "1"}))],
    &[r#"configmaps a: .data.seize is "1", not unset"#, r#"configmaps a: .data.size is unset, not "1""#]
)]
fn each_way_to_fall_short_has_its_line(#[case] found: Vec<Life>, #[case] lines: &[&str]) {
    assert_eq!(judged(vec![vec![plain("a")]; 3], state(found)), lines);
}

#[test]
fn a_value_that_varies_must_still_be_there() {
    let runs = Vec::from(["x", "y", "x"].map(|it| vec![made("a", json!({"token": it}))]));
    let with = |data| judged(runs.clone(), state(vec![made("a", data)]));
    assert_eq!(with(json!({"token": "z"})), [""; 0]);
    assert_eq!(
        with(json!({})),
        ["configmaps a: .data.token is unset, not set"]
    );
}

#[test]
fn references_that_differ_in_structure_are_the_finding() {
    let runs = vec![
        vec![plain("a")],
        vec![plain("a"), plain("b")],
        vec![plain("a")],
    ];
    assert_eq!(
        judged(runs, state(vec![plain("a")])),
        ["the runs differ in how many there are of configmaps b"]
    );
}

#[test]
fn an_object_that_the_references_left_alone_must_stay_as_it_was() {
    let mut found = state(vec![plain("a"), made("old", json!({"size": "2"}))]);
    found.at_start = vec![plain("old")];
    assert_eq!(
        judged(vec![vec![plain("a")]; 3], found),
        [r#"configmaps old: .data.size is "2", not "1""#]
    );
}

#[test]
fn to_delete_a_duplicate_loses_nothing() {
    let runs = Vec::from(["w-bcd11", "w-bcd22", "w-bcd33"].map(|name| vec![plain(name)]));
    let first = Life {
        born: 11,
        ..plain("w-bcd44")
    };
    let twins = vec![first.clone(), plain("w-bcd55")];
    assert_eq!(
        judged(runs.clone(), state(twins)),
        ["configmaps w-*: there are 2, not 1"]
    );
    assert_eq!(
        judged(runs, state(vec![first, deleted(plain("w-bcd55"))])),
        [""; 0]
    );
}

#[test]
fn a_secret_is_compared_and_not_shown() {
    let secret = |password: &str| {
        let mut life = made("a", json!({"password": password}));
        life.key.resource = "secrets".into();
        vec![life]
    };
    assert_eq!(
        judged(vec![secret("b25l"); 3], state(secret("dHdv"))),
        ["secrets a: .data.password has another value"]
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn random_names_hide_no_value_and_raise_no_alarm(
        suffixes in prop::collection::btree_set("[a-z0-9]{8}", 12),
        sizes in prop::collection::vec(0..3_u8, 3),
        turn in 0..3_usize,
    ) {
        let names = Vec::from_iter(suffixes.iter().map(|it| format!("worker-{it}")));
        let run = |names: &[String]| {
            let life = |(name, size): (&String, &u8)| made(name, json!({"size": size, "host": name}));
            Vec::from_iter(names.iter().zip(&sizes).map(life))
        };
        let mut runs = Vec::from_iter(names.chunks(3).map(run));
        let mut found = runs.pop().unwrap();
        found.rotate_left(turn);
        prop_assert_eq!(judged(runs.clone(), state(found.clone())), [""; 0]);

        found[0].object["data"]["size"] = 9.into();
        let lines = judged(runs, state(found.clone()));
        prop_assert!(lines.len() == 1 && lines[0].contains(".data.size"), "{lines:?}");
        prop_assert!(!lines[0].contains(found[0].object.name()));
    }
}

#[rstest]
#[case::an_outcome("phase", ["Running", "Pending"], &["the runs differ in configmaps a: .status.phase"])]
#[case::a_sentence("state", ["try 1", "try 2"], &[])]
#[case::a_choice("zone", ["east", "west"], &[])]
fn an_outcome_that_varies_is_no_noise(
    #[case] key: &str,
    #[case] values: [&str; 2],
    #[case] lines: &[&str],
) {
    let with = |value: &str| {
        let mut life = plain("a");
        life.object["status"] = json!({key: value});
        vec![life]
    };
    assert_eq!(
        judged(values.map(with).to_vec(), state(with(values[0]))),
        lines
    );
}
