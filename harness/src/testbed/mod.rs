//! A cluster with all that skewer puts around it, and the pool that lends such testbeds out.

mod faults;
mod lease;
mod log;
mod pool;
mod reset;
mod resources;

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use self::resources::Resources;
pub(crate) use self::{faults::ActiveFault, lease::Lease, pool::Pool, reset::TestbedCheckpoint};
use crate::{
    actors::Controllers,
    barriers::Barriers,
    cluster::{Cluster, ClusterError},
    fixtures::Fixture,
    model::Minor,
    proxy::Proxy,
    scenario::ClusterSpec,
};

pub(crate) struct Testbed {
    pub proxy: Proxy,
    pub cluster: Cluster,
    pub barriers: Barriers,
    pub controllers: Arc<Controllers>,
    /// By name.
    pub fixtures: tokio::sync::Mutex<BTreeMap<String, Fixture>>,
    resources: Mutex<Resources>,
    /// How much of the server's log is from before the scenario began.
    log_start: Mutex<usize>,
    as_booted: TestbedCheckpoint,
    /// Without its version, which is the cluster's to tell.
    spec: ClusterSpec,
    is_spoilt: AtomicBool,
}

fn without_version(spec: &ClusterSpec) -> ClusterSpec {
    ClusterSpec {
        version: None,
        ..spec.clone()
    }
}

impl Testbed {
    async fn new(cluster: Cluster, spec: &ClusterSpec) -> Result<Self, ClusterError> {
        let controllers = Arc::new(Controllers::new(&cluster));
        let proxy = Proxy::start(&cluster, controllers.clone()).await?;
        let as_booted = TestbedCheckpoint::take(&cluster, Resources::default()).await;
        Ok(Self {
            proxy,
            cluster,
            barriers: Barriers::default(),
            controllers,
            fixtures: Default::default(),
            resources: Mutex::default(),
            log_start: Mutex::default(),
            as_booted: as_booted.map_err(ClusterError::Reach)?,
            spec: without_version(spec),
            is_spoilt: AtomicBool::new(false),
        })
    }

    pub async fn restart(&self, minor: Minor) -> Result<(), ClusterError> {
        self.spoil();
        self.cluster.restart(minor).await
    }

    /// Whether it has real controllers, which reach the server past the proxy.
    pub fn has_controller_manager(&self) -> bool {
        !self.spec.controllers.is_empty() || self.spec.node
    }

    fn is_of(&self, spec: &ClusterSpec, minor: Minor) -> bool {
        self.cluster.minor() == minor && self.spec == without_version(spec)
    }

    /// Keeps it from being used again.
    fn spoil(&self) {
        self.is_spoilt.store(true, Ordering::Relaxed);
    }

    fn can_be_reset(&self) -> bool {
        // Real controllers and pods keep state of their own, which a reset cannot reach.
        !self.has_controller_manager()
            && !self.is_spoilt.load(Ordering::Relaxed)
            && !self.cluster.health.is_out()
            && !self.proxy.saw_lasting_write()
    }
}
