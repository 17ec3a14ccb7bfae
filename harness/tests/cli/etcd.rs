//! What clients meet on the etcd that clusters run on, and the pin that chooses it.

use rstest::rstest;

use crate::project::Project;

const STREAMING_LIST: &str = "/api/v1/namespaces?watch=true&sendInitialEvents=true\
    &resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=2";

const CRD: &str = "- apply:
    manifest:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: jars.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {plural: jars, kind: Jar}
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

pub fn pin(project: &Project, etcd: &str) {
    let text = format!("apiVersion: skewer/v1\nkind: Project\netcd: {etcd}\n");
    project.write("skewer.yaml", &text);
}

fn streaming_list(expected: &str) -> Project {
    Project::with(&format!(
        "steps: [{{request: {{path: '{STREAMING_LIST}'}}, expect: {{output: '{expected}'}}}}]"
    ))
}

#[test]
fn the_server_streams_a_list_as_a_real_cluster_does() {
    let run = streaming_list("initial-events-end").skewer("run --update", 0);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn a_cluster_that_began_on_an_old_minor_streams_a_list_after_its_upgrade() {
    let project = Project::with(&format!(
        "clusters: {{main: {{version: 1.25}}}}
steps:
- upgrade: {{to: 1.34}}
- {{request: {{path: '{STREAMING_LIST}'}}, expect: {{output: initial-events-end}}}}"
    ));
    project.skewer("run --update", 0);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_project_can_pin_the_old_etcd_and_gets_no_warning() {
    let project = streaming_list("RequestWatchProgress is disabled");
    for spelling in ["3.4", "'3.4'", "3.4.16"] {
        pin(&project, spelling);
        let fetched = project.skewer("fetch --component etcd", 0).stdout;
        assert!(fetched.ends_with("/etcd-3.4.16/etcd\n"), "{fetched}");
    }
    let run = project.skewer("run --update", 0);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[rstest]
fn a_bad_pin_is_refused(#[values("3", "3.40", "3.4.1", "latest", "[3.4]", "")] etcd: &str) {
    let project = Project::with("steps: [restart: ]");
    pin(&project, etcd);
    project
        .skewer("validate", 2)
        .said(&["expected etcd 3.5.16 or 3.4.16", "skewer.yaml:3:"]);
}

#[test]
fn the_first_raw_list_of_a_custom_resource_waits_for_its_cache() {
    let list = "- {request: {path: /apis/example.com/v1/jars}, expect: {code: 200}}";
    Project::with(&format!("steps:\n{CRD}{list}")).skewer("run --update --repeat 5", 0);
}

#[test]
fn a_move_waits_for_the_cache_of_a_resource_that_has_no_objects() {
    let project = Project::with(&format!(
        "clusters: {{source: , target: }}\nsteps:\n{CRD}- move: {{from: source, to: target}}"
    ));
    project.skewer("run --update --repeat 5", 0);
}

/// A custom resource's cache starts later than the others, and so follows etcd at another time.
#[rstest]
#[case::from_etcd("1.33", None)]
#[case::from_the_cache("1.34", None)]
#[cfg_attr(
    all(target_os = "linux", target_arch = "x86_64"),
    case::on_the_old_etcd("1.34", Some("3.4"))
)]
fn a_compaction_expires_continue_tokens(#[case] minor: &str, #[case] etcd: Option<&str>) {
    let kinds = [
        ("apiVersion: v1, kind: ConfigMap", "/api/v1/configmaps"),
        (
            "apiVersion: example.com/v1, kind: Jar",
            "/apis/example.com/v1/jars",
        ),
    ];
    let mut before = String::new();
    let mut after = String::new();
    for (index, (kind, path)) in kinds.iter().enumerate() {
        let next_page =
            format!("request: {{path: '{path}?limit=1&continue=${{skewer.t{index}}}'}}");
        before += &format!(
            "- create: {{manifest: {{{kind}, metadata: {{name: a}}}}}}
- create: {{manifest: {{{kind}, metadata: {{name: b}}}}}}
- {{request: {{path: '{path}?limit=1'}}, capture: {{t{index}: .metadata.continue}}}}
- {{{next_page}, expect: {{code: 200}}}}
"
        );
        after += &format!(
            "- {{{next_page}, expect: {{code: 410, message: continue parameter is too old}}}}
- {{list: {{{kind}}}, expect: {{count: 2}}}}
"
        );
    }
    let compact = "- fault: {controlPlane: compactEtcd}\n";
    let project = Project::with(&format!("steps:\n{CRD}{before}{compact}{after}"));
    if let Some(etcd) = etcd {
        pin(&project, etcd);
    }
    project.skewer(&format!("run --update --k8s {minor}"), 0);
}

#[test]
fn a_compaction_does_not_wait_for_a_server_that_has_no_compactor() {
    let project = Project::with(
        "clusters: {main: {apiServerFlags: {etcd-compaction-interval: '0'}}}
steps: [fault: {controlPlane: compactEtcd}]",
    );
    project.skewer("run --update", 0);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_old_etcd_refuses_deletions_too_when_it_is_out_of_space_and_can_be_restored() {
    let project = Project::with(
        "steps:
- create: &map {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}
- backup: {name: night}
- fault: {controlPlane: etcdNoSpace}
- {delete: *map, expect: {code: 500, message: database space exceeded}}
- heal: {}
- delete: *map
- restore: {name: night}
- restart: {}
- get: *map",
    );
    pin(&project, "3.4");
    project.skewer("run --update", 0);
}
