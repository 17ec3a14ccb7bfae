//! Replays a scenario that a test spells out.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

use std::{fs, sync::LazyLock};

use skewer::{Harness, Minor, Problem, Replay, Scenario};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub const MINOR: Minor = Minor::new(34);
pub const LAMP_CRD: &str = include_str!("../language/lamp-crd.yaml");

pub static SHARED: LazyLock<(Runtime, Harness)> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    (
        Runtime::new().unwrap(),
        Harness::new().unwrap().keeping_warm(threads),
    )
});

/// `body` is the scenario after its first two lines. The folder must outlive the scenario.
pub fn load(body: &str, files: &[(&str, &str)]) -> (TempDir, Result<Scenario, Problem>) {
    let folder = tempfile::tempdir().unwrap();
    let scenario = format!("apiVersion: skewer/v1\nkind: Scenario\n{body}\n");
    let usual = [
        ("one.scenario.yaml", &*scenario),
        ("lamp-crd.yaml", LAMP_CRD),
    ];
    for (name, text) in usual.iter().chain(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let scenario = Scenario::load(folder.path().join("one.scenario.yaml"));
    (folder, scenario)
}

pub fn replay(body: &str, files: &[(&str, &str)]) -> Replay {
    let (_folder, scenario) = load(body, files);
    let (runtime, harness) = &*SHARED;
    runtime
        .block_on(harness.replay(&scenario.unwrap(), MINOR))
        .unwrap()
}

/// The transcript of a scenario that must pass.
#[track_caller]
pub fn passes_with(body: &str, files: &[(&str, &str)]) -> String {
    let replay = replay(body, files);
    assert!(
        replay.unmet().is_empty(),
        "{:#?}\n{}",
        replay.unmet(),
        replay.transcript()
    );
    replay.transcript().to_owned()
}

#[track_caller]
pub fn passes(body: &str) -> String {
    passes_with(body, &[])
}

/// Checks that the scenario has exactly these problems, each known by a part of its message.
#[track_caller]
pub fn fails(body: &str, expected: &[&str]) {
    let replay = replay(body, &[]);
    let unmet = replay.unmet();
    let is_each_there = unmet
        .iter()
        .zip(expected)
        .all(|(it, part)| it.message().contains(part));
    assert!(
        is_each_there && unmet.len() == expected.len(),
        "{unmet:#?}\n{}",
        replay.transcript()
    );
}

#[track_caller]
pub fn assert_has(transcript: &str, parts: &[&str]) {
    for part in parts {
        assert!(
            transcript.contains(part),
            "`{part}` is not in:\n{transcript}"
        );
    }
}
