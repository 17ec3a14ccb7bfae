//! `skewer check`. Most tests put several CRDs in one release, since each run boots its own
//! servers.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{fs, net::TcpListener, process::Stdio};

use serde_json::json;

use crate::{
    converter,
    crds::{crd, findings, releases, report, text},
    project::{Finished, Project, REPOSITORY},
};

/// Adds the two releases of one of the catalogue's CRDs.
fn add_case(project: &Project, case: &str, old: &str, new: &str) {
    for (release, file) in [("old", old), ("new", new)] {
        let manifest =
            fs::read_to_string(format!("{REPOSITORY}/scenarios/{case}/{file}.yaml")).unwrap();
        project.write(&format!("{release}/{case}.yaml"), &manifest);
    }
}

#[test]
fn the_catalogues_faults_are_found_from_their_crds_and_replay() {
    let project = Project::new();
    add_case(&project, "atomic-to-map-list", "crd-atomic", "crd-map");
    add_case(&project, "stored-versions-block", "crd-v1alpha1", "crd-v1");
    add_case(&project, "managedfields-removed-version", "crd-2", "crd-3");
    add_case(&project, "status-ratcheting", "crd-loose", "crd-strict");
    add_case(&project, "crd-too-large", "crd-small", "crd-large");
    let checked = project.skewer(
        "check new --from old --k8s 1.29 --json --emit found --junit junit.xml",
        1,
    );
    insta::assert_snapshot!(findings(&checked).join("\n"));
    assert!(
        project
            .read("junit.xml")
            .contains("<failure message=\"request to convert CR to an invalid group/version")
    );
    let junit = project.read("junit.xml");
    let cases = junit.matches("<testcase ").count();
    let one_dot = regex::Regex::new(r#"classname="skewer-check\.[^."]+""#).unwrap();
    assert_eq!(one_dot.find_iter(&junit).count(), cases, "{junit}");

    let count = findings(&checked).len();
    project
        .skewer(
            "run found --snapshots found/snapshots --k8s 1.29 --deny-orphans",
            0,
        )
        .said(&[&format!("{count} passed")]);
    insta::assert_snapshot!(
        "shrunk",
        project.read("found/cabinets.example.com-field-stays/scenario.yaml")
    );
}

#[test]
fn faults_between_versions_are_found_and_old_ones_are_marked() {
    let defaulted = json!({
        "a": text(),
        "b": {"type": "string", "default": "x"},
        "c": {"type": "integer", "default": 2},
    });
    let gate = crd("Gate", &[("v2", defaulted), ("v1", json!({"a": text()}))]);
    let mut moved = crd("Moved", &[("v1", json!({}))]);
    let old = [
        gate.clone(),
        crd("Thin", &[("v1", json!({"a": text(), "b": text()}))]),
        moved.clone(),
        crd("Gone", &[("v1", json!({}))]),
    ];
    moved["spec"]["scope"] = "Cluster".into();
    let invalid = crd("Invalid", &[("v1", json!({"a": {}}))]);
    let mut twin = crd("Twin", &[("v1", json!({}))]);
    twin["spec"]["versions"][0]["name"] = "v3".into();
    twin["spec"]["names"]["shortNames"] = json!(["gates"]);
    let project = releases(
        &old,
        &[
            gate,
            crd("Thin", &[("v1", json!({"a": text()}))]),
            moved,
            invalid,
            twin,
        ],
    );
    insta::assert_snapshot!(
        project
            .skewer("check new --from old --emit found", 1)
            .stdout
    );
    project.skewer(
        "run found/gates.example.com-move-refused --snapshots found/snapshots --repeat 10",
        0,
    );
}

#[test]
fn an_additive_upgrade_passes_and_a_team_can_accept_findings() {
    let rule =
        json!([{"rule": "has(self.x) != has(self.y)"}, {"rule": "self.url.startsWith('oci://')"}]);
    let fields = json!({"x": text(), "y": text(), "url": text()});
    let choice = json!({
        "type": "object",
        "required": ["url"],
        "properties": fields,
        "x-kubernetes-validations": rule,
    });
    let grown = json!({
        "choice": choice,
        "more": text(),
        "mode": {"type": "string", "default": "${skewer.x}"},
    });
    let project = releases(
        &[crd("Plant", &[("v1", json!({"choice": choice}))])],
        &[crd("Plant", &[("v1", grown)])],
    );
    add_case(&project, "stored-versions-block", "crd-both", "crd-v1");
    project.write(
        "mine.yaml",
        "{apiVersion: example.com/v1, kind: Plant, metadata: {name: fern}, \
         spec: {choice: {url: 'oci://a', x: b}}}",
    );
    project.write(
        "ignore.yaml",
        "apiVersion: skewer/v1
kind: Ignore
findings: [{crd: ladders.example.com, rule: stale-version, reason: we rewrite them},
 {crd: a, rule: unreadable, reason: old}]",
    );

    let checked = project.skewer(
        "check new --from old --json --assume-migrated --ignore ignore.yaml --samples mine.yaml \
         --emit found",
        0,
    );
    let expected = [
        "note stored-version ladders v1alpha1 .status.storedVersions[*]",
        "note version-unserved ladders v1alpha1",
        "note default-appears plants v1 .spec.mode",
        "note data-lost plants v1 .spec.mode .spec.more rollback",
        "error stale-version ladders v1alpha1 → v1 we rewrite them",
    ];
    assert_eq!(findings(&checked), expected);
    assert_eq!(
        report(&checked)["objects"]["plants.example.com"]["v1"],
        json!(["filled", "minimal", "sample fern in mine.yaml"])
    );
    assert_eq!(report(&checked)["notChecked"], json!([]));
    checked.said(&["ignore.yaml:4: this entry matches no finding"]);
}

/// A project whose CRD names a webhook at the listener.
fn with_webhook(own: &TcpListener) -> Project {
    let mut crd = crd(
        "Timer",
        &[
            ("v2", json!({"new": text()})),
            ("v1", json!({"old": text()})),
        ],
    );
    let config = json!({"url": format!("https://{}/crds/convert", own.local_addr().unwrap())});
    crd["spec"]["conversion"] = json!({
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config},
    });
    releases(&[crd.clone()], &[crd])
}

fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

#[test]
fn without_a_converter_the_crds_own_is_never_dialled_and_versions_are_not_crossed() {
    let own = listener();
    let checked = with_webhook(&own).skewer("check new --from old --json", 0);
    assert_eq!(findings(&checked), [""; 0]);
    assert_eq!(
        report(&checked)["objects"]["timers.example.com"],
        json!({"v1": [], "v2": ["filled", "minimal"]})
    );
    assert!(
        checked.stdout.contains("v1 and all that crosses versions"),
        "{}",
        checked.stdout
    );
    own.set_nonblocking(true).unwrap();
    assert_eq!(
        own.accept().unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock
    );
}

#[test]
fn a_converter_at_a_url_that_loses_a_field_is_found_out() {
    let project = with_webhook(&listener());
    let lossy = listener();
    let url = format!("http://{}", lossy.local_addr().unwrap());
    converter::serve(lossy, None, true);
    let checked = project.skewer(
        &format!("check new --json --emit found --conversion-url {url}"),
        1,
    );
    assert!(
        findings(&checked).contains(&"error data-lost timers v2 → v1 .spec.new".to_owned()),
        "{}",
        checked.stdout
    );
    assert!(
        report(&checked)["findings"]
            .as_array()
            .unwrap()
            .iter()
            .all(|finding| finding["scenario"].is_string())
    );
}

#[test]
fn a_sound_converter_from_a_command_passes_at_every_version() {
    let project = with_webhook(&listener());
    let script =
        r#"echo "$SKEWER_PORT $SKEWER_CERT_DIR" >asking && mv asking asked && exec sleep 600"#;
    let mut command = project.command("check new --from old --json --conversion-command");
    let checked = std::thread::scope(|scope| {
        let check = scope.spawn(|| Finished::of(command.arg(script)));
        crate::lifetime::eventually("the command starts", || project.path("asked").exists());
        let asked = project.read("asked");
        let (port, folder) = asked.trim_end().split_once(' ').unwrap();
        converter::serve(
            TcpListener::bind(format!("127.0.0.1:{port}")).unwrap(),
            Some(folder.as_ref()),
            false,
        );
        check.join().unwrap().exited(0)
    });
    assert_eq!(findings(&checked), [""; 0]);
    assert_eq!(
        report(&checked)["objects"]["timers.example.com"]["v1"],
        json!(["filled", "minimal"])
    );
}

#[test]
fn a_chart_is_rendered_and_standard_input_is_read() {
    let project = releases(
        &[crd("Thin", &[("v1", json!({"a": text(), "b": text()}))])],
        &[],
    );
    let template = format!(
        "{{{{ if .Values.crds }}}}\n{:#}\n{{{{ end }}}}",
        crd("Thin", &[("v1", json!({"a": text()}))])
    );
    project.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: a, version: 1.0.0}",
    );
    project.write("chart/templates/crd.yaml", &template);
    project.write("on.yaml", "crds: true");
    project
        .skewer("check chart", 2)
        .said(&["there is no CRD in chart", "--values"]);

    let old = Stdio::from(fs::File::open(project.path("old/all.json")).unwrap());
    let checked = Finished::of(
        project
            .command("check chart --values on.yaml --from - --json")
            .stdin(old),
    )
    .exited(1);
    assert_eq!(
        findings(&checked),
        [
            "error apply-refused thins v1 .spec.b",
            "error data-lost thins v1 .spec.b"
        ]
    );
}

#[test]
fn bad_input_exits_2_at_its_line() {
    let project = releases(&[], &[crd("Thin", &[("v1", json!({}))])]);
    project.write(
        "ancient.yaml",
        "kind: CustomResourceDefinition
apiVersion: apiextensions.k8s.io/v1beta1
spec: {group: a}",
    );
    project.write(
        "ignore.yaml",
        "apiVersion: skewer/v1\nkind: Ignore\nfindings:\n- {crd: a, rule: data-loss, reason: b}",
    );
    project
        .skewer("check ancient.yaml", 2)
        .said(&["apiextensions.k8s.io/v1", "ancient.yaml:2"]);
    project
        .skewer("check new --ignore ignore.yaml", 2)
        .said(&["ignore.yaml:4", "did you mean `data-lost`?"]);
    project
        .skewer("check new --from old", 2)
        .said(&["there is no CRD in old"]);
    project
        .skewer("check new --samples new", 2)
        .said(&["there is no object of these CRDs in new"]);
    project
        .skewer("check new --conversion-url hook", 2)
        .said(&["not an http or https URL"]);
}
