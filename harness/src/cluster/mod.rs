//! Real control planes behind one interface. Steps never learn which back end they run on.

mod access;
mod backend;
mod checkpoint;
mod error;
mod etcd;
mod flags;
pub(crate) mod kind;
mod process;

use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use self::{
    access::{Access, Host},
    backend::Backend,
    checkpoint::Checkpoint,
    error::ClusterError,
    etcd::{Etcd, EtcdError},
};
use crate::version::Minor;

#[async_trait]
pub(crate) trait Cluster: Send + Sync {
    /// How to reach the API server and etcd. It stays the same across restarts.
    fn access(&self) -> &Arc<Access>;

    /// Replaces the control plane with one of `minor`, on the same etcd, and waits until it is ready.
    async fn restart(&mut self, minor: Minor) -> Result<(), ClusterError>;

    /// Kills all of the control plane but etcd. `restart` brings it back.
    async fn kill(&mut self) -> Result<(), ClusterError>;

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError>;

    /// Fails, with the log lines that say why, if a server has died on its own.
    async fn check_alive(&mut self) -> Result<(), ClusterError>;

    /// Every line that the API server has logged so far, across restarts.
    async fn log(&self) -> Result<String, ClusterError>;

    /// Stops everything and removes what was made for it.
    async fn shut_down(&mut self) -> Result<(), ClusterError>;
}
