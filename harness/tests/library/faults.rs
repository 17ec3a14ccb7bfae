//! Typed faults, and the journal.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api,
    api::{WatchEvent, WatchParams},
};
use rstest::rstest;
use skewer::{Fault, FaultBuilder, OwnedCluster, Verb};

use crate::common::{Lamp, TestResult, cluster, code, create_lamp, create_map};

#[rstest]
#[tokio::test]
async fn a_fault_hits_only_its_requests_and_the_journal_says_which(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    let client = cluster.client().await?;
    let direct = cluster.direct_client().await?;
    let creates = Fault::builder().verb(Verb::Create);
    let of_secrets = creates.clone().resource::<Secret>().status(500);
    let of_secrets = cluster.arm(&of_secrets.build()?).await?;
    let second = creates.clone().resource::<ConfigMap>().nth(2);
    let second = second.after_commit().drop_connection();
    let second = cluster.arm(&second.build()?).await?;
    let by_name = creates
        .name("d")
        .status(429)
        .reason("Busy")
        .message("later");
    cluster.arm(&by_name.build()?).await?;

    create_map(&direct, "uncounted").await?;
    create_map(&client, "a").await?;
    assert!(create_map(&client, "b").await.is_err());
    assert_eq!(code(create_map(&client, "b").await), Some(409));
    let Err(kube::Error::Api(status)) = create_map(&client, "d").await else {
        return Err("the server answered".into());
    };
    assert_eq!((&*status.reason, &*status.message), ("Busy", "later"));
    create_map(&direct, "d").await?;
    assert_eq!((second.fired(), of_secrets.fired()), (1, 0));

    let journal = cluster.journal();
    let lines: Vec<_> = journal.iter().map(ToString::to_string).collect();
    assert_eq!(
        lines,
        ["201", "no answer (fault)", "409", "429 (fault)"]
            .map(|end| format!("skewer: create /api/v1/namespaces/default/configmaps -> {end}"))
    );
    let lost = &journal[1];
    assert!(lost.is::<ConfigMap>(Verb::Create));
    assert!(!lost.is::<Secret>(Verb::Create) && !lost.is::<ConfigMap>(Verb::Delete));
    assert_eq!(lost.object.as_ref().unwrap().name.as_deref(), Some("b"));
    Ok(())
}

#[rstest]
#[tokio::test]
async fn a_watch_is_cut_but_not_the_direct_clients(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    let direct = cluster.direct_client().await?;
    let watch = async |client| {
        let maps = Api::<ConfigMap>::default_namespaced(client);
        let parameters = WatchParams::default().disable_bookmarks();
        maps.watch(&parameters, "0").await.map(StreamExt::boxed)
    };
    let cut = watch(cluster.client().await?).await?;
    let whole = watch(direct.clone()).await?;
    cluster.arm(&Fault::builder().cut_watch(1).build()?).await?;
    create_map(&direct, "a").await?;
    create_map(&direct, "b").await?;

    let whole: Vec<_> = whole.take(2).try_collect().await?;
    assert!(matches!(whole[1], WatchEvent::Added(_)));
    let cut: Vec<_> = cut.take(2).collect().await;
    assert_eq!(cut.iter().flatten().count(), 1);
    Ok(())
}

/// The test's runtime has one thread, so nothing that the client needs can be on it.
#[rstest]
#[tokio::test]
async fn a_test_may_block_its_thread_on_a_client(
    #[future(awt)] cluster: OwnedCluster,
) -> TestResult {
    let mut kubectl = cluster.kubectl().await?;
    let output = kubectl.args(["create", "configmap", "a"]).output()?;
    assert!(output.status.success(), "{output:?}");
    let journal = cluster.journal();
    let create = journal.iter().find(|it| it.is::<ConfigMap>(Verb::Create));
    assert_eq!(create.unwrap().manager.as_deref(), Some("kubectl-create"));
    Ok(())
}

/// tokio skips ahead to the next timer whenever such a runtime is idle.
#[tokio::test(start_paused = true)]
async fn a_paused_clock_does_not_time_skewer_out() -> TestResult {
    let cluster = cluster().await;
    cluster.install::<Lamp>().await?;
    create_lamp(&cluster.client().await?, "desk", 40).await?;
    Ok(())
}

#[rstest]
#[case(Fault::builder().verb(Verb::Get), "this fault does nothing")]
#[case(Fault::builder().status(200), "400")]
#[case(Fault::builder().status(500).drop_connection(), "exclude each other")]
#[case(Fault::builder().status(500).nth(0), "0")]
#[case(Fault::builder().drop_connection().message("why"), "status")]
#[case(Fault::builder().hold_events().delay(Duration::from_secs(1)), "delay")]
fn a_fault_that_makes_no_sense_is_refused(#[case] builder: FaultBuilder, #[case] says: &str) {
    let problem = builder.build().unwrap_err();
    assert!(problem.to_string().contains(says), "{problem}");
}

#[test]
fn the_builder_makes_what_the_yaml_does() -> TestResult {
    let built = Fault::builder()
        .verb(Verb::Update)
        .verb(Verb::Apply)
        .subresource::<Lamp>("status")
        .namespace("shop")
        .manager("a: b")
        .user("robot")
        .path("/apis")
        .times(2)
        .delay(Duration::from_millis(1500))
        .status(503)
        .retry_after_seconds(3);
    let parsed = Fault::parse(
        "match: {verb: [update, apply], resource: lamps.example.com/status, namespace: shop,
  manager: 'a: b', user: robot, path: /apis, times: 2}
delay: 1500ms
status: 503
retryAfter: 3",
    );
    assert_eq!(format!("{:?}", built.build()?), format!("{:?}", parsed?));
    Ok(())
}
