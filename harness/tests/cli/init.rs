//! `skewer init` in projects that have charts and CRDs.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use serde_json::{Value, json};

use crate::{
    crds::{crd, text, webhook},
    project::{Finished, Project},
};

const WORKFLOW: &str = ".github/workflows/skewer.yml";
const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {mode: fast}}";

fn write_chart(project: &Project, folder: &str, more: &str) {
    let about = format!("apiVersion: v2\nname: web\nversion: 1.0.0\n{more}");
    project.write(&format!("{folder}/Chart.yaml"), &about);
    project.write(&format!("{folder}/templates/settings.yaml"), SETTINGS);
}

/// It is stored at v2, and has a conversion webhook that nobody serves.
fn timers() -> Value {
    let fields = json!({"every": text()});
    let mut timers = crd("Timer", &[("v2", fields.clone()), ("v1", fields)]);
    timers["spec"]["conversion"] = webhook();
    timers
}

fn timer(version: &str, spec: &str) -> String {
    format!(
        "apiVersion: example.com/{version}\nkind: Timer\nmetadata: {{name: a, namespace: team}}\nspec: {spec}"
    )
}

fn jobs(project: &Project, file: &str) -> Value {
    serde_yaml::from_str::<Value>(&project.read(file)).unwrap()["jobs"].take()
}

#[test]
fn the_scenarios_pass_only_once_recorded_and_then_notice_a_change() {
    let project = Project::new();
    let chart = "-it's ${skewer.x}, [é] #1";
    write_chart(&project, chart, "");
    project.write("config/crd/bases/timers.yaml", &format!("{:#}", timers()));
    project.write(
        "config/crd/kustomization.yaml",
        "resources: [bases/timers.yaml]",
    );
    project.write("config/samples/a: {b}.yaml", &timer("v2", "{every: day}"));
    project.write("config/samples/stub.yaml", &timer("v2", "# TODO"));
    project.write("config/samples/old.yaml", &timer("v1", "{every: day}"));
    project.skewer("init", 0).said(&[
        "wrote scenarios/config-crd.scenario.yaml",
        "wrote scenarios/it-s-skewer-x-é-1.scenario.yaml",
        "config/samples/old.yaml is not applied",
        "config/samples/stub.yaml is not applied",
        "skewer run --update --repeat 2",
        "skewer check config/crd",
    ]);
    let scenario = project.read("scenarios/config-crd.scenario.yaml");
    assert!(scenario.starts_with("# yaml-language-server: $schema=../skewer.schema.json\n"));
    assert_eq!(
        project.read("skewer.schema.json"),
        project.skewer("schema", 0).stdout
    );

    project
        .skewer("run --jobs 1", 1)
        .said(&["there is no snapshot yet", "0 passed, 2 failed"]);
    project.skewer("accept", 0);
    let settings = format!("{chart}/templates/settings.yaml");
    project.write(&settings, &SETTINGS.replace("fast", "safe"));
    project
        .skewer("run --jobs 1", 1)
        .said(&["differs from snapshots/it-s", "1 passed, 1 failed"]);

    project.write("config/samples/a: {b}.yaml", &timer("v2", "{evry: day}"));
    project
        .skewer("run scenarios/config-crd.scenario.yaml --update", 1)
        .said(&[".spec.evry: field not declared in schema"]);
}

#[test]
fn only_the_projects_own_charts_get_scenarios() {
    let project = Project::new();
    for folder in ["charts/a b", "charts/a-b", "test"] {
        write_chart(&project, folder, "");
    }
    for folder in [
        "test/charts/db",
        "vendor/a",
        ".cache/a",
        "a/testdata/b",
        "a\nb",
    ] {
        write_chart(&project, folder, "");
    }
    write_chart(&project, "common", "type: library");
    project.write("broken/Chart.yaml", "name: [");
    project.write("config/crd/kustomization.yaml", "resources: []");
    project.skewer("init", 0).said(&[
        "no `check` job",
        r#""./a\nb" is left out"#,
        "common gets no scenario",
        "config/crd has no CRD",
    ]);
    let expected = ["broken", "charts-a-b-2", "charts-a-b", "test"];
    assert_eq!(
        project.listing("scenarios"),
        expected.map(|name| format!("{name}.scenario.yaml"))
    );
    assert_eq!(jobs(&project, WORKFLOW)["check"], Value::Null);
    project.skewer("validate", 0);
}

#[test]
fn the_workflow_checks_each_set_of_crds_and_keeps_names_as_text() {
    let project = Project::new();
    let timers = format!("{:#}", timers());
    let needs = "dependencies: [{name: db, version: 1.0.0}]";
    project.write(".git/HEAD", "");
    project.write("${{ a }}/config/crd/timers.json", &timers);
    for (chart, more, folder) in [
        ("it's", "", "templates"),
        ("plain", needs, "crds"),
        ("split", needs, "charts/crds/crds"),
        ("templated", needs, "templates"),
    ] {
        let chart = ["${{ a }}", chart].join("/");
        write_chart(&project, &chart, more);
        project.write(&format!("{chart}/{folder}/timers.yaml"), &timers);
    }
    Finished::of(
        project
            .command("init")
            .current_dir(project.path("${{ a }}")),
    )
    .exited(0)
    .said(&[
        "replace <owner>",
        "to the top of the repository",
        "the CRDs in templated/templates get no `check` job",
        "helm dependency update plain",
    ]);

    let jobs = jobs(&project, &["${{ a }}", WORKFLOW].join("/"));
    assert_eq!(
        jobs["check"]["strategy"]["matrix"]["crds"],
        json!([
            "config/crd",
            r"'it'\''s'",
            "plain/crds",
            "split/charts/crds/crds"
        ])
    );
    assert_eq!(
        jobs["check"]["steps"][1]["with"]["working-directory"],
        "${{ '$' }}{{ a }}"
    );
    assert_eq!(
        jobs["replay"]["steps"][1]["working-directory"],
        "./${{ '$' }}{{ a }}/plain"
    );
}

#[test]
fn nothing_is_overwritten() {
    let project = Project::new();
    write_chart(&project, ".", "");
    let files = [
        "skewer.yaml",
        "skewer.schema.json",
        "scenarios/chart.scenario.yaml",
        WORKFLOW,
    ];
    for file in files {
        project.write(file, "mine");
    }
    let said = project.skewer("init", 0).said(&[".helmignore"]).stderr;
    assert_eq!(said.matches("kept ").count(), files.len(), "{said}");
    assert!(!said.contains("wrote"), "{said}");
    assert_eq!(files.map(|file| project.read(file)), ["mine"; 4]);
}

#[test]
fn an_empty_folder_gets_only_the_example() {
    let project = Project::new();
    project.skewer("init", 0).said(&["skewer run\n"]);
    assert_eq!(
        project.listing(""),
        ["scenarios", "skewer.yaml", "snapshots", "tmp"]
    );
}
