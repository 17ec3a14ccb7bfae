//! What the idle proxy adds to a request, and whether it grows under a long watch.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{Patch, PatchParams, WatchParams},
};
use serde_json::json;
use skewer::{Harness, Minor};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const REQUESTS: usize = 2000;
const EVENTS: usize = 6000;
const EVENT_BYTES: usize = 16 << 10;

async fn write(maps: &Api<ConfigMap>, text: String) -> Result<()> {
    let object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "subject"},
        "data": {"text": text},
    });
    maps.patch(
        "subject",
        &PatchParams::apply("bench"),
        &Patch::Apply(object),
    )
    .await?;
    Ok(())
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// The memory of this process, which the proxy runs in.
fn resident_mib() -> Result<f64> {
    let output = std::process::Command::new("ps")
        .args(["-o", "rss=", "-p", &std::process::id().to_string()])
        .output()?;
    Ok(String::from_utf8(output.stdout)?.trim().parse::<f64>()? / 1024.0)
}

async fn time_request(maps: &Api<ConfigMap>, verb: &str, number: usize) -> Result<Duration> {
    let started = Instant::now();
    if verb == "get" {
        maps.get("subject").await?;
    } else {
        write(maps, number.to_string()).await?;
    }
    Ok(started.elapsed())
}

async fn measure_latency(direct: &Api<ConfigMap>, proxied: &Api<ConfigMap>) -> Result<()> {
    for verb in ["get", "apply"] {
        let mut direct_times = Vec::new();
        let mut proxied_times = Vec::new();
        // In turns, so that both meet the same load.
        for round in 0..REQUESTS {
            direct_times.push(time_request(direct, verb, 2 * round).await?);
            proxied_times.push(time_request(proxied, verb, 2 * round + 1).await?);
        }
        let without = median_ms(direct_times);
        let with = median_ms(proxied_times);
        println!(
            "{verb:<5} median of {REQUESTS}: direct {without:.2} ms, proxied {with:.2} ms, \
             added {:.2} ms",
            with - without
        );
    }
    Ok(())
}

async fn measure_watch(direct: &Api<ConfigMap>, proxied: &Api<ConfigMap>) -> Result<()> {
    let mut events = proxied
        .watch(&WatchParams::default().disable_bookmarks(), "0")
        .await?
        .boxed();
    for event in 1..=EVENTS {
        write(direct, format!("{event:EVENT_BYTES$}")).await?;
        events.try_next().await?.ok_or("the watch ended")?;
        if event % (EVENTS / 4) == 0 {
            println!(
                "watch after {event} events ({} MiB): {:.1} MiB resident",
                (event * EVENT_BYTES) >> 20,
                resident_mib()?
            );
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let harness = Harness::new()?;
    let cluster = harness.start(Minor::new(34)).await?;
    let direct = Api::<ConfigMap>::default_namespaced(cluster.direct_client().await?);
    let proxied = Api::<ConfigMap>::default_namespaced(cluster.client().await?);
    write(&direct, String::new()).await?;

    measure_latency(&direct, &proxied).await?;
    measure_watch(&direct, &proxied).await?;
    Ok(cluster.shut_down().await?)
}
