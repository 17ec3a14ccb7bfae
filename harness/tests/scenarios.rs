//! Every scenario as a test of its own, against the snapshots that `skewer run` uses.
//!
//! `SKEWER_TEST_K8S=1.31` picks another minor. The tests share warm clusters, which end with this
//! process.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use rstest::rstest;
use skewer::{Harness, Minor, Scenario, Snapshots};
use tokio::runtime::Runtime;

type TestResult = Result<(), Box<dyn std::error::Error>>;

static SHARED: LazyLock<(Runtime, Harness)> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = Runtime::new().expect("a runtime");
    let harness = Harness::new().expect("a harness").keeping_warm(2 * threads);
    (runtime, harness)
});

fn replay(path: &Path, snapshots: &str) -> TestResult {
    let minor: Minor = std::env::var("SKEWER_TEST_K8S")
        .as_deref()
        .unwrap_or("1.34")
        .parse()?;
    let (runtime, harness) = &*SHARED;
    let scenario = Scenario::load(path)?;
    if let Some(reason) = harness.reason_to_skip(&scenario, minor) {
        return Err(format!("{} cannot run on {minor}: {reason}", scenario.name()).into());
    }
    let replay = runtime.block_on(harness.replay(&scenario, minor))?;
    assert!(replay.unmet().is_empty(), "{:#?}", replay.unmet());

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(snapshots);
    let snapshot_minor = (!scenario.is_pinned()).then_some(minor);
    let name = Snapshots::new(&folder).insta_name(scenario.name(), snapshot_minor)?;
    insta::with_settings!({
        snapshot_path => folder,
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, replay.transcript());
    });
    Ok(())
}

#[rstest]
fn report(
    #[base_dir = "../scenarios"]
    #[files("**/*scenario.yaml")]
    path: PathBuf,
) -> TestResult {
    replay(&path, "../snapshots")
}

/// Scenarios that are about skewer's verbs and barriers, not about a bug in Kubernetes.
#[rstest]
fn language(
    #[base_dir = "tests/language"]
    #[files("*.scenario.yaml")]
    path: PathBuf,
) -> TestResult {
    replay(&path, "tests/language/snapshots")
}
