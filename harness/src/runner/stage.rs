//! A cluster with all that skewer puts around it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::{
    api::{Resource, barriers::Barriers},
    cluster::{Access, Cluster, ClusterError},
    fixtures::Fixture,
    proxy::Proxy,
    sync::Locked,
    version::Minor,
};

pub(crate) struct Stage {
    pub proxy: Proxy,
    pub barriers: Barriers,
    pub access: Arc<Access>,
    pub cluster: tokio::sync::Mutex<Box<dyn Cluster>>,
    pub fixtures: tokio::sync::Mutex<BTreeMap<String, Fixture>>,
    /// What discovery last said, by `apiVersion` and `kind`.
    pub resources: Mutex<BTreeMap<(String, String), Resource>>,
    minor: Mutex<Minor>,
    /// How much of the server's log is from before the scenario began.
    log_start: usize,
}

impl Stage {
    pub(super) async fn new(cluster: Box<dyn Cluster>, minor: Minor) -> Result<Self, ClusterError> {
        let access = cluster.access().clone();
        Ok(Self {
            proxy: Proxy::start(access.clone()).await?,
            barriers: Barriers::new(access.clone()),
            access,
            log_start: cluster.log().await?.len(),
            cluster: cluster.into(),
            fixtures: Default::default(),
            resources: Mutex::default(),
            minor: minor.into(),
        })
    }

    /// The version it runs now.
    pub fn minor(&self) -> Minor {
        *self.minor.locked()
    }

    pub async fn restart(&self, minor: Minor) -> Result<(), ClusterError> {
        self.cluster.lock().await.restart(minor).await?;
        *self.minor.locked() = minor;
        self.access.health.set_out(false);
        Ok(())
    }

    /// What the API server has logged since the scenario began.
    pub async fn log(&self) -> Result<String, ClusterError> {
        let mut log = self.cluster.lock().await.log().await?;
        Ok(log.split_off(log.floor_char_boundary(self.log_start)))
    }

    pub(super) async fn shut_down(self) -> Result<(), ClusterError> {
        self.cluster.into_inner().shut_down().await
    }
}
