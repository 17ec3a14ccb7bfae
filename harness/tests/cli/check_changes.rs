//! What `skewer check` makes of each kind of change.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use serde_json::{Value, json};

use crate::{
    crds::{
        crd, findings, forward_findings, object, pairs, releases, report, rules, schema, text,
        webhook, with, with_field, with_status,
    },
    project::{Finished, Project},
};

fn integer() -> Value {
    json!({"type": "integer"})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn two_texts() -> Value {
    object(json!({"a": text(), "b": text()}))
}

/// A field that gains, or with null loses, these keys.
fn edited(kind: &str, field: Value, keys: Value) -> [Value; 2] {
    [field.clone(), with(field, keys)].map(|it| with_field(kind, it))
}

fn ruled(kind: &str, field: Value, rule: &str) -> [Value; 2] {
    [field.clone(), rules(field, &[rule])].map(|it| with_field(kind, it))
}

/// A CRD with a count and a status, whose version has these keys in each release.
fn around(kind: &str, keys: [Value; 2]) -> [Value; 2] {
    keys.map(|keys| {
        let status = object(json!({"count": integer(), "selector": text()}));
        let mut crd = with_status(with_field(kind, integer()), status);
        let version = &mut crd["spec"]["versions"][0];
        *version = with(version.take(), keys);
        crd
    })
}

fn verdicts(finished: &Finished) -> Vec<String> {
    let report = report(finished);
    let changes = report["changes"].as_array().unwrap().iter();
    let verdict = |it: &Value| it["verdict"].as_str().unwrap().to_owned();
    changes.map(verdict).collect()
}

/// Every change is decided, and each finding's scenario shows it again.
#[track_caller]
fn each_breaks(project: &Project, expected: &[&str]) {
    let checked = project.skewer("check new --from old --json --emit found", 1);
    assert_eq!(forward_findings(&checked), expected);
    let verdicts = verdicts(&checked);
    assert!(
        verdicts.iter().all(|it| it != "not-checked"),
        "{verdicts:?}"
    );
    project
        .skewer("run found --snapshots found/snapshots", 0)
        .said(&[&format!("{} passed", findings(&checked).len())]);
}

#[test]
fn a_stricter_keyword_is_met_at_its_bound() {
    let map = json!({"type": "object", "additionalProperties": text()});
    let either = json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]});
    let project = pairs([
        edited("Item", list(text()), json!({"maxItems": 256})),
        edited("Length", text(), json!({"maxLength": 10240})),
        edited("Key", map, json!({"maxProperties": 8})),
        edited("Shape", text(), json!({"pattern": "^[a-z]+$"})),
        edited("Union", two_texts(), either),
        edited(
            "Limit",
            with(integer(), json!({"maximum": 100})),
            json!({"maximum": 50}),
        ),
        edited(
            "Width",
            with(integer(), json!({"format": "int64"})),
            json!({"format": "int32"}),
        ),
        edited(
            "Fraction",
            json!({"type": "number"}),
            json!({"type": "integer"}),
        ),
        edited(
            "Word",
            with(text(), json!({"enum": ["a", "b"]})),
            json!({"enum": ["a"]}),
        ),
        edited(
            "Blank",
            with(text(), json!({"nullable": true})),
            json!({"nullable": null}),
        ),
    ]);
    each_breaks(
        &project,
        &[
            "error apply-refused blanks v1 .spec.f",
            "error edit-refused unions v1 .spec.f",
            "error create-refused fractions v1 .spec.f",
            "error create-refused limits v1 .spec.f",
            "error create-refused words v1 .spec.f",
            "note create-refused items v1 .spec.f",
            "note create-refused keys v1 .spec.f",
            "note create-refused lengths v1 .spec.f",
            "note create-refused shapes v1 .spec.f",
            "note number-overflows widths v1 .spec.f",
        ],
    );
}

