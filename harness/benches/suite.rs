//! skewer beside the same cases as kubectl scripts, each on a fresh control plane or kind node.
//!
//! The scripts are what `skewer export` writes. kind is measured only if `SKEWER_NODE_IMAGE` is set.

mod common;

use std::{path::Path, process::Command, time::Instant};

use common::{Result, skewer, timed};
use futures::{StreamExt, TryStreamExt, stream};
use skewer::{Harness, Minor};

/// Founding report 1, and cases that need nothing but kubectl.
const CASES: [&str; 9] = [
    "ssa-version-bump",
    "atomic-to-map-list",
    "csa-to-ssa-orphan",
    "duplicate-env-key",
    "empty-object-becomes-null",
    "managedfields-removed-version",
    "selectable-fields-skew",
    "status-ratcheting",
    "stored-versions-block",
];
const ROUNDS: usize = 3;

async fn median(mut measure: impl AsyncFnMut() -> Result<f64>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(measure().await?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}

async fn scripts(harness: &Harness, exports: &Path, path: &str, at_once: usize) -> Result<f64> {
    let one = async |case: &str| -> Result<()> {
        let (cluster, kubeconfig) = (
            harness.start(Minor::new(34)).await?,
            exports.join(case).join("kubeconfig"),
        );
        std::fs::write(&kubeconfig, cluster.kubeconfig())?;
        let mut script = Command::new(exports.join(case).join("repro.sh"));
        script.env("KUBECONFIG", kubeconfig).env("PATH", path);
        let output = tokio::process::Command::from(script).output().await?;
        if !String::from_utf8_lossy(&output.stdout).contains(" serverside-applied") {
            return Err(format!("{case}: {output:?}").into());
        }
        Ok(cluster.shut_down().await?)
    };
    let started = Instant::now();
    stream::iter(CASES)
        .map(one)
        .buffer_unordered(at_once)
        .try_collect::<()>()
        .await?;
    Ok(started.elapsed().as_secs_f64())
}

#[tokio::main]
async fn main() -> Result<()> {
    let (exports, cores) = (
        tempfile::tempdir()?,
        std::thread::available_parallelism()?.get(),
    );
    let folders = CASES.map(|case| format!("scenarios/{case}/scenario.yaml"));
    for (case, folder) in CASES.iter().zip(&folders) {
        timed(
            skewer(&["export", folder, "--out"]).arg(exports.path().join(case)),
            &[0],
        )?;
    }
    timed(skewer(&["fetch"]).args(&folders), &[0])?;
    let kubectl = String::from_utf8(
        timed(&mut skewer(&["fetch", "--component", "kubectl"]), &[0])?
            .1
            .stdout,
    )?;
    let path = format!(
        "{}:{}",
        kubectl.trim().trim_end_matches("/kubectl"),
        std::env::var("PATH")?
    );

    let harness = Harness::new()?;
    let boot = median(async || {
        let started = Instant::now();
        harness.start(Minor::new(34)).await?.shut_down().await?;
        Ok(started.elapsed().as_secs_f64())
    });
    let boot = boot.await?;
    println!("(d) a bare boot: {boot:.2} s");
    for case in ["status-ratcheting", "ssa-version-bump"] {
        let folder = format!("scenarios/{case}");
        let cold = median(async || Ok(timed(&mut skewer(&["run", &folder]), &[0])?.0)).await?;
        let many = timed(&mut skewer(&["run", &folder, "--repeat", "11"]), &[0])?.0;
        println!(
            "{case}: cold {cold:.2} s, {:.2} × (d); warm {:.2} s, reset included",
            cold / boot,
            (many - cold) / 10.0
        );
    }

    let mut ours = 0.0;
    for jobs in [1, cores] {
        ours = median(async || {
            Ok(timed(
                skewer(&["run", "--jobs", &jobs.to_string()]).args(&folders),
                &[0],
            )?
            .0)
        })
        .await?;
        let theirs = scripts(&harness, exports.path(), &path, jobs).await?;
        println!(
            "{} cases, {jobs} at once: (c) skewer {ours:.1} s; (a) scripts {theirs:.1} s, {:.1} × (c)",
            CASES.len(),
            theirs / ours
        );
    }
    match std::env::var("SKEWER_NODE_IMAGE") {
        Ok(image) => {
            let on_kind = scripts(
                &Harness::new()?.on_kind(Some(&image)),
                exports.path(),
                &path,
                1,
            )
            .await?;
            println!(
                "(b) scripts on kind, 1 at once: {on_kind:.1} s, {:.1} × (c) with {cores} at once",
                on_kind / ours
            );
        }
        Err(_) => println!("(b) was not measured: SKEWER_NODE_IMAGE is not set"),
    }
    Ok(())
}
