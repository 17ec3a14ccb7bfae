//! A fault in force: a rule in the proxy, an outage of the control plane, or a load on it.

use std::sync::Arc;

use super::Testbed;
use crate::{
    actors::Load,
    barriers::compacted_caches,
    cluster::{ClusterError, Patience},
    proxy::Rule,
    scenario::verbs::{Fault, Outage},
};

pub(crate) enum ActiveFault {
    Rule(Arc<Rule>),
    /// With the positions of the servers.
    Killed(Vec<usize>),
    PausedEtcd,
    FullEtcd,
    /// With the oldest revision that is left.
    Compaction(i64),
    Load(Load),
}

impl ActiveFault {
    pub fn fired(&self) -> u32 {
        match self {
            Self::Rule(rule) => rule.fired(),
            _ => 1,
        }
    }

    /// Several faults are healed in this order, since each needs those before it to be over.
    pub fn rank_in_healing(&self) -> u8 {
        match self {
            Self::Rule(_) | Self::Compaction(_) | Self::PausedEtcd => 0,
            Self::FullEtcd => 1,
            Self::Killed(_) => 2,
            Self::Load(_) => 3,
        }
    }
}

impl Testbed {
    /// The positions in `chosen`, or without any those of all its API servers.
    pub fn servers_among(&self, chosen: &[usize]) -> Vec<usize> {
        if chosen.is_empty() {
            return (0..self.cluster.servers.len()).collect();
        }
        chosen.to_vec()
    }

    /// `servers` are those to kill, if not all.
    pub async fn inject(
        &self,
        fault: &Fault,
        servers: &[usize],
    ) -> Result<ActiveFault, ClusterError> {
        let cluster = &self.cluster;
        Ok(match fault.control_plane {
            None => ActiveFault::Rule(self.proxy.rules().add(fault.clone())),
            Some(Outage::Kill) => {
                let servers = self.servers_among(servers);
                for server in &servers {
                    cluster.kill(*server).await?;
                }
                ActiveFault::Killed(servers)
            }
            Some(Outage::PauseEtcd) => {
                cluster.pause_etcd(true).await?;
                ActiveFault::PausedEtcd
            }
            Some(Outage::EtcdNoSpace) => {
                self.spoil();
                cluster.fill_etcd(true).await?;
                ActiveFault::FullEtcd
            }
            Some(Outage::CompactEtcd) => {
                self.spoil();
                ActiveFault::Compaction(cluster.etcd.compact().await?)
            }
        })
    }

    /// Waits until clients meet the fault. Only a compaction takes time to reach them.
    pub async fn until_felt(&self, fault: &ActiveFault) -> Result<(), ClusterError> {
        if let ActiveFault::Compaction(revision) = *fault {
            let felt = compacted_caches(&self.cluster, revision).await;
            felt.map_err(ClusterError::Reach)?;
        }
        Ok(())
    }

    pub async fn heal(&self, fault: ActiveFault) -> Result<(), ClusterError> {
        let cluster = &self.cluster;
        match fault {
            ActiveFault::Rule(rule) => self.proxy.rules().remove(&rule),
            ActiveFault::Killed(servers) => {
                for server in servers {
                    let settings = cluster.servers[server].settings();
                    self.restart(server, settings, Patience::Full).await?;
                    let served = self.barriers.after_restart(cluster, server).await;
                    served.map_err(ClusterError::Reach)?;
                }
            }
            ActiveFault::PausedEtcd => cluster.pause_etcd(false).await?,
            ActiveFault::FullEtcd => cluster.fill_etcd(false).await?,
            ActiveFault::Compaction(_) => {}
            ActiveFault::Load(load) => load.finish().await,
        }
        Ok(())
    }
}
