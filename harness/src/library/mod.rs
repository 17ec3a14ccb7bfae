//! The public API, for Rust tests: stable signatures over the layers below, which it runs on a
//! runtime of its own.

mod cluster;
mod control_plane;
mod crds;
mod error;
mod fault;
mod harness;
mod journal;
mod runtime;
mod scenario;
mod spec;
mod tenancy;

pub use self::{
    cluster::{ArmedFault, Cluster, OwnedCluster},
    error::{Error, ErrorKind},
    fault::{Fault, FaultBuilder, Outage},
    harness::Harness,
    journal::{JournalEntry, Target, Verb},
    scenario::{Replay, Scenario},
    spec::ClusterSpec,
};
