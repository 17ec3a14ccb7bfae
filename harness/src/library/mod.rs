//! The public API, for Rust tests. It adds nothing to the layers below but stable signatures.

mod cluster;
mod harness;

pub use self::{
    cluster::{ArmedFault, Cluster, Fault},
    harness::{Error, Harness, Replay},
};
