//! What makes a finding of `skewer check` an error or a note, beyond its rule.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use serde_json::{Value, json};

use crate::crds::{
    crd, forward_findings, object, pairs, report, rules, schema, text, with, with_field,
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
fn a_version_that_loses_fields_already_may_lose_a_new_one() {
    let grown = |kind, had: Value| {
        [had.clone(), with(had, json!({"fresh": text()}))]
            .map(|fields| crd(kind, &[("v2", fields), ("v1", json!({"both": text()}))]))
    };
    let project = pairs([
        grown("First", json!({"both": text()})),
        grown("Second", json!({"both": text(), "lost": text()})),
    ]);
    let checked = project.skewer("check new --from old --only-new --json", 1);
    let mut found = forward_findings(&checked);
    found.retain(|it| it.contains("data-lost") && it.ends_with(".spec.fresh"));
    assert_eq!(
        found,
        [
            "error data-lost firsts v2 → v1 .spec.fresh",
            "note data-lost seconds v2 → v1 .spec.fresh",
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
