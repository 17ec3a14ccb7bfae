//! `mask`, `record` and `include` hide what they are asked to, and no more.

use rstest::rstest;

use crate::replay::{LAMP_CRD, assert_has, fails, passes, passes_with};

const RANDOM_PASSWORD: &str = "exec: {tools: [kubectl], command: [sh, -c,
  'kubectl create secret generic db --from-literal=password=pw$$-$(date +%N) --dry-run=client -o yaml | kubectl apply -f -']}";

fn note(labels: &str, value: &str) -> String {
    format!(
        "apply: {{manifest: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: note, labels: {{{labels}}}}}, data: {{a: {value}}}}}}}"
    )
}

#[test]
fn a_masked_value_is_the_same_on_every_run_and_still_shows_a_change() {
    let scenario = format!(
        "mask: [{{kind: Secret, path: .data.password}}]
steps:
- &new {{{RANDOM_PASSWORD}}}
- &get {{get: {{apiVersion: v1, kind: Secret, name: db}}}}
- {{<<: *new, record: none}}
- *get
- *new"
    );
    let transcript = passes(&scenario);
    assert_eq!(transcript, passes(&scenario));
    assert_has(
        &transcript,
        &[
            ".data.password: <masked>\n",
            ".data.password: <masked-2>\n",
            "<masked-2> → <masked-3>",
        ],
    );
}

#[test]
fn an_arm_that_differs_shows_the_lines_and_the_mask() {
    let steps = format!(
        "steps:\n- {RANDOM_PASSWORD}\n- branch: {{arms: {{a: &arm [request: {{path: /livez}}], b: *arm}}}}"
    );
    let unmet = format!("{:?}", crate::replay::replay(&steps, &[]).unmet());
    assert_has(
        &unmet,
        &[
            "+      .data.password: <secret ",
            "- {kind: Secret, path: .data.password}",
        ],
    );
    passes(&format!(
        "mask: [{{kind: Secret, path: .data.password}}]\n{steps}"
    ));
}

#[test]
fn expectations_see_through_masks_and_unrecorded_steps() {
    fails(
        &format!(
            "mask: [path: .data.a]\nrecord: none\nsteps: [{{{}, expect: {{object: {{data: {{a: two}}}}}}}}]",
            note("", "one")
        ),
        &[".data.a"],
    );
}

#[rstest]
#[case::full("full")]
#[case::changes("changes")]
#[case::summary("summary")]
fn a_changed_value_changes_the_transcript(
    #[case] level: &str,
    #[values("apply: {file: it.yaml}", "kubectl: {args: [create, -f, it.yaml]}")] step: &str,
) {
    let transcript = |maximum: &str| {
        let crd = LAMP_CRD.replace("60", maximum);
        passes_with(
            &format!("record: {level}\nsteps: [{step}]"),
            &[("it.yaml", &crd)],
        )
    };
    assert_ne!(transcript("61"), transcript("62"));
}

#[test]
fn changes_leaves_out_only_the_labels_of_a_release() {
    let labels = |version: u8| {
        format!(
            "helm.sh/chart: shop-{version}, app.kubernetes.io/version: v{version}, tier: t{version}"
        )
    };
    let transcript = passes(&format!(
        "record: changes\nsteps: [{}, {}]",
        note(&labels(1), "x"),
        note(&labels(2), "x")
    ));
    assert_has(
        &transcript,
        &["  changed:\n    .metadata.labels.tier: t1 → t2\n"],
    );
    assert!(
        !transcript.contains("shop-") && !transcript.contains("v2"),
        "{transcript}"
    );
}

#[test]
fn changes_sums_up_a_schema_and_full_shows_it() {
    let files = [(
        "new.yaml",
        &*LAMP_CRD.replace("maximum: 60", "maximum: 90, minimum: 1"),
    )];
    let steps = "steps: [apply: {file: lamp-crd.yaml}, apply: {file: new.yaml}]";
    assert_has(
        &passes_with(&format!("record: changes\n{steps}"), &files),
        &["v1: 1 added, 1 changed"],
    );
    let full = passes_with(&format!("record: full\n{steps}"), &files);
    assert_has(&full, &["watts.maximum: 60\n", "watts.maximum: 60 → 90"]);
    assert!(!full.contains("digest"), "{full}");
}

#[test]
fn full_cuts_no_text() {
    let long = "x".repeat(5000);
    let transcript = passes(&format!(
        "record: full\nsteps: [{}, list: {{apiVersion: v1, kind: ConfigMap}}]",
        note("", &long)
    ));
    assert_eq!(transcript.matches(&long).count(), 2, "{transcript}");
}

#[test]
fn a_step_may_record_more_than_its_block() {
    let transcript = passes(
        "steps:
- record: none
  repeat: {times: 1, steps: [request: {path: /livez}, {request: {path: /readyz}, record: full}]}
- {record: none, repeat: {times: 1, steps: [request: {path: /healthz}]}}",
    );
    assert_eq!(
        ["/livez", "/readyz", "repeat"].map(|it| transcript.matches(it).count()),
        [0, 1, 1],
        "{transcript}"
    );
}

#[test]
fn an_unrecorded_race_still_tells_its_outcomes_apart() {
    passes(&format!(
        "record: none
steps:
- race:
    actors: {{a: [{}], b: [{}]}}
    then: [get: {{apiVersion: v1, kind: ConfigMap, name: note}}]
  expect: {{outcomes: 2}}",
        note("", "one"),
        note("", "two")
    ));
}

#[test]
fn an_included_program_starts_beside_its_file_and_fails_at_its_line() {
    let files = [
        (
            "shared/steps.yaml",
            "- exec: {command: [cat, word]}\n  expect: {output: other}",
        ),
        ("shared/word", "beside"),
    ];
    let replay = crate::replay::replay("steps: [include: shared/steps.yaml]", &files);
    assert_has(replay.transcript(), &["stdout: beside"]);
    let (path, line) = replay.unmet()[0].position().unwrap();
    assert!(
        path.ends_with("shared/steps.yaml") && line == 2,
        "{:?}",
        replay.unmet()
    );
}
