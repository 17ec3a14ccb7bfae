//! The controller, on real API servers.

use std::time::Duration;

use greeter::{Greeting, GreetingSpec};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::PostParams, runtime::wait::await_condition};
use rstest::{fixture, rstest};
use skewer::{ClusterSpec, Fault, Harness, Minor, OwnedCluster, Verb};
use tokio::time::timeout;

type TestResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A cluster on which the controller runs until the test ends.
#[fixture]
async fn cluster() -> OwnedCluster {
    let spec = ClusterSpec::new(Minor::new(34)).controllers(["garbagecollector"]);
    let harness = Harness::shared().expect("a harness");
    let cluster = harness.lease(&spec).await.expect("a cluster");
    cluster.install::<Greeting>().await.expect("the CRD");
    tokio::spawn(greeter::run(cluster.client().await.expect("a client")));
    cluster
}

/// Creates the Greeting `hello`, and gives its ConfigMap once its status says that there is one.
async fn greet(cluster: &OwnedCluster) -> TestResult<ConfigMap> {
    let client = cluster.direct_client().await?;
    let greetings = Api::default_namespaced(client.clone());
    let name = "world".to_owned();
    let greeting = Greeting::new("hello", GreetingSpec { name });
    greetings.create(&PostParams::default(), &greeting).await?;
    let has_status = |it: Option<&Greeting>| it.is_some_and(|it| it.status.is_some());
    timeout(PATIENCE, await_condition(greetings, "hello", has_status)).await??;
    Ok(Api::default_namespaced(client).get("hello").await?)
}

#[rstest]
#[tokio::test]
async fn a_greeting_has_a_config_map_for_as_long_as_it_exists(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    let map = greet(&cluster).await?;
    assert_eq!(map.data.unwrap_or_default()["text"], "Hello, world!");

    let client = cluster.direct_client().await?;
    let greetings = Api::<Greeting>::default_namespaced(client.clone());
    greetings.delete("hello", &Default::default()).await?;
    let maps = Api::<ConfigMap>::default_namespaced(client);
    let is_gone = |it: Option<&ConfigMap>| it.is_none();
    timeout(PATIENCE, await_condition(maps, "hello", is_gone)).await??;
    Ok(())
}

#[rstest]
#[tokio::test]
async fn the_status_waits_for_a_write_that_was_refused(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    let applies = Fault::builder().verb(Verb::Apply).resource::<ConfigMap>();
    let fault = cluster.arm(&applies.times(2).status(503).build()?).await?;
    greet(&cluster).await?;
    assert_eq!(fault.fired(), 2);

    let journal = cluster.journal();
    let before_the_status: Vec<_> = journal
        .iter()
        .take_while(|entry| !entry.is::<Greeting>(Verb::Patch))
        .filter(|entry| entry.is::<ConfigMap>(Verb::Apply))
        .map(|entry| entry.status)
        .collect();
    assert_eq!(before_the_status, [503, 503, 201].map(Some));
    Ok(())
}

#[rstest]
#[tokio::test]
async fn the_controller_outlives_its_api_server(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    greet(&cluster).await?;
    cluster.restart().await?;

    let maps = Api::<ConfigMap>::default_namespaced(cluster.direct_client().await?);
    maps.delete("hello", &Default::default()).await?;
    let is_back = |it: Option<&ConfigMap>| it.is_some();
    timeout(PATIENCE, await_condition(maps, "hello", is_back)).await??;
    Ok(())
}
