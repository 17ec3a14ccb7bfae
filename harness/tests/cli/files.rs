//! Which files are read, which are passed over with a word, and which are exported.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::os::unix::fs::symlink;

use rstest::rstest;

use crate::project::Project;

const SCENARIO: &str = "apiVersion: skewer/v1\nkind: Scenario\nsteps: [request: {path: /}]\n";
const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: a}}";

fn link(project: &Project, name: &str, target: &str) {
    symlink(target, project.path(name)).unwrap();
}

/// Its scenario applies the folder `m`.
fn with_manifests() -> Project {
    let project = Project::with("steps: [apply: {file: m}]");
    project.write("scenarios/m/a.yaml", SECRET);
    project
}

#[rstest]
fn a_scenario_with_nearly_the_right_name_is_refused(
    #[values(
        "b/Scenario.yaml",
        "b/scenario.YAML",
        "b.Scenario.yml",
        "b.scenario.json",
        "b.scenario"
    )]
    name: &str,
) {
    let project = with_manifests();
    project.write(&format!("scenarios/{name}"), SCENARIO);
    project
        .skewer("validate", 2)
        .said(&[name, "would not be run"]);
}

#[test]
fn what_may_have_been_meant_to_be_read_gets_a_note() {
    let project = with_manifests();
    project.write("scenarios/upgrade.yaml", SCENARIO);
    project.write("scenarios/m/B.YAML", SECRET);
    project.write("scenarios/m/more/c.yml", SECRET);
    project.write("empty/README.md", "");
    link(&project, "scenarios/shared", "../gone");
    link(&project, "scenarios/two.scenario.yaml", "one.scenario.yaml");
    project.skewer("validate scenarios empty", 0).said(&[
        "scenarios/shared is not searched",
        "two.scenario.yaml is not run: it is the same file as scenarios/one.scenario.yaml",
        "there is no scenario in empty",
        "scenarios/upgrade.yaml is not run",
        "scenarios/m/B.YAML is not read",
        "scenarios/m/more is not read",
        "1 scenario is valid",
    ]);
    // The notes come before `run` looks at its flags.
    project
        .skewer("run --arm none", 2)
        .said(&["upgrade.yaml is not run"]);
}

#[test]
fn a_project_that_is_right_gets_no_note() {
    let project = Project::with(
        "steps:
- apply: {file: m}
- apply: {file: m/next}
- helm: {args: [install, a, m/chart]}
- exec: {command: [cat, fixture.yaml]}",
    );
    for name in [
        "m/a.yaml",
        "m/next/a.yaml",
        "m/chart/templates/a.yaml",
        "m/.old/a.yaml",
        "Scenario.yaml",
    ] {
        project.write(&format!("scenarios/{name}"), SECRET);
    }
    for name in [
        "fixture.yaml",
        ".draft.scenario.yaml",
        "a.scenario.yaml.off",
        "b/scenario.yaml",
    ] {
        project.write(&format!("scenarios/{name}"), SCENARIO);
    }
    project.write("scenarios/m/docs/README.md", "apiVersion");
    link(&project, "scenarios/m/.#a.yaml", "someone@editor");
    link(&project, "scenarios/b/operator", "../../target/operator");
    link(&project, "scenarios/latest", "b");
    let validated = project.skewer("validate scenarios scenarios/b", 0);
    assert_eq!(validated.stderr, "2 scenarios are valid\n");
}

#[test]
fn a_manifest_that_cannot_be_read_is_an_error() {
    let project = with_manifests();
    link(&project, "scenarios/m/b.yaml", "gone.yaml");
    project
        .skewer("validate", 2)
        .said(&["cannot read scenarios/m/b.yaml", "one.scenario.yaml:3"]);
}

