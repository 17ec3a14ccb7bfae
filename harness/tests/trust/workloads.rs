//! Simulated workloads.

use rstest::rstest;

use crate::replay::{assert_has, fails, passes};

const DEPLOYMENT: &str = "manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}}}";

#[rstest]
#[case::all_simulated("{workloads: ready}")]
#[case::only_the_pods("{workloads: ready, controllers: [deployment, replicaset]}")]
fn a_deployment_is_ready_at_every_generation(#[case] cluster: &str) {
    passes(&format!(
        "clusters: {{main: {cluster}}}
steps:
- apply: &web {{{DEPLOYMENT}}}
- wait: {{<<: *web, field: .status.readyReplicas, equals: 2}}
- kubectl: {{args: [scale, deployment/web, --replicas, 3]}}
- kubectl: {{args: [set, image, deployment/web, a=b]}}
- kubectl: {{args: [rollout, status, deployment/web]}}
- get: *web
  expect: {{object: {{status: {{observedGeneration: 3, updatedReplicas: 3}}}}}}"
    ));
}

#[test]
fn nothing_is_simulated_for_the_next_scenario() {
    let simulated = passes(&format!(
        "clusters: {{main: {{workloads: ready}}}}\nsteps: [apply: {{{DEPLOYMENT}}}]"
    ));
    assert_has(&simulated, &["simulated: ready"]);
    passes(&format!(
        "steps: [apply: &web {{{DEPLOYMENT}}}, {{get: *web, expect: {{absent: .status.readyReplicas}}}}]"
    ));
}

#[rstest]
#[case::a_misspelt_name("{workloads: ready}", "wbe", "no such workload was ever simulated")]
#[case::no_simulation("{}", "web", "needs a cluster with `workloads: ready`")]
fn steering_nothing_fails(#[case] cluster: &str, #[case] name: &str, #[case] message: &str) {
    fails(
        &format!(
            "clusters: {{main: {cluster}}}\nsteps:\n- workload: {{kind: Deployment, name: {name}, state: failed}}\n- apply: {{{DEPLOYMENT}}}"
        ),
        &[message],
    );
}

#[test]
fn each_arm_starts_clean_on_a_cluster_with_controllers() {
    let arm = format!(
        "[{{list: {{apiVersion: v1, kind: Pod}}, expect: {{count: 0}}}}, apply: {{{DEPLOYMENT}}}, wait: {{apiVersion: v1, kind: Pod, labelSelector: app=web, count: 2}}]"
    );
    passes(&format!(
        "clusters: {{main: {{controllers: [deployment, replicaset]}}}}\nsteps: [branch: {{arms: {{a: &arm {arm}, b: *arm, c: *arm}}}}]"
    ));
}

#[test]
fn a_finished_job_stays_as_it_is_and_the_next_of_its_name_is_steered() {
    passes(
        "clusters: {main: {workloads: ready}}
steps:
- create: &job
    manifest: {apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
- workload: {kind: Job, name: a, state: failed}
- wait: {<<: *job, condition: Complete}
- delete: {<<: *job, propagation: Background}
- create: *job
- wait: {<<: *job, condition: Failed}",
    );
}

#[test]
fn a_claim_that_a_controller_deletes_goes_away() {
    passes(
        "clusters: {main: {workloads: ready, controllers: [garbagecollector]}}
steps:
- create: &claim
    manifest:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: a, ownerReferences: [{apiVersion: v1, kind: Secret, name: gone, uid: gone}]}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- wait: {<<: *claim, absent: true}",
    );
}
