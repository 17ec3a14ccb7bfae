//! A cluster with all that skewer puts around it, and the pool that lends such testbeds out.

mod faults;
mod lease;
mod log;
mod pool;
mod reactions;
mod reset;
mod resources;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

pub(crate) use self::{faults::ActiveFault, lease::Lease, pool::Pool, reset::TestbedCheckpoint};
use self::{reactions::Reactions, resources::Resources};
use crate::{
    actors::{Controllers, Workloads},
    barriers::Barriers,
    cluster::{Cluster, ClusterError, Patience, Settings, forget_boot_events},
    fixtures::{Egress, Fixture, Routes},
    model::Minor,
    proxy::Proxy,
    scenario::ClusterSpec,
    support::Locked,
};

pub(crate) struct Testbed {
    pub proxy: Proxy,
    pub cluster: Cluster,
    pub barriers: Barriers,
    pub controllers: Arc<Controllers>,
    pub routes: Arc<Routes>,
    pub workloads: Arc<Workloads>,
    _egress: Egress,
    /// By name.
    pub fixtures: tokio::sync::Mutex<BTreeMap<String, Fixture>>,
    resources: Mutex<Resources>,
    /// How much of the server's log is from before the scenario began.
    log_start: Mutex<usize>,
    as_booted: TestbedCheckpoint,
    /// What resets have changed, and the server's caches may not know of yet.
    restored_keys: Mutex<BTreeSet<String>>,
    /// Without its version, which is the cluster's to tell, and its workloads, which need no boot.
    spec: ClusterSpec,
    backups: Mutex<BTreeSet<String>>,
    is_spoilt: AtomicBool,
}

fn as_booted(spec: &ClusterSpec) -> ClusterSpec {
    ClusterSpec {
        version: None,
        workloads: None,
        ..spec.clone()
    }
}

impl Testbed {
    async fn new(cluster: Cluster, spec: &ClusterSpec) -> Result<Self, ClusterError> {
        let controllers = Arc::new(Controllers::new(&cluster));
        let routes = Arc::new(Routes::new(&cluster));
        let workloads = Arc::new(Workloads::new(&cluster));
        let reactions = Reactions {
            routes: routes.clone(),
            workloads: workloads.clone(),
            controllers: controllers.clone(),
        };
        let proxy = Proxy::start(&cluster, Arc::new(reactions)).await?;
        let forgotten = forget_boot_events(&cluster.etcd).await;
        forgotten.map_err(|error| ClusterError::Reach(error.into()))?;
        let checkpoint = TestbedCheckpoint::take(&cluster, &proxy, Resources::default()).await;
        Ok(Self {
            _egress: Egress::start(&cluster, routes.clone())?,
            routes,
            workloads,
            proxy,
            cluster,
            barriers: Barriers::default(),
            controllers,
            fixtures: Default::default(),
            resources: Mutex::default(),
            log_start: Mutex::default(),
            restored_keys: Mutex::default(),
            as_booted: checkpoint.map_err(ClusterError::Reach)?,
            spec: as_booted(spec),
            backups: Mutex::default(),
            is_spoilt: AtomicBool::new(false),
        })
    }

    pub async fn restart(
        &self,
        server: usize,
        settings: Settings,
        patience: Patience,
    ) -> Result<(), ClusterError> {
        // Another version, or other flags, leave other objects in etcd than it booted with.
        if settings != self.cluster.servers[server].settings() {
            self.spoil();
        }
        self.cluster.restart(server, settings, patience).await
    }

    pub async fn back_up(&self, name: &str) -> Result<(), ClusterError> {
        self.cluster.back_up(name).await?;
        self.backups.locked().insert(name.to_owned());
        Ok(())
    }

    pub fn has_backup(&self, name: &str) -> bool {
        self.backups.locked().contains(name)
    }

    pub async fn restore_backup(&self, name: &str) -> Result<(), ClusterError> {
        self.spoil();
        self.cluster.restore(name).await
    }

    /// Whether it has real controllers, which reach the server past the proxy.
    pub fn has_controller_manager(&self) -> bool {
        !self.spec.controllers.is_empty() || self.spec.node
    }

    /// Whether the API server reaches Services through skewer.
    pub fn has_egress(&self) -> bool {
        let spec = self.cluster.server().settings().spec;
        !spec.node
            && !spec
                .api_server_flags
                .contains_key("egress-selector-config-file")
    }

    fn is_of(&self, spec: &ClusterSpec, minor: Minor) -> bool {
        self.cluster.minor() == minor && self.spec == as_booted(spec)
    }

    /// Keeps it from being used again.
    fn spoil(&self) {
        self.is_spoilt.store(true, Ordering::Relaxed);
    }

    fn can_be_reset_to(&self, checkpoint: &TestbedCheckpoint) -> bool {
        // Real pods keep state of their own, which a reset cannot reach.
        !self.spec.node
            && !self.is_spoilt.load(Ordering::Relaxed)
            && !self.cluster.health.is_out()
            && self.cluster.servers.iter().all(|it| it.follows_etcd())
            && self.proxy.lasting_writes() == checkpoint.lasting_writes
    }
}
