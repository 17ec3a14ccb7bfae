//! Restarts, upgrades and outages, and the cluster that the next test gets after them.

use kube::Api;
use skewer::{ClusterSpec, ErrorKind, Harness, Minor, Outage};

use crate::common::{Lamp, TestResult, boot_of, code, create_lamp, create_map, plain};

#[tokio::test]
async fn objects_and_clients_outlive_an_upgrade_but_the_cluster_is_not_lent_again() -> TestResult {
    let harness = Harness::new()?.keeping_warm(1);
    let spec = ClusterSpec::new(Minor::new(33));
    let cluster = harness.lease(&spec).await?;
    let client = cluster.client().await?;
    cluster.install::<Lamp>().await?;
    create_lamp(&client, "desk", 40).await?;
    cluster.upgrade(Minor::new(34)).await?;
    assert_eq!(client.apiserver_version().await?.minor, "34");
    let lamp = Api::<Lamp>::default_namespaced(client).get("desk").await?;
    assert_eq!(lamp.spec.watts, 40);
    let upgraded = boot_of(&cluster).await;
    drop(cluster);

    // It now runs the version of this spec, with what the older one left in etcd.
    assert_ne!(boot_of(&harness.lease(&plain()).await?).await, upgraded);
    Ok(())
}

#[tokio::test]
async fn a_restarted_cluster_is_lent_again_and_one_in_an_outage_is_not() -> TestResult {
    let harness = Harness::new()?.keeping_warm(1);
    let cluster = harness.lease(&plain()).await?;
    let first = boot_of(&cluster).await;
    let client = cluster.client().await?;
    create_map(&client, "a").await?;
    let killed = cluster.arm(&Outage::Kill.into()).await?;
    assert!(client.apiserver_version().await.is_err());
    let refused = cluster.install::<Lamp>().await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Outage);
    killed.heal().await?;
    cluster.restart().await?;
    assert_eq!(code(create_map(&client, "a").await), Some(409));
    drop(cluster);

    let cluster = harness.lease(&plain()).await?;
    assert_eq!(boot_of(&cluster).await, first);
    create_map(&cluster.client().await?, "a").await?;
    cluster.arm(&Outage::PauseEtcd.into()).await?;
    for would_hang in [
        cluster.restart().await.err(),
        cluster.settle().await.err(),
        cluster.install::<Lamp>().await.err(),
        cluster.arm(&Outage::CompactEtcd.into()).await.err(),
        cluster.arm(&Outage::EtcdNoSpace.into()).await.err(),
    ] {
        assert_eq!(would_hang.map(|it| it.kind()), Some(ErrorKind::Outage));
    }
    drop(cluster);

    let cluster = harness.lease(&plain()).await?;
    assert_ne!(boot_of(&cluster).await, first);
    Ok(())
}

#[tokio::test]
async fn a_cluster_is_not_lent_again_after_a_call_was_cancelled() -> TestResult {
    let harness = Harness::shared()?;
    let cluster = harness.lease(&plain()).await?;
    let first = boot_of(&cluster).await;
    let mut install = Box::pin(cluster.install::<Lamp>());
    assert!(futures::poll!(&mut install).is_pending());
    drop(install);
    drop(cluster);
    assert_ne!(boot_of(&harness.lease(&plain()).await?).await, first);
    Ok(())
}
