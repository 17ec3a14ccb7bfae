//! Real clusters, on either of two back ends. Steps never learn which one they run on.

mod api_server;
mod backend;
mod checkpoint;
mod connections;
mod egress;
mod error;
mod flags;
mod health;
pub(crate) mod kind;
mod process;
mod readiness;
mod running;

pub(crate) use self::{
    api_server::{ApiServer, Settings, in_turn},
    backend::Backend,
    checkpoint::{Checkpoint, changes_while_idle, forget_boot_events},
    connections::{Credentials, Host},
    error::{ClusterError, fatal_lines},
    health::Health,
    readiness::{Patience, Unready},
    running::Cluster,
};
