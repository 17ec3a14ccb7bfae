//! What makes a finding of `skewer check` an error or a note, beyond its rule.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use serde_json::{Value, json};

use crate::crds::{
    forward_findings, object, pairs, releases, report, rules, schema, text, with, with_field,
    with_status,
};

const ONLY_ONE: &str = "Only one of left and right may be set.";
const NOT_BOTH: &str = "!(has(self.left) && has(self.right))";

fn described(schema: Value, description: &str) -> Value {
    with(schema, json!({"description": description}))
}

fn sides(description: &str) -> Value {
    let left = described(text(), description);
    object(json!({"left": left, "right": text(), "up": text()}))
}

fn ruled(kind: &str, field: Value, rule: &str) -> [Value; 2] {
    [field.clone(), rules(field, &[rule])].map(|it| with_field(kind, it))
}

fn edited(kind: &str, field: Value, keys: Value) -> [Value; 2] {
    [field.clone(), with(field, keys)].map(|it| with_field(kind, it))
}

fn why(report: &Value, crd: &str) -> Value {
    let mut findings = report["findings"].as_array().unwrap().iter();
    let name = format!("{crd}.example.com");
    findings.find(|it| it["crd"] == name).unwrap()["why"].clone()
}

#[test]
fn what_the_old_description_ruled_out_is_a_note_and_no_more_than_that() {
    // Ratcheting spares no object a rule at the root, so the filled object meets it too.
    let at_root = [&[][..], &[NOT_BOTH]].map(|added| {
        let mut crd = with_field("Root", text());
        let root = schema(&mut crd);
        *root = rules(with(root.take(), sides(ONLY_ONE)), added);
        crd
    });
    let list = json!({"type": "array", "items": text()});
    let lists = described(object(json!({"left": list, "right": list})), ONLY_ONE);
    let costly =
        "!has(self.left) || !has(self.right) || self.left.all(a, self.right.all(b, a.contains(b)))";
    let project = pairs([
        at_root,
        ruled(
            "Stricter",
            sides(ONLY_ONE),
            "has(self.left) != has(self.right)",
        ),
        ruled(
            "Frozen",
            described(text(), "It is immutable."),
            "self == oldSelf",
        ),
        ruled(
            "Ref",
            described(sides(""), "It is immutable."),
            "self == oldSelf",
        ),
        edited("Need", sides("Required."), json!({"required": ["left"]})),
        ruled("Hollow", object(json!({"left": text()})), "has(self.left)"),
        ruled("Cost", lists, costly),
    ]);
    let checked = project.skewer("check new --from old --json", 1);
    let found = forward_findings(&checked);
    assert!(
        found[0].starts_with("error install-refused costs"),
        "{found:?}"
    );
    assert_eq!(
        found[1..],
        [
            "error edit-refused refs v1 .spec.f",
            "error edit-refused stricters v1 .spec.f",
            "note apply-refused roots v1",
            "note edit-refused frozens v1 .spec.f",
            "note edit-refused needs v1 .spec.f.left",
            "note create-refused hollows v1 .spec.f",
        ]
    );
    let expected = format!("a note, since the old description said \"{ONLY_ONE}\"");
    assert_eq!(why(&report(&checked), "roots"), expected);
}

#[test]
fn a_sample_outweighs_the_description() {
    let project = pairs([ruled("Side", sides(ONLY_ONE), NOT_BOTH)]);
    let sample = json!({
        "apiVersion": "example.com/v1",
        "kind": "Side",
        "metadata": {"name": "both"},
        "spec": {"f": {"left": "a", "right": "b"}},
    });
    project.write("both.json", &sample.to_string());
    let checked = project.skewer("check new --from old --samples both.json --json", 1);
    assert_eq!(
        forward_findings(&checked),
        ["error create-refused sides v1 .spec.f"]
    );
}

#[test]
fn what_the_old_release_offered_is_an_error() {
    let count = described(json!({"type": "integer"}), "Set it to -1 for no limit.");
    let mode = described(text(), "Either `Fast`, `Slow` or `Auto`.");
    let wait = with(text(), json!({"format": "duration"}));
    let project = pairs([
        edited("Count", count, json!({"minimum": 0})),
        edited("Mode", mode.clone(), json!({"enum": ["Fast", "Slow"]})),
        edited("Whole", mode, json!({"enum": ["Fast", "Slow", "Auto"]})),
        edited("Wait", wait, json!({"pattern": "^([0-9]+(h|m|s|ms))+$"})),
    ]);
    let checked = project.skewer("check new --from old --json", 1);
    assert_eq!(
        forward_findings(&checked),
        [
            "error create-refused counts v1 .spec.f",
            "error create-refused modes v1 .spec.f",
            "error create-refused waits v1 .spec.f",
            "note create-refused wholes v1 .spec.f",
        ]
    );
    assert_eq!(
        why(&report(&checked), "counts"),
        "an error, since the old description said \"Set it to -1 for no limit.\""
    );
}

