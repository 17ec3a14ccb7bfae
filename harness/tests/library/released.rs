//! The first release's API, used as it was then. A change that breaks this file breaks users.

use std::{
    error::Error as StdError,
    fmt::{Debug, Display},
    hash::Hash,
    path::Path,
    str::FromStr,
};

use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use kube::{Api, Client, api::PostParams};
use skewer::{
    ArmedFault, Cluster, Error, Fault, Harness, Minor, Problem, Replay, Scenario, SnapshotError,
    Snapshots, VersionError,
};

use crate::common::{TestResult, code, named};

#[tokio::test(flavor = "multi_thread")]
async fn a_test_arms_a_fault_and_runs_a_scenario() -> TestResult {
    let harness = Harness::new()?;
    let cluster = harness.start(Minor::new(34)).await?;
    let maps = Api::<ConfigMap>::default_namespaced(cluster.client().await?);
    let truth = Api::<ConfigMap>::default_namespaced(cluster.direct_client().await?);
    let note = ConfigMap {
        metadata: named("note"),
        ..ConfigMap::default()
    };

    let fault = Fault::parse("{match: {verb: create}, afterCommit: true, status: 503}")?;
    let fault = cluster.arm(&fault).await?;
    assert_eq!(
        code(maps.create(&PostParams::default(), &note).await),
        Some(503)
    );
    assert_eq!(fault.fired(), 1);
    assert!(truth.get_opt("note").await?.is_some());
    fault.heal().await?;
    assert_eq!(
        code(maps.create(&PostParams::default(), &note).await),
        Some(409)
    );

    let scenario = Scenario::load("starter/first-conflict.scenario.yaml")?;
    let replay = cluster.run(&scenario).await?;
    assert!(
        replay.unmet().is_empty() && truth.get_opt("settings").await?.is_some(),
        "{replay:?}"
    );
    Ok(cluster.shut_down().await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proxy_keeps_identity_and_strangers_meet_no_rule() -> TestResult {
    let harness = Harness::new()?;
    let cluster = harness.start(Minor::new(34)).await?;
    let accounts = Api::<ServiceAccount>::default_namespaced(cluster.client().await?);
    let robot = ServiceAccount {
        metadata: named("robot"),
        ..Default::default()
    };
    accounts.create(&PostParams::default(), &robot).await?;
    let token = accounts
        .create_token_request("robot", &PostParams::default(), &Default::default())
        .await?;
    let token = serde_json::to_value(token)?["status"]["token"].take();

    let list_with = async |token: serde_json::Value| {
        let mut kubeconfig: serde_json::Value = serde_json::from_str(&cluster.kubeconfig())?;
        kubeconfig["users"][0]["user"]["token"] = token;
        let mut config = kube::Config::from_custom_kubeconfig(
            serde_json::from_value(kubeconfig)?,
            &Default::default(),
        )
        .await?;
        config.proxy_url = None;
        let maps = Api::<ConfigMap>::default_namespaced(config.try_into()?);
        Ok::<_, Box<dyn std::error::Error>>(code(maps.list(&Default::default()).await))
    };
    assert_eq!(list_with(token.clone()).await?, Some(403));
    let fault = cluster.arm(&Fault::parse("status: 418")?).await?;
    assert_eq!(list_with("a guess".into()).await?, Some(401));
    assert_eq!(fault.fired(), 0);
    assert_eq!(list_with(token).await?, Some(418));
    Ok(cluster.shut_down().await?)
}

/// Users spawn these, so it is part of the API that they can cross threads.
#[expect(dead_code, reason = "it only has to compile")]
fn the_futures_are_send(
    harness: &Harness,
    cluster: Cluster<'_>,
    scenario: &Scenario,
    fault: &Fault,
) {
    fn is_send(_: impl Send) {}
    is_send(harness.replay(scenario, Minor::new(34)));
    is_send(harness.start(Minor::new(34)));
    is_send(harness.shut_down());
    is_send(cluster.client());
    is_send(cluster.direct_client());
    is_send(cluster.run(scenario));
    is_send(async { cluster.arm(fault).await?.heal().await });
    is_send(cluster.shut_down());
}

#[expect(dead_code, reason = "it only has to compile")]
async fn the_signatures_stay(harness: &Harness, replay: &Replay, problem: &Problem) -> TestResult {
    fn is_error<T: StdError + Send + Sync + 'static>() {}
    fn is_value<T: Clone + Debug + Send + Sync>() {}
    fn is_version<
        T: Copy + Ord + Hash + Display + serde::Serialize + FromStr<Err = VersionError>,
    >() {
    }
    is_error::<Error>();
    is_error::<Problem>();
    is_error::<SnapshotError>();
    is_error::<VersionError>();
    is_value::<Fault>();
    is_value::<Problem>();
    is_value::<Snapshots>();
    is_version::<Minor>();

    const MINOR: Minor = Minor::new(34);
    let _: fn() -> Result<Harness, Problem> = Harness::new;
    let _: fn(Harness, Option<&str>) -> Harness = Harness::on_kind;
    let _: fn(Harness, usize) -> Harness = Harness::keeping_warm;
    let _: fn(&Harness, &Scenario, Minor) -> Option<String> = Harness::reason_to_skip;
    let _: (&str, &[Problem]) = (replay.transcript(), replay.unmet());
    let _: (&str, Option<(&Path, usize)>) = (problem.message(), problem.position());
    let _: Result<String, SnapshotError> = Snapshots::new("a").insta_name("b", Some(MINOR));

    let scenario: Result<Scenario, Problem> = Scenario::load(Path::new("a"));
    let scenario = scenario?;
    let _: (&str, &Path, bool) = (scenario.name(), scenario.path(), scenario.is_pinned());
    let _: Result<Replay, Error> = harness.replay(&scenario, MINOR).await;

    let cluster: Result<Cluster<'_>, Error> = harness.start(MINOR).await;
    let cluster = cluster?;
    let _: Result<Client, Error> = cluster.client().await;
    let _: Result<Client, Error> = cluster.direct_client().await;
    let _: String = cluster.kubeconfig();
    let _: Result<Replay, Error> = cluster.run(&scenario).await;
    let fault: Result<Fault, Problem> = Fault::parse("drop: true");
    let armed: Result<ArmedFault<'_>, Error> = cluster.arm(&fault?).await;
    let armed = armed?;
    let _: u32 = armed.fired();
    let _: Result<(), Error> = armed.heal().await;
    let _: Result<(), Error> = cluster.shut_down().await;
    let _: Result<(), Error> = harness.shut_down().await;
    Ok(())
}
