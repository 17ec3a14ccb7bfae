//! Resets, races and moves.

use rstest::rstest;

use crate::project::Project;

const RACE: &str = "steps:
- apply: {manifest: &map {apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {a: '0'}}}
- race:
    actors:
      first: [{get: {manifest: *map}}, {delete: {manifest: *map}}]
      second: [patch: {manifest: *map, merge: {data: {a: '1'}}}]";

#[test]
fn a_checkpoint_gives_the_bytes_of_new_clusters_and_an_order_replays_alone() {
    let project = Project::with(RACE);
    project.skewer("run --update", 0);
    project.skewer("run --fresh", 0);

    let order =
        "--order first:get:configmaps/m,first:delete:configmaps/m,second:patch:configmaps/m";
    assert!(
        project
            .read("snapshots/one@1.34.snap")
            .contains(&format!("replay: {order}"))
    );
    let alone = project.skewer(&format!("run {order}"), 0).stdout;
    assert!(
        alone.contains("404 NotFound") && alone.matches("shortest:").count() == 1,
        "{alone}"
    );
}

#[test]
fn a_race_fails_on_a_false_claim_and_names_the_order() {
    let project = Project::with(&format!(
        "{RACE}
  expect: {{outcomes: 9, always: {{actor: second}}, sometimes: {{actor: first, code: 418}}}}"
    ));
    let said = [
        "expected the step to succeed",
        "--order first:get",
        "expected 9 outcomes",
        "got 2",
        "in at least one order",
    ];
    project.skewer("run", 1).said(&said);
}

#[test]
fn a_fault_must_fire_in_some_order() {
    let project = Project::with(&RACE.replace(
        "- race:",
        "- fault: {match: {resource: secretz}, drop: true}\n- race:",
    ));
    project
        .skewer("run --update", 1)
        .said(&["this fault never fired"]);
}

#[test]
fn a_deadlock_and_a_stuck_actor_are_errors() {
    let project = Project::with(
        "steps:
- branch:
    arms:
      x:
      - race:
          actors:
            a: [wait: {apiVersion: v1, kind: ConfigMap, name: from-b}]
            b: [wait: {apiVersion: v1, kind: ConfigMap, name: from-a}]
      y:
      - race: {actors: {idle: [exec: {command: [sleep, 600]}], other: [request: {path: /livez}]}}
        timeout: 1s",
    );
    let said = [
        "deadlock",
        "a: wait until ConfigMap default/from-b",
        "b: wait until ConfigMap default/from-a",
        "timed out: idle neither finished",
    ];
    project.skewer("run --update", 1).said(&said);
}

#[test]
fn a_scenario_that_makes_a_mess_does_not_affect_the_next() {
    let project = Project::with(
        "steps:
- get: &role {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: view}
- delete: *role
- patch:
    apiVersion: v1
    kind: Namespace
    name: default
    json: [{op: add, path: /metadata/labels/mess, value: x}]
- create:
    manifest: &map
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: m, namespace: extra, finalizers: [example.com/x]}
  expect: {code: 404}
- create: {manifest: &extra {apiVersion: v1, kind: Namespace, metadata: {name: extra}}}
- create: {manifest: *map}
- delete: {manifest: *map}
- delete: {manifest: *extra}
- create: {manifest: {apiVersion: v1, kind: Endpoints, metadata: {name: kubernetes-dashboard}}}
- aggregatedApi: {name: api, group: example.com, version: v1, state: down}
- admissionWebhook: {name: dead, resources: '*', state: down}",
    );
    project.skewer("run --update --repeat 4", 0);
}

#[rstest]
#[case::a_policy_with_parameters(
    "- create:
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {allowed: 'yes'}}
- create:
    manifest:
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: p}
      spec:
        paramKind: {apiVersion: v1, kind: ConfigMap}
        matchConstraints:
          resourceRules:
          - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}
        validations: [expression: params.data.allowed == 'yes']
- create:
    manifest:
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: p}
      spec:
        policyName: p
        validationActions: [Deny]
        paramRef: {name: limits, namespace: default, parameterNotFoundAction: Deny}