#[test]
fn a_made_up_word_in_the_status_is_a_note_and_a_withdrawn_one_an_error() {
    // As in a move to `metav1.Condition`: the objects made for the list's keys meet the enum too.
    let with_states = |kind, [old, new]: [Value; 2]| {
        let conditions = |state| {
            let item = object(json!({"type": text(), "state": state}));
            json!({"type": "array", "items": with(item, json!({"required": ["type", "state"]}))})
        };
        let keyed =
            json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]});
        [conditions(old), with(conditions(new), keyed)]
            .map(|it| with_status(with_field(kind, text()), object(json!({"conditions": it}))))
    };
    let one_of = |words: &[&str]| with(text(), json!({"enum": words}));
    let project = pairs([
        with_states("Open", [text(), one_of(&["Up", "Down"])]),
        with_states("Shut", [one_of(&["Up", "Down"]), one_of(&["Down"])]),
    ]);
    assert_eq!(
        forward_findings(&project.skewer("check new --from old --json", 1)),
        [
            "error write-refused shuts v1 .status.conditions[*].state",
            "note write-refused opens v1 .status.conditions[*]",
            "note write-refused opens v1 .status.conditions[*].state",
            "note write-refused shuts v1 .status.conditions[*]",
        ]
    );
}

#[test]
fn a_rule_about_what_is_new_is_harmless() {
    let grown = with(sides(""), json!({"properties": {"fresh": text()}}));
    let new = rules(grown, &["!has(self.fresh) || !has(self.left)"]);
    let project = pairs([[sides(""), new].map(|it| with_field("Grown", it))]);
    let report = report(&project.skewer("check new --from old --json", 0));
    let rule = &report["changes"][0];
    assert_eq!(rule["verdict"], "harmless", "{rule}");
    assert_eq!(
        rule["reason"],
        "it holds for all that the old release accepts"
    );
}

#[test]
fn a_client_that_the_old_release_is_too_large_for_is_a_note_for_a_new_crd_too() {
    let large = |kind| with_field(kind, described(text(), &"Long. ".repeat(45_000)));
    let project = releases(&[large("Old")], &[large("Old"), large("New")]);
    assert_eq!(
        forward_findings(&project.skewer("check new --from old --json", 0)),
        [
            "note client-refused news",
            "note client-refused olds preexisting"
        ]
    );
}

#[test]
fn what_helm_takes_only_from_a_crds_folder_is_an_error_only_for_templates() {
    // Helm compresses its record of a release, so the descriptions are noise.
    let mut random = fastrand::Rng::with_seed(1);
    let mut large = |kind| {
        let noise: String = (0..200_000).map(|_| random.alphanumeric()).collect();
        with_field(kind, described(text(), &noise))
    };
    let crds = ["Ant", "Bee", "Cat"].map(&mut large);
    let project = releases(&[], &crds);
    project.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    );
    for (index, crd) in crds.iter().enumerate() {
        project.write(&format!("chart/templates/{index}.yaml"), &crd.to_string());
    }
    let found = |input, exit| forward_findings(&project.skewer(input, exit));
    assert_eq!(
        found("check new --json", 0),
        ["note client-refused (all CRDs)"]
    );
    assert_eq!(
        found("check chart --json", 1),
        ["error client-refused (all CRDs)"]
    );

    for kind in ["Dog", "Eel", "Fox"] {
        project.write(&format!("more/{kind}.json"), &large(kind).to_string());
    }
    assert_eq!(
        found("check new more --json", 1),
        ["error client-refused (all CRDs)"]
    );
}

#[test]
fn the_findings_of_one_edit_share_a_block() {
    let four = object(json!({"a": text(), "b": text(), "c": text(), "d": text(), "e": text()}));
    let gone = json!({"properties": {"a": null, "b": null, "c": null, "d": null}});
    let retyped = [text(), sides("")].map(|status| {
        let mut crd = with_status(with_field("Retyped", text()), object(json!({"at": status})));
        let column = json!({"name": "At", "type": "string", "jsonPath": ".status.at"});
        crd["spec"]["versions"][0]["additionalPrinterColumns"] = json!([column]);
        crd
    });
    let [old, mut new] = retyped;
    new["spec"]["versions"][0]["additionalPrinterColumns"][0]["jsonPath"] = ".status.at.up".into();
    let project = pairs([edited("Shrunk", four, gone), [old, new]]);
    let shown = project.skewer("check new --from old", 1).stdout;
    let blocks: Vec<&str> = shown
        .split("\n\n")
        .filter(|it| it.starts_with("error"))
        .collect();
    assert_eq!(blocks.len(), 2, "{shown}");
    let count = |words: &str| blocks.iter().map(|it| it.matches(words).count()).max();
    assert_eq!(count("it is removed"), Some(4), "{shown}");
    assert_eq!(count("the column"), Some(0), "{shown}");
}
