//! Tests Kubernetes controllers, charts and CRDs on real API servers, with faults.
//!
//! A test leases a [`Cluster`], installs its CRDs, and gives its controller a [`kube::Client`]
//! whose requests can be made to fail, and are all in the [journal](Cluster::journal):
//!
//! ```no_run
//! # async fn test() -> Result<(), Box<dyn std::error::Error>> {
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use skewer::{ClusterSpec, Fault, Harness, Minor, Verb};
//!
//! let cluster = Harness::shared()?.lease(&ClusterSpec::new(Minor::new(34))).await?;
//! cluster.arm(&Fault::builder().verb(Verb::List).status(429).build()?).await?;
//!
//! let maps = kube::Api::<ConfigMap>::default_namespaced(cluster.client().await?);
//! assert!(maps.list(&Default::default()).await.is_err());
//! assert_eq!(cluster.journal()[0].status, Some(429));
//! # Ok(())
//! # }
//! ```
//!
//! It also runs the scenarios of the `skewer` binary, against the same snapshot files:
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

// The engine has parts that only the commands use. A build with them finds what is really dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod actors;
mod api;
mod barriers;
#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cluster;
mod explore;
#[cfg(feature = "cli")]
mod export;
mod fixtures;
mod library;
mod model;
mod proxy;
mod record;
#[cfg(feature = "cli")]
mod recorder;
#[cfg(feature = "cli")]
mod report;
mod scenario;
mod schedule;
#[cfg(feature = "cli")]
mod shrink;
mod steps;
#[cfg(feature = "cli")]
mod suite;
mod support;
mod testbed;
#[cfg(test)]
mod testing;
mod tools;
mod transcript;

pub use self::{
    library::{
        ArmedFault, Cluster, ClusterSpec, Error, ErrorKind, Fault, FaultBuilder, Harness,
        JournalEntry, Outage, OwnedCluster, Replay, Scenario, Target, Verb,
    },
    model::{Minor, VersionError},
    scenario::Problem,
    transcript::{SnapshotError, Snapshots},
};

/// Compiles the manual's examples. Only doctests read the file, so a package builds without it.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
