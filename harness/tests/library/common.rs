//! What the tests share.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{
    Api, Client, CustomResource, ResourceExt,
    api::{ObjectMeta, PostParams},
};
use rstest::fixture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skewer::{ClusterSpec, Harness, Minor, OwnedCluster};

pub type TestResult = Result<(), Box<dyn std::error::Error>>;

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Lamp", namespaced)]
#[kube(doc = "A custom resource with a rule in its schema.")]
pub struct LampSpec {
    #[schemars(range(max = 60))]
    pub watts: i32,
}

pub fn plain() -> ClusterSpec {
    ClusterSpec::new(Minor::new(34))
}

#[fixture]
pub async fn cluster() -> OwnedCluster {
    Harness::shared().unwrap().lease(&plain()).await.unwrap()
}

pub fn named(name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    }
}

pub fn code<T>(result: kube::Result<T>) -> Option<u16> {
    if let Err(kube::Error::Api(status)) = result {
        Some(status.code)
    } else {
        None
    }
}

pub async fn create_map(client: &Client, name: &str) -> kube::Result<ConfigMap> {
    let map = ConfigMap {
        metadata: named(name),
        ..ConfigMap::default()
    };
    let maps = Api::default_namespaced(client.clone());
    maps.create(&PostParams::default(), &map).await
}

pub async fn create_lamp(client: &Client, name: &str, watts: i32) -> kube::Result<Lamp> {
    let lamp = Lamp::new(name, LampSpec { watts });
    let lamps = Api::default_namespaced(client.clone());
    lamps.create(&PostParams::default(), &lamp).await
}

/// It differs between any two boots, and no reset changes it.
pub async fn boot_of(cluster: &OwnedCluster) -> String {
    let namespaces = Api::<Namespace>::all(cluster.direct_client().await.unwrap());
    namespaces.get("kube-system").await.unwrap().uid().unwrap()
}

pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let result = tokio::time::timeout(PATIENCE, wait).await;
    assert!(result.is_ok(), "gave up waiting until {what}");
}
