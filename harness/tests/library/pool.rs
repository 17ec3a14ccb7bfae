//! What one test leaves behind must not reach the next.

use std::{panic, sync::OnceLock, thread, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::ListParams};
use skewer::{Fault, Harness, OwnedCluster, Verb};
use tokio::runtime::{Builder, Runtime};

use crate::common::{Lamp, boot_of, code, create_lamp, create_map, eventually, plain};

/// Runs the body as `#[tokio::test]` would: on a thread and a runtime that end with it.
fn as_a_test(harness: &Harness, body: impl AsyncFnOnce(OwnedCluster) + Send) -> thread::Result<()> {
    let test = || {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { body(harness.lease(&plain()).await.unwrap()).await });
    };
    thread::scope(|scope| scope.spawn(test).join())
}

async fn assert_is_as_new(cluster: &OwnedCluster) {
    assert_eq!(cluster.journal(), []);
    let client = cluster.client().await.unwrap();
    let maps = Api::<ConfigMap>::default_namespaced(client.clone());
    for parameters in [ListParams::default().match_any(), ListParams::default()] {
        assert_eq!(maps.list(&parameters).await.unwrap().items, []);
    }
    assert_eq!(code(create_lamp(&client, "desk", 40).await), Some(404));
}

#[test]
fn the_next_test_gets_the_same_cluster_as_new_whatever_the_last_one_left() {
    let harness = Harness::new().unwrap().keeping_warm(1);
    let outliving = Runtime::new().unwrap();
    let boot = OnceLock::new();
    let old_clients = OnceLock::new();

    let first = as_a_test(&harness, async |cluster| {
        boot.set(boot_of(&cluster).await).unwrap();
        let client = cluster.client().await.unwrap();
        let direct = cluster.direct_client().await.unwrap();
        cluster.install::<Lamp>().await.unwrap();
        create_lamp(&client, "desk", 40).await.unwrap();

        let lists = Fault::builder().verb(Verb::List).status(500);
        cluster.arm(&lists.build().unwrap()).await.unwrap();
        let held = Fault::builder()
            .name("held")
            .delay(Duration::from_secs(3600));
        let held = cluster.arm(&held.build().unwrap()).await.unwrap();
        let sender = client.clone();
        outliving.spawn(async move { create_map(&sender, "held").await });
        for writer in [client.clone(), direct.clone()] {
            outliving.spawn(async move {
                for number in 0.. {
                    create_map(&writer, &format!("map-{number}")).await.ok();
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            });
        }
        eventually("the writers are at work", async || {
            held.fired() == 1 && cluster.journal().len() > 10
        })
        .await;
        old_clients.get_or_init(|| [client, direct]);
        panic::panic_any(Planned);
    });
    assert!(first.unwrap_err().is::<Planned>());

    for _ in 0..3 {
        let next = as_a_test(&harness, async |cluster| {
            assert_eq!(Some(&boot_of(&cluster).await), boot.get());
            for client in old_clients.get().unwrap() {
                assert!(create_map(client, "late").await.is_err());
            }
            assert_is_as_new(&cluster).await;
            cluster.install::<Lamp>().await.unwrap();
            let client = cluster.client().await.unwrap();
            create_lamp(&client, "desk", 40).await.unwrap();
        });
        next.unwrap();
    }
}

/// Tells the first test's panic from a failure.
struct Planned;

#[expect(dead_code, reason = "it only has to compile")]
fn a_cluster_and_its_futures_can_be_spawned(harness: &Harness, cluster: OwnedCluster) {
    fn is_send(_: impl Send) {}
    is_send(harness.lease(&plain()));
    tokio::spawn(async move {
        cluster.install::<Lamp>().await?;
        cluster.install_crd_files("crds").await?;
        cluster.client_as("robot").await?;
        cluster.kubectl().await?;
        cluster.settle().await?;
        cluster.restart().await?;
        cluster.shut_down().await
    });
}
