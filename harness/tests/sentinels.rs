//! A step that runs out of time leaves none of its barrier's sentinels in the cluster.

use std::fs;

use serde_json::Value;
use skewer::{Cluster, Harness, Minor, Replay, Scenario};

type TestResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

const COLLECTIONS: [&str; 9] = [
    "apiextensions.k8s.io/v1/customresourcedefinitions",
    "admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    "admissionregistration.k8s.io/v1/validatingadmissionpolicies",
    "admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
    "rbac.authorization.k8s.io/v1/roles",
    "rbac.authorization.k8s.io/v1/rolebindings",
    "rbac.authorization.k8s.io/v1/clusterroles",
    "rbac.authorization.k8s.io/v1/clusterrolebindings",
];

/// An object for each barrier that has sentinels.
const MANIFESTS: [&str; 5] = [
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME}}",
    "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NAME}}",
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME}}",
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: NAME},
      spec: {policyName: none, validationActions: [Deny]}}",
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: NAME.example.com},
      spec: {group: example.com, scope: Cluster, names: {plural: NAME, kind: KNAME},
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}",
];

async fn create(cluster: &Cluster<'_>, manifest: &str, timeout_ms: u64) -> TestResult<Replay> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.scenario.yaml");
    let manifest = manifest.replace("NAME", &format!("in{timeout_ms}ms"));
    let step = format!("{{timeout: {timeout_ms}ms, create: {{manifest: {manifest}}}}}");
    fs::write(
        &path,
        format!("apiVersion: skewer/v1\nkind: Scenario\nsteps: [{step}]"),
    )?;
    Ok(cluster.run(&Scenario::load(path)?).await?)
}

async fn sentinels(client: &kube::Client) -> TestResult<Vec<String>> {
    let mut found = Vec::new();
    for collection in COLLECTIONS {
        let request = http::Request::get(format!("/apis/{collection}")).body(Vec::new())?;
        let list: Value = client.request(request).await?;
        for item in list["items"].as_array().into_iter().flatten() {
            let name = item["metadata"]["name"].to_string();
            if name.contains("skewer") {
                found.push(format!("{collection}/{name}"));
            }
        }
    }
    Ok(found)
}

/// The limit grows until the step finishes, so that it falls on every part of the barrier.
#[tokio::test(flavor = "multi_thread")]
async fn none_is_left_wherever_the_time_runs_out() -> TestResult {
    let harness = Harness::new()?;
    let cluster = harness.start(Minor::new(34)).await?;
    let client = cluster.direct_client().await?;
    let mut barriers_cut_short = 0;
    for manifest in MANIFESTS {
        let mut timeout_ms = 1;
        loop {
            let replay = create(&cluster, manifest, timeout_ms).await?;
            assert_eq!(sentinels(&client).await?, [""; 0], "{replay:?}");
            let Some(problem) = replay.unmet().first() else {
                break;
            };
            assert!(problem.message().contains("`create`"), "{problem}");
            barriers_cut_short += usize::from(problem.message().contains("act on its writes"));
            timeout_ms += 1 + timeout_ms / 5;
        }
    }
    assert!(barriers_cut_short > 0);
    Ok(cluster.shut_down().await?)
}
