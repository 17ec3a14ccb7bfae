//! Real clusters, on either of two back ends. Steps never learn which one they run on.

mod backend;
mod checkpoint;
mod connections;
mod egress;
mod error;
mod flags;
mod health;
pub(crate) mod kind;
mod process;
mod running;

pub(crate) use self::{
    backend::Backend,
    checkpoint::{Checkpoint, changes_while_idle},
    connections::{Credentials, Host},
    error::ClusterError,
    health::Health,
    running::Cluster,
};