#[test]
fn an_object_whose_kind_ends_in_list_is_sent() {
    let project = with_manifests();
    let lists = "{apiVersion: a.b/v1, kind: AllowList, metadata: {name: nobody}, items: []}
---
{apiVersion: v1, kind: ConfigMapList, items: [metadata: {name: listed}]}";
    project.write("scenarios/m/b.yaml", lists);
    project.skewer("export scenarios/one.scenario.yaml --out bug", 0);
    let sent = project.read("bug/steps/1-secret.yaml");
    assert!(
        sent.contains("kind: AllowList") && sent.contains("kind: ConfigMap\n"),
        "{sent}"
    );
}

#[test]
fn check_says_what_it_passes_over() {
    let project = Project::new();
    let head = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition";
    let spec = "{group: a.b, names: {kind: A}, versions: [{name: v1, served: true}]}";
    project.write(
        "crds/a.YAML",
        &format!("{{{head}, metadata: {{name: a}}, spec: {spec}}}"),
    );
    project.write(
        "crds/b.yaml",
        &format!("{{{head}, metadata: {{name: b}}, Spec: {spec}}}"),
    );
    project.write("crds/chart.tgz", "");
    project.write("empty/README.md", "");
    link(&project, "crds/more", "../gone");
    project.write(
        "samples.yaml",
        &format!("{{apiVersion: a.b/v1, kind: B}}\n---\n{SECRET}"),
    );
    let checked = project
        .skewer(
            "check crds empty --samples samples.yaml --values ci.yaml",
            2,
        )
        .said(&[
            "crds/chart.tgz is not read",
            "crds/more is not searched",
            "nothing more to read in empty",
            "crds/b.yaml:1: this CRD is not checked",
            "samples.yaml:1: this sample is not tried: no CRD serves `B` at v1",
            "--values is not read",
            "there is no object of these CRDs",
        ]);
    assert_eq!(
        checked.stderr.matches("NOTE").count(),
        6,
        "{}",
        checked.stderr
    );
}

#[test]
fn an_export_follows_no_link_out_of_the_scenario() {
    let project = Project::with(
        "steps:
- helm: {args: [install, a, chart, --values=values.yaml, --set-file=a=vault/key]}
- apply: {file: m}
- apply: {file: inside.yaml}",
    );
    project.write("outside/key", "private");
    project.write(
        "outside/a.yaml",
        &SECRET.replace("name: a", "name: private"),
    );
    project.write("scenarios/chart/.env", "private");
    project.write("scenarios/chart/Chart.yaml", "public");
    project.write("scenarios/m/a.yaml", SECRET);
    for (name, target) in [
        ("chart/file", "../../outside/key"),
        ("chart/folder", "../../outside"),
        ("chart/gone", "nowhere"),
        ("chart/loop", "."),
        ("chart/same", "Chart.yaml"),
        ("values.yaml", "../outside/key"),
        ("vault", "../outside"),
        ("m/b.yaml", "../../outside/a.yaml"),
        ("inside.yaml", "m/a.yaml"),
    ] {
        link(&project, &format!("scenarios/{name}"), target);
    }
    project
        .skewer("export scenarios/one.scenario.yaml --out bug", 0)
        .said(&[
            "left out `apply` on line 5: a link leads `m/b.yaml` out",
            "`chart/.env`: it is hidden",
            "`chart/file`: a link leads out",
            "`chart/folder`: a link leads out",
            "`chart/gone`: it is a link that leads nowhere",
            "`chart/loop`: it is a link to a folder around it",
            "`values.yaml`: a link leads out",
            "`vault/key`: a link leads out",
        ]);
    assert_eq!(
        project.listing("bug"),
        ["chart", "report.md", "repro.sh", "steps"]
    );
    assert_eq!(project.listing("bug/chart"), ["Chart.yaml", "same"]);
    assert_eq!(project.read("bug/chart/same"), "public");
    assert_eq!(project.listing("bug/steps"), ["1-secret.yaml"]);
    assert!(!project.read("bug/steps/1-secret.yaml").contains("private"));
    assert!(project.read("bug/report.md").contains("chart/folder"));
}
