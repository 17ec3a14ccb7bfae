//! Real control planes behind one interface. Steps never learn which back end they run on.

mod access;
mod error;
mod etcd;
mod flags;
mod process;

use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use self::{
    access::Access,
    error::ClusterError,
    etcd::{Etcd, EtcdError},
};
use crate::{
    scenario::ClusterSpec,
    tools::{Need, Tools},
    version::Minor,
};

#[async_trait]
pub(crate) trait Cluster: Send + Sync {
    /// How to reach the API server and etcd. It stays the same across restarts.
    fn access(&self) -> &Arc<Access>;

    /// Replaces the control plane with one of `minor`, on the same etcd, and waits until it is ready.
    async fn restart(&mut self, minor: Minor) -> Result<(), ClusterError>;

    /// Fails, with the log lines that say why, if a server has died on its own.
    async fn check_alive(&mut self) -> Result<(), ClusterError>;

    /// Every line that the API server has logged so far, across restarts.
    async fn log(&self) -> Result<String, ClusterError>;

    /// Stops everything and removes what was made for it.
    async fn shut_down(&mut self) -> Result<(), ClusterError>;
}

/// What clusters are made of.
#[derive(Clone, Debug, Default)]
pub(crate) enum Backend {
    /// etcd and kube-apiserver as child processes.
    #[default]
    Process,
}

impl Backend {
    /// Why this back end cannot give such a cluster.
    pub fn refusal(&self, spec: &ClusterSpec) -> Option<&'static str> {
        spec.node.then_some("it needs real pods (`node: true`), so --backend kind")
    }

    /// The binaries that a cluster needs at this minor.
    pub fn needs(&self, spec: &ClusterSpec, minor: Minor) -> Vec<Need> {
        process::needs(spec, minor)
    }

    pub async fn boot(
        &self,
        spec: &ClusterSpec,
        minor: Minor,
        tools: &Arc<Tools>,
    ) -> Result<Box<dyn Cluster>, ClusterError> {
        Ok(Box::new(process::ProcessCluster::boot(spec, minor, tools).await?))
    }
}
