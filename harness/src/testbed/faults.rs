//! A fault in force: a rule in the proxy, or an outage of the control plane.

use std::sync::Arc;

use super::Testbed;
use crate::{
    barriers::compacted_caches,
    cluster::ClusterError,
    proxy::Rule,
    scenario::verbs::{Fault, Outage},
};

pub(crate) enum ActiveFault {
    Rule(Arc<Rule>),
    Outage(Outage),
    /// With the oldest revision that is left.
    Compaction(i64),
}

impl ActiveFault {
    pub fn fired(&self) -> u32 {
        match self {
            Self::Rule(rule) => rule.fired(),
            Self::Outage(_) | Self::Compaction(_) => 1,
        }
    }
}

impl Testbed {
    pub async fn inject(&self, fault: &Fault) -> Result<ActiveFault, ClusterError> {
        let Some(outage) = fault.control_plane else {
            return Ok(ActiveFault::Rule(self.proxy.rules().add(fault.clone())));
        };
        self.spoil();
        match outage {
            Outage::Kill => self.cluster.kill().await?,
            Outage::PauseEtcd => self.cluster.pause_etcd(true).await?,
            Outage::CompactEtcd => {
                let compacted = self.cluster.etcd.compact().await;
                let revision = compacted.map_err(|error| ClusterError::Reach(error.into()))?;
                return Ok(ActiveFault::Compaction(revision));
            }
        }
        Ok(ActiveFault::Outage(outage))
    }

    /// Waits until clients meet the fault. Only a compaction takes time to reach them.
    pub async fn until_felt(&self, fault: &ActiveFault) -> Result<(), ClusterError> {
        if let ActiveFault::Compaction(revision) = *fault {
            let felt = compacted_caches(&self.cluster, &self.spec, revision).await;
            felt.map_err(ClusterError::Reach)?;
        }
        Ok(())
    }

    pub async fn heal(&self, fault: &ActiveFault) -> Result<(), ClusterError> {
        match fault {
            ActiveFault::Rule(rule) => self.proxy.rules().remove(rule),
            ActiveFault::Outage(Outage::Kill) => {
                self.restart(self.cluster.minor()).await?;
                let served = self.barriers.after_restart(&self.cluster).await;
                served.map_err(ClusterError::Reach)?;
            }
            ActiveFault::Outage(Outage::PauseEtcd) => self.cluster.pause_etcd(false).await?,
            ActiveFault::Outage(Outage::CompactEtcd) | ActiveFault::Compaction(_) => {}
        }
        Ok(())
    }
}
