//! skewer beside the same cases as kubectl scripts, each on a fresh control plane or kind node.
//!
//! The scripts are what `skewer export` writes. kind is measured only if `SKEWER_NODE_IMAGE` is
//! set.

mod common;

use std::{path::Path, process::Command, time::Instant};

use common::{Result, skewer, timed};
use futures::{StreamExt, TryStreamExt, stream};
use skewer::{Harness, Minor};

/// The version bump under server-side apply, and cases that need nothing but kubectl.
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

/// The seconds that the exported scripts take, each on a fresh cluster.
async fn scripts(harness: &Harness, exports: &Path, path: &str, at_once: usize) -> Result<f64> {
    let one = async |case: &str| -> Result<()> {
        let cluster = harness.start(Minor::new(34)).await?;
        let kubeconfig = exports.join(case).join("kubeconfig");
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

fn seconds(command: &mut Command) -> Result<f64> {
    let (seconds, _) = timed(command, &[0])?;
    Ok(seconds)
}

/// `PATH`, with the folder of skewer's kubectl in front.
fn path_with_kubectl() -> Result<String> {
    let (_, output) = timed(&mut skewer(&["fetch", "--component", "kubectl"]), &[0])?;
    let kubectl = String::from_utf8(output.stdout)?;
    let folder = kubectl.trim().trim_end_matches("/kubectl");
    Ok(format!("{folder}:{}", std::env::var("PATH")?))
}

/// Prints the time of a bare boot, and of single cases on a cold and on a warm cluster.
async fn measure_single_cases(harness: &Harness) -> Result<()> {
    let boot = median(async || {
        let started = Instant::now();
        harness.start(Minor::new(34)).await?.shut_down().await?;
        Ok(started.elapsed().as_secs_f64())
    })
    .await?;
    println!("(d) a bare boot: {boot:.2} s");
    for case in ["status-ratcheting", "ssa-version-bump"] {
        let folder = format!("scenarios/{case}");
        let cold = median(async || seconds(&mut skewer(&["run", &folder]))).await?;
        let many = seconds(&mut skewer(&["run", &folder, "--repeat", "11"]))?;
        println!(
            "{case}: cold {cold:.2} s, {:.2} × (d); warm {:.2} s, reset included",
            cold / boot,
            (many - cold) / 10.0
        );
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let exports = tempfile::tempdir()?;
    let cores = std::thread::available_parallelism()?.get();
    let files = CASES.map(|case| format!("scenarios/{case}/scenario.yaml"));
    for (case, file) in CASES.iter().zip(&files) {
        let out = exports.path().join(case);
        timed(skewer(&["export", file, "--out"]).arg(out), &[0])?;
    }
    timed(skewer(&["fetch"]).args(&files), &[0])?;
    let path = path_with_kubectl()?;

    let harness = Harness::new()?;
    measure_single_cases(&harness).await?;

    let mut ours = 0.0;
    for jobs in [1, cores] {
        let arguments = ["run", "--jobs", &jobs.to_string()];
        ours = median(async || seconds(skewer(&arguments).args(&files))).await?;
        let theirs = scripts(&harness, exports.path(), &path, jobs).await?;
        println!(
            "{} cases, {jobs} at once: (c) skewer {ours:.1} s; (a) scripts {theirs:.1} s, \
             {:.1} × (c)",
            CASES.len(),
            theirs / ours
        );
    }
    match std::env::var("SKEWER_NODE_IMAGE") {
        Ok(image) => {
            let kind = Harness::new()?.on_kind(Some(&image));
            let on_kind = scripts(&kind, exports.path(), &path, 1).await?;
            println!(
                "(b) scripts on kind, 1 at once: {on_kind:.1} s, {:.1} × (c) with {cores} at once",
                on_kind / ours
            );
        }
        Err(_) => println!("(b) was not measured: SKEWER_NODE_IMAGE is not set"),
    }
    Ok(())
}
