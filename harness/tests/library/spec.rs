//! Clusters from a typed spec.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::{
    Api, CustomResourceExt, Resource,
    api::{ObjectMeta, PostParams},
};
use rstest::rstest;
use serde_json::json;
use skewer::{ClusterSpec, ErrorKind, Harness};

use crate::common::{Lamp, TestResult, create_lamp, eventually, named, plain};

#[tokio::test]
async fn a_cluster_has_the_controllers_gates_flags_and_workloads_of_its_spec() -> TestResult {
    let spec = plain()
        .controllers(["garbagecollector"])
        .feature_gate("CBORServingAndStorage", true)
        .api_server_flag("service-cluster-ip-range", "10.77.0.0/24")
        .simulated_workloads();
    let cluster = Harness::new()?.lease(&spec).await?;
    let client = cluster.client().await?;
    let text = async |path| {
        let request = http::Request::get(path).body(Vec::new()).unwrap();
        client.request_text(request).await.unwrap()
    };
    let metrics = text("/metrics").await;
    let gate = metrics
        .lines()
        .find(|it| it.contains("CBORServingAndStorage"));
    assert!(gate.unwrap().ends_with(" 1"), "{gate:?}");
    assert!(text("/api/v1/services").await.contains("10.77.0.1"));

    let deployment: Deployment = serde_json::from_value(json!({
        "metadata": {"name": "web"},
        "spec": {
            "selector": {"matchLabels": {"app": "web"}},
            "template": {
                "metadata": {"labels": {"app": "web"}},
                "spec": {"containers": [{"name": "web", "image": "web"}]},
            },
        },
    }))?;
    let deployments = Api::default_namespaced(client.clone());
    deployments
        .create(&PostParams::default(), &deployment)
        .await?;
    let status = deployments.get("web").await?.status;
    assert_eq!(status.and_then(|it| it.ready_replicas), Some(1));

    // Each of these restarts the controllers.
    let crd = Lamp::crd();
    tokio::try_join!(cluster.install::<Lamp>(), cluster.install_crd(&crd))?;
    let lamp = create_lamp(&client, "desk", 40).await?;
    let owned = ConfigMap {
        metadata: ObjectMeta {
            owner_references: Some(vec![lamp.controller_owner_ref(&()).unwrap()]),
            ..named("owned")
        },
        ..ConfigMap::default()
    };
    let maps = Api::default_namespaced(client.clone());
    maps.create(&PostParams::default(), &owned).await?;
    let lamps = Api::<Lamp>::default_namespaced(client.clone());
    lamps.delete("desk", &Default::default()).await?;
    eventually("the garbage collector has acted", async || {
        maps.get_opt("owned").await.unwrap().is_none()
    })
    .await;
    Ok(())
}

#[rstest]
#[case(plain().api_server_flag("secure-port", "1"), ErrorKind::Invalid, "--secure-port")]
#[case(plain().api_server_flag_file("audit-policy-file", "nope"), ErrorKind::Invalid, "nope")]
#[case(plain().feature_gate("Nope", true), ErrorKind::Server, "feature gate: Nope")]
#[tokio::test]
async fn a_bad_spec_is_an_error_of_its_kind(
    #[case] spec: ClusterSpec,
    #[case] kind: ErrorKind,
    #[case] says: &str,
) -> TestResult {
    let error = Harness::shared()?.lease(&spec).await.err().unwrap();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(says), "{error}");
    Ok(())
}
