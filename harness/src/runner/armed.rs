//! A fault in force: a rule in the proxy, or an outage of the control plane.

use std::sync::Arc;

use super::Stage;
use crate::{
    cluster::ClusterError,
    proxy::Rule,
    scenario::verbs::{Fault, Outage},
};

pub(crate) struct Armed {
    pub name: String,
    kind: Kind,
}

enum Kind {
    Rule(Arc<Rule>),
    Outage(Outage),
}

impl Armed {
    pub async fn new(stage: &Stage, fault: &Fault) -> Result<Self, ClusterError> {
        let name = fault.name().to_owned();
        let Some(outage) = fault.control_plane else {
            return Ok(Self {
                name,
                kind: Kind::Rule(stage.proxy.rules().add(fault.clone())),
            });
        };
        stage.spoil();
        match outage {
            Outage::Kill => stage.cluster.kill().await?,
            Outage::PauseEtcd => stage.cluster.pause_etcd(true).await?,
            Outage::CompactEtcd => stage
                .cluster
                .etcd
                .compact()
                .await
                .map_err(|error| ClusterError::Reach(error.into()))?,
        }

        Ok(Self {
            name,
            kind: Kind::Outage(outage),
        })
    }

    pub fn fired(&self) -> u32 {
        if let Kind::Rule(rule) = &self.kind {
            rule.fired()
        } else {
            1
        }
    }

    /// Ends it if it is a rule. An outage stays.
    pub fn lift_rule(&self, stage: &Stage) {
        if let Kind::Rule(rule) = &self.kind {
            stage.proxy.rules().remove(rule);
        }
    }

    pub async fn heal(&self, stage: &Stage) -> Result<(), ClusterError> {
        match &self.kind {
            Kind::Rule(_) => self.lift_rule(stage),
            Kind::Outage(Outage::Kill) => {
                stage.restart(stage.minor()).await?;
                stage
                    .barriers
                    .after_restart(&stage.cluster)
                    .await
                    .map_err(ClusterError::Reach)?;
            }
            Kind::Outage(Outage::PauseEtcd) => {
                stage.cluster.pause_etcd(false).await?;
            }
            Kind::Outage(Outage::CompactEtcd) => {}
        }
        Ok(())
    }
}
