//! The choice of back end.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use tokio_util::sync::CancellationToken;

use super::{
    Cluster, ClusterError, Settings,
    kind::{Images, KindControlPlane},
    process::{self, ProcessControlPlane},
};
use crate::{
    model::Minor,
    scenario::ClusterSpec,
    tools::{Need, Tools},
};

/// How clusters are run.
#[derive(Clone, Debug, Default)]
pub(crate) enum Backend {
    /// etcd and kube-apiserver as child processes.
    #[default]
    Process,
    Kind(Images),
}

impl Backend {
    pub fn kind(node_image: Option<&str>) -> Self {
        Self::Kind(Images::new(node_image))
    }

    /// Why this back end cannot give such a cluster.
    pub fn refusal(&self, spec: &ClusterSpec) -> Option<&'static str> {
        match self {
            Self::Process if spec.node => Some("it has `node: true`, which needs --backend kind"),
            Self::Kind(_) if spec.servers.len() > 1 => {
                Some("it has several `servers`, which needs the process back end")
            }
            _ => None,
        }
    }

    /// The binaries that a cluster needs at this minor.
    pub fn needs(&self, spec: &ClusterSpec, minor: Minor) -> Vec<Need> {
        match self {
            Self::Process => process::needs(spec, minor),
            Self::Kind(_) => Vec::new(),
        }
    }

    /// Pulls any node images for these minors, so that no step has to wait for one.
    pub async fn prepare(
        &self,
        minors: &BTreeSet<Minor>,
        tools: &Tools,
    ) -> Result<(), ClusterError> {
        if let Self::Kind(images) = self {
            for &minor in minors {
                images.obtain(minor, tools).await?;
            }
        }
        Ok(())
    }

    /// To interrupt a boot, cancel the token and await the result. Dropping the future blocks the
    /// thread for the clean-up in Docker, and may miss what Docker is still creating.
    pub async fn boot(
        &self,
        spec: &ClusterSpec,
        minor: Minor,
        tools: &Arc<Tools>,
        interrupt: &CancellationToken,
    ) -> Result<Cluster, ClusterError> {
        let started = Instant::now();
        let settings = Settings {
            minor,
            spec: spec.clone(),
        };
        let cluster = match self {
            Self::Process => {
                let control_plane = ProcessControlPlane::boot(&settings, tools, interrupt).await?;
                Cluster::new(control_plane, settings)
            }
            Self::Kind(images) => {
                let boot = KindControlPlane::boot(spec, minor, images, interrupt);
                Cluster::new(Box::pin(boot).await?, settings)
            }
        };
        tracing::info!(backend = self.name(), %minor, elapsed = ?started.elapsed(), "booted");
        // If etcd does not answer, the cluster's first use says so.
        if let Ok(Some(etcd)) = cluster.etcd.release().await {
            tools.check_etcd(etcd, minor);
        }
        Ok(cluster)
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Kind(_) => "kind",
        }
    }
}
