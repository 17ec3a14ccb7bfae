//! The choice of back end.

use std::{collections::BTreeSet, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::{
    Cluster, ClusterError,
    kind::{Images, KindControlPlane},
    process::{self, ProcessControlPlane},
};
use crate::{
    model::Minor,
    scenario::ClusterSpec,
    tools::{Need, Tools},
};

/// What clusters are made of.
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
        (spec.node && matches!(self, Self::Process))
            .then_some("it has `node: true`, which needs --backend kind")
    }

    /// The binaries that a cluster needs at this minor.
    pub fn needs(&self, spec: &ClusterSpec, minor: Minor) -> Vec<Need> {
        match self {
            Self::Process => process::needs(spec, minor),
            Self::Kind(_) => Vec::new(),
        }
    }

    /// Gets what else it needs for these minors, so that no step has to wait for it.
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

    /// Takes the token rather than being dropped on interrupt, since Docker is cleaned asynchronously.
    pub async fn boot(
        &self,
        spec: &ClusterSpec,
        minor: Minor,
        tools: &Arc<Tools>,
        interrupt: &CancellationToken,
    ) -> Result<Cluster, ClusterError> {
        Ok(match self {
            Self::Process => {
                let booted = interrupt
                    .run_until_cancelled(ProcessControlPlane::boot(spec, minor, tools))
                    .await;
                Cluster::new(booted.ok_or(ClusterError::Interrupted)??, minor)
            }
            Self::Kind(images) => Cluster::new(
                KindControlPlane::boot(spec, minor, images, interrupt).await?,
                minor,
            ),
        })
    }
}