#[test]
fn a_new_rule_is_broken_with_its_own_fields_and_literals() {
    let range = object(json!({"min": integer(), "max": integer()}));
    let range = with(range, json!({"required": ["min", "max"]}));
    let project = pairs([
        ruled("Unguarded", two_texts(), "self.a != 'x'"),
        ruled("Range", range, "self.min <= self.max"),
        ruled("Frozen", text(), "self == oldSelf"),
        ruled("Kept", two_texts(), "!has(oldSelf.a) || has(self.a)"),
        ["self <= 100", "self <= 50"].map(|it| with_field("Bound", rules(integer(), &[it]))),
    ]);
    each_breaks(
        &project,
        &[
            "error apply-refused unguardeds v1 .spec.f",
            "error edit-refused frozens v1 .spec.f",
            "error edit-refused kepts v1 .spec.f",
            "error edit-refused ranges v1 .spec.f",
            "error create-refused bounds v1 .spec.f",
        ],
    );
}

#[test]
fn a_stored_object_is_edited_and_gets_a_new_status() {
    let phase = object(json!({"phase": text(), "note": text()}));
    let phases = |words: Value| object(json!({"phase": {"type": "string", "enum": words}}));
    let statuses =
        |kind, both: [Value; 2]| both.map(|it| with_status(with_field(kind, text()), it));
    let keyed = json!({"x-kubernetes-list-type": "set"});
    let project = pairs([
        edited("Needed", two_texts(), json!({"required": ["a"]})),
        statuses(
            "Report",
            [phase.clone(), with(phase, json!({"required": ["note"]}))],
        ),
        statuses("Phase", [json!(["Up", "Down"]), json!(["Up"])].map(phases)),
        edited("Set", list(text()), keyed),
        edited(
            "Whole",
            two_texts(),
            json!({"x-kubernetes-map-type": "atomic"}),
        ),
        edited(
            "Usual",
            with(text(), json!({"default": "a"})),
            json!({"default": "b"}),
        ),
    ]);
    each_breaks(
        &project,
        &[
            "error apply-refused sets v1 .spec.f",
            "error write-refused phases v1 .status.phase",
            "error write-refused reports v1 .status.note",
            "error edit-refused neededs v1 .spec.f.a",
            "error edit-refused wholes v1 .spec.f",
            "error field-stays sets v1 .spec.f[*]",
            "note create-changes usuals v1 .spec.f",
        ],
    );
}

#[test]
fn what_is_around_the_schema_is_used_under_both_releases() {
    let scale = |selector: &str| {
        json!({"subresources": {"scale": {
            "specReplicasPath": ".spec.f",
            "statusReplicasPath": ".status.count",
            "labelSelectorPath": selector,
        }}})
    };
    let column = |path| json!({"additionalPrinterColumns": [{"name": "F", "type": "integer", "jsonPath": path}]});
    let selectable = json!({"selectableFields": [{"jsonPath": ".spec.other"}]});
    let hooked = with(
        with_field("Hook", text()),
        json!({"spec": {"conversion": webhook()}}),
    );
    let named = with(
        with_field("Name", text()),
        json!({"spec": {"names": {"shortNames": ["nm"]}}}),
    );
    let project = pairs([
        around("Scale", [scale(".status.selector"), json!({})]),
        around("Selector", [".status.selector", ".status.gone"].map(scale)),
        around("Column", [".spec.f", ".spec.gone"].map(column)),
        around("Select", [selectable, json!({})]),
        [hooked, with_field("Hook", text())],
        [named, with_field("Name", text())],
    ]);
    project.write("old/gone.json", &with_field("Gone", text()).to_string());
    each_breaks(
        &project,
        &[
            "error install-refused hooks .spec.conversion.strategy .spec.conversion.webhookClientConfig",
            "error crd-removed gones",
            "error scale-broken scales v1",
            "error scale-broken selectors v1",
            "error select-refused selects v1",
            "note view-changes columns v1",
            "note view-changes names v1",
        ],
    );
}

#[test]
fn a_change_that_takes_nothing_away_is_harmless_for_a_reason() {
    let inner = with(two_texts(), json!({"required": ["a"]}));
    let project = pairs([
        edited("Prose", text(), json!({"description": "A text."})),
        edited(
            "Limit",
            with(integer(), json!({"maximum": 5})),
            json!({"maximum": 9}),
        ),
        edited(
            "Freed",
            rules(integer(), &["self > 1"]),
            json!({"x-kubernetes-validations": null}),
        ),
        edited("Grown", two_texts(), json!({"properties": {"c": inner}})),
        edited(
            "Shape",
            with(text(), json!({"pattern": "^[a-z]+$"})),
            json!({"pattern": "^[a-z0-9]+$"}),
        ),
    ]);
    let checked = project.skewer("check new --from old --json", 0);
    assert_eq!(forward_findings(&checked), [""; 0]);
    assert_eq!(verdicts(&checked), ["harmless"; 5]);
    for change in report(&checked)["changes"].as_array().unwrap() {
        assert!(change["reason"].is_string(), "{change}");
    }
}

