//! Replays Kubernetes upgrade failures on real API servers, and snapshots what happened.
//!
//! Most users want the `skewer` binary. This library runs the same scenarios from a Rust test,
//! against the same snapshot files:
//!
//! ```no_run
//! # async fn test() -> Result<(), Box<dyn std::error::Error>> {
//! use skewer::{Harness, Minor, Scenario, Snapshots};
//!
//! let scenario = Scenario::load("scenarios/ssa-version-bump")?;
//! let minor = Minor::new(34);
//! let replay = Harness::new()?.replay(&scenario, minor).await?;
//! assert!(replay.unmet().is_empty(), "{:#?}", replay.unmet());
//!
//! let name = Snapshots::new("snapshots").insta_name(scenario.name(), Some(minor))?;
//! insta::with_settings!({snapshot_path => "../snapshots", prepend_module_to_snapshot => false}, {
//!     insta::assert_snapshot!(name, replay.transcript());
//! });
//! # Ok(())
//! # }
//! ```

mod actors;
mod api;
mod barriers;
mod check;
#[doc(hidden)]
pub mod cli;
mod cluster;
mod explore;
mod export;
mod fixtures;
mod library;
mod model;
mod proxy;
mod record;
mod recorder;
mod report;
mod scenario;
mod schedule;
mod shrink;
mod steps;
mod suite;
mod support;
mod testbed;
#[cfg(test)]
mod testing;
mod tools;
mod transcript;

pub use self::{
    library::{ArmedFault, Cluster, Error, Fault, Harness, Replay},
    model::{Minor, VersionError},
    scenario::{Problem, Scenario},
    transcript::{SnapshotError, Snapshots},
};
