//! Every scenario as a test of its own, against the snapshots that `skewer run` uses.
//!
//! `SKEWER_TEST_K8S=1.31` picks another minor.

use std::path::{Path, PathBuf};

use rstest::rstest;
use skewer::{Harness, Minor, Scenario, Snapshots};

type TestResult = Result<(), Box<dyn std::error::Error>>;

async fn replay(path: &Path, snapshots: &str) -> TestResult {
    let minor: Minor = std::env::var("SKEWER_TEST_K8S").as_deref().unwrap_or("1.34").parse()?;
    let (harness, scenario) = (Harness::new()?, Scenario::load(path)?);
    if let Some(reason) = harness.reason_to_skip(&scenario, minor) {
        return Err(format!("{} cannot run on {minor}: {reason}", scenario.name()).into());
    }
    let replay = harness.replay(&scenario, minor).await?;
    assert!(replay.unmet().is_empty(), "{:#?}", replay.unmet());

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(snapshots);
    let name = Snapshots::new(&folder).insta_name(scenario.name(), (!scenario.is_pinned()).then_some(minor))?;
    insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, replay.transcript());
    });
    Ok(())
}

#[rstest]
#[tokio::test(flavor = "multi_thread")]
async fn report(
    #[base_dir = "../scenarios"]
    #[files("**/*scenario.yaml")]
    path: PathBuf,
) -> TestResult {
    replay(&path, "../snapshots").await
}

/// Scenarios that are about skewer's verbs and barriers, not about a bug in Kubernetes.
#[rstest]
#[tokio::test(flavor = "multi_thread")]
async fn language(
    #[base_dir = "tests/language"]
    #[files("*.scenario.yaml")]
    path: PathBuf,
) -> TestResult {
    replay(&path, "tests/language/snapshots").await
}
