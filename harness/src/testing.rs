//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::scenario::{Problem, Scenario, Source};

/// Property tests try the same cases on every run.
pub(crate) fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A scenario from the text after its first two lines.
pub(crate) fn scenario(body: &str) -> Result<Scenario, Problem> {
    let text = format!("apiVersion: skewer/v1\nkind: Scenario\n{body}");
    Scenario::from_source("test".to_owned(), Source::new("test.scenario.yaml", text))
}