#[test]
fn a_rule_that_nothing_was_found_to_break_is_not_checked() {
    let project = pairs([ruled("True", integer(), "self == self")]);
    let checked = project.skewer("check new --from old --json", 0);
    assert_eq!(verdicts(&checked), ["not-checked"]);
    assert_eq!(report(&checked)["summary"]["notChecked"], 1);
}

#[test]
fn objects_are_made_for_rules_that_ask_much() {
    let mut both = with_field("Both", rules(two_texts(), &["has(self.a) && has(self.b)"]));
    schema(&mut both)["properties"]["spec"]["required"] = json!(["f"]);
    let whole_seconds = [
        "duration(self).getSeconds() >= 1",
        "duration(self).getMilliseconds() % 1000 == 0",
    ];
    let timer = |minimum: u8| {
        let port = with(integer(), json!({"minimum": minimum}));
        let fields = json!({"wait": rules(text(), &whole_seconds), "port": port});
        crd("Timer", &[("v1", fields)])
    };
    let checked = pairs([[both.clone(), both], [timer(0), timer(1)]])
        .skewer("check new --from old --json", 0);
    assert_eq!(
        forward_findings(&checked),
        ["note create-refused timers v1 .spec.port"]
    );
    let report = report(&checked);
    for crd in ["boths.example.com", "timers.example.com"] {
        assert_eq!(report["objects"][crd]["v1"], json!(["filled", "minimal"]));
    }
}

#[test]
fn a_move_that_only_skewers_own_manifest_spoils_is_no_error() {
    let either = json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]});
    let once_set = [
        "!has(oldSelf.a) || has(self.a)",
        "!has(oldSelf.b) || has(self.b)",
    ];
    let strict = json!({"source": rules(with(two_texts(), either), &once_set)});
    let loose = json!({"source": two_texts()});
    let mut same = crd("Same", &[("v1", strict), ("v1beta1", loose)]);
    same["spec"]["versions"][1]["served"] = false.into();
    let checked = pairs([[same.clone(), same]]).skewer("check new --from old --json", 0);
    assert_eq!(findings(&checked), [""; 0]);
}

#[test]
fn a_cause_is_reported_once_and_at_its_own_field() {
    let usual = with(text(), json!({"default": "usual"}));
    let ports = json!({"type": "object", "additionalProperties": text(), "maxProperties": 4});
    let status = object(json!({"phase": text()}));
    let project = pairs([
        edited(
            "Mode",
            object(json!({"a": text(), "mode": usual})),
            json!({"properties": {"mode": null}}),
        ),
        ruled("Port", ports, "self.all(k, int(k) > 0)").map(|it| with_status(it, status.clone())),
    ]);
    let checked = project.skewer("check new --from old --json", 1);
    let expected = [
        "error apply-refused modes v1 .spec.f.mode",
        "error apply-refused ports v1 .spec.f",
        "error data-lost modes v1 .spec.f.mode",
    ];
    assert_eq!(findings(&checked), expected);
}

#[test]
fn a_crd_that_an_older_kubernetes_refuses_is_noted_and_replays_there() {
    let address = rules(with(text(), json!({"maxLength": 40})), &["isCIDR(self)"]);
    let project = releases(&[], &[with_field("Net", address)]);
    let checked = project.skewer("check new --json --emit found", 0);
    let finding = &report(&checked)["findings"][0];
    assert_eq!(finding["rule"], "too-new", "{}", checked.stdout);
    assert_eq!(finding["kubernetes"], json!(["1.29"]));
    let replay = "run found/nets.example.com-too-new --snapshots found/snapshots --k8s 1.29";
    checked.said(&[replay]);
    project.skewer(replay, 0).said(&["1 passed"]);
}