- create: {manifest: {apiVersion: v1, kind: Secret, metadata: {name: s}}}"
)]
#[case::the_log_level(
    "- request: {path: /api/v1/namespaces/default}
- {logs: {match: [verb=, /api/v1/namespaces/default]}, expect: {count: 0}}
- request: {method: PUT, path: /debug/flags/v, body: '3'}"
)]
fn what_the_server_keeps_outside_etcd_does_not_reach_the_next_scenario(#[case] steps: &str) {
    Project::with(&format!("steps:\n{steps}")).skewer("run --update --repeat 2", 0);
}

/// An arm in which the `nth` write to `cluster` fails, and a second move must finish the job.
fn disturbed_move(cluster: &str, nth: usize, after_commit: bool) -> String {
    format!(
        "      {cluster}-{nth}-{after_commit}:
      - fault:
          match: {{verb: [create, patch, delete], nth: {nth}}}
          afterCommit: {after_commit}
          status: 500
        cluster: {cluster}
      - {{move: *move, expect: {{code: 500}}}}
      - move: *move
      - get: *cluster
        cluster: target
        capture: {{new: .metadata.uid}}
        expect: {{absent: .spec.paused}}
      - get: *dependants
        cluster: target
        expect: {{object: {{metadata: {{ownerReferences: [{{uid: '${{skewer.new}}'}}]}}}}}}
"
    )
}

/// Each write of a move fails in turn, before and after the commit.
#[test]
fn a_fault_at_any_write_of_a_move_loses_no_object() {
    let folder = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../scenarios/cross-contract-move"
    );
    let mut scenario = format!(
        "clusters: {{source: , target: }}
steps:
- apply: {{file: '{folder}/crds-1.10.yaml'}}
- {{apply: {{file: '{folder}/crds-1.11.yaml'}}, cluster: target}}
- {{apply: &cluster {{file: '{folder}/cluster.yaml'}}, capture: {{uid: .metadata.uid}}}}
- create: &dependants {{file: '{folder}/dependants.yaml'}}
- branch:
    arms:
      undisturbed: [move: &move {{from: source, to: target, pause: {{kind: Cluster}}}}]
"
    );
    let writes = [("source", 5), ("target", 7)];
    for (cluster, count) in writes {
        for nth in 1..=count {
            scenario += &disturbed_move(cluster, nth, false);
            scenario += &disturbed_move(cluster, nth, true);
        }
    }
    let project = Project::with(&scenario);
    project.skewer("run --update", 0);
    let transcript = project.read("snapshots/one@1.34.snap");
    let undisturbed = transcript
        .split("source-1-false")
        .next()
        .unwrap_or_default();
    for (cluster, count) in writes {
        let recorded = undisturbed.matches(&format!("on {cluster}, ")).count();
        assert_eq!(recorded, count, "writes on {cluster}");
    }
}

#[test]
fn an_actor_that_is_stuck_in_a_repeat_keeps_its_earlier_rounds() {
    let project = Project::with(
        "steps:
- create: {manifest: &turn {apiVersion: v1, kind: ConfigMap, metadata: {name: turn}, data: {a: x}}}
- race:
    allowDeadlock: true
    actors:
      reader:
      - repeat:
          times: 2
          steps:
          - wait: {manifest: *turn, field: .data.a, equals: x}
          - patch: {manifest: *turn, merge: {data: {a: taken}}}
          - get: {manifest: &late {apiVersion: v1, kind: ConfigMap, metadata: {name: late}}}
      writer: [create: {manifest: *late}]
  expect: {outcomes: 2, sometimes: {actor: reader, code: 404}}",
    );
    project.skewer("run --update", 0);
}

#[test]
fn an_outage_after_a_checkpoint_still_knows_the_kinds() {
    let project = Project::with(
        "steps:
- create: {manifest: &team {apiVersion: v1, kind: Namespace, metadata: {name: team}}}
- branch:
    arms:
      calm: [get: {manifest: *team}]
      down: [fault: {controlPlane: kill}, {get: {manifest: *team}, expect: any}]",
    );
    project.skewer("run --update", 0);
    let snapshot = project.read("snapshots/one@1.34.snap");
    assert_eq!(
        snapshot.matches("get Namespace team").count(),
        2,
        "{snapshot}"
    );
}
