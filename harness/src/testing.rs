//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

use serde_json::Value;

use crate::{
    model::Call,
    proxy::{ObjectState, Write},
    scenario::{Problem, Scenario, Source},
};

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

/// The head of a request such as `GET /api`.
pub(crate) fn request_head(line: &str) -> http::request::Parts {
    let (method, uri) = line.split_once(' ').expect("a method and a path");
    let request = http::Request::builder().method(method).uri(uri).body(());
    request.expect("a valid request").into_parts().0
}

pub(crate) fn present(object: Value) -> ObjectState {
    ObjectState::Present(object.to_string().as_bytes().into())
}

/// A write such as `PUT /api/v1/nodes/a` that succeeded.
pub(crate) fn write(line: &str, before: ObjectState, after: ObjectState) -> Write {
    Write {
        call: Call::parse(&request_head(line), &[]).expect("a request for a resource"),
        code: Some(http::StatusCode::OK),
        warnings: Vec::new(),
        finished: std::time::Instant::now(),
        before: Some(before),
        after: Some(after),
        simulated: None,
    }
}
