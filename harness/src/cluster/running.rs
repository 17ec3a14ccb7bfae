//! A running cluster, whichever back end it is on.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::{Instant, sleep, timeout};

use super::{
    ApiServer, ClusterError, Credentials, Health, Host, Patience, Settings, api_server::Condition,
    connections::Connections, readiness::until_etcd_is_found,
};
use crate::{
    api::{Connection, Etcd, Request},
    model::Minor,
    support::{Locked, Poll, Port},
};

/// How long a server may take from closing its port to being seen as dead.
const DYING_LIMIT: Duration = Duration::from_secs(20);

/// The servers of a cluster, as a back end runs them.
#[async_trait]
pub(super) trait ControlPlane: Send + Sync {
    /// They stay the same across restarts.
    fn connections(&self) -> &Connections;

    /// Replaces an API server, and with the first one the controllers, and waits until they are
    /// ready. One that does not come up is left dead.
    async fn restart(
        &mut self,
        server: usize,
        settings: &Settings,
        patience: Patience,
    ) -> Result<(), ClusterError>;

    /// Kills an API server, and with the first one the controllers.
    async fn kill(&mut self, server: usize) -> Result<(), ClusterError>;

    async fn stop_controller_manager(&mut self) -> Result<(), ClusterError>;

    async fn start_controller_manager(&mut self, settings: &Settings) -> Result<(), ClusterError>;

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError>;

    /// Copies the data of an etcd that is paused.
    async fn copy_etcd(&mut self, backup: &str) -> Result<(), ClusterError>;

    /// Kills etcd and starts it again, on a backup if one is named, and waits until it answers.
    async fn restart_etcd(
        &mut self,
        backup: Option<&str>,
        is_full: bool,
    ) -> Result<(), ClusterError>;

    async fn check_alive(&mut self) -> Result<(), ClusterError>;

    /// How often it is cheap enough to check.
    fn check_interval(&self) -> Duration;

    async fn log(&self) -> Result<String, ClusterError>;

    async fn shut_down(self: Box<Self>) -> Result<(), ClusterError>;
}

/// Dropping it stops its servers.
pub(crate) struct Cluster {
    pub credentials: Arc<Credentials>,
    /// Straight to the first API server that is up, as the administrator: for probes.
    pub direct: Connection,
    /// There is at least one.
    pub servers: Arc<[ApiServer]>,
    pub etcd: Etcd,
    pub host: Host,
    /// Where the API server asks for each connection that it wants.
    pub egress: Arc<Port>,
    pub health: Arc<Health>,

    control_plane: tokio::sync::Mutex<Box<dyn ControlPlane>>,
}

impl Cluster {
    pub(super) fn new(control_plane: impl ControlPlane + 'static, settings: Settings) -> Self {
        let connections = control_plane.connections().clone();
        let server = |address: &_| {
            ApiServer::new(
                connections.direct.to(*address),
                connections.etcd.clone(),
                settings.clone(),
            )
        };
        Self {
            servers: connections.api_servers.iter().map(server).collect(),
            credentials: connections.credentials,
            direct: connections.direct,
            etcd: connections.etcd,
            host: connections.host,
            egress: connections.egress,
            health: Arc::default(),

            control_plane: tokio::sync::Mutex::new(Box::new(control_plane)),
        }
    }

    /// The first server that is up, or else the first.
    pub fn server(&self) -> &ApiServer {
        self.servers
            .iter()
            .find(|it| it.is_up())
            .unwrap_or(&self.servers[0])
    }

    /// The first at these positions that is up, or else [`Self::server`].
    pub fn server_among(&self, chosen: &[usize]) -> &ApiServer {
        let mut chosen = chosen.iter().map(|it| &self.servers[*it]);
        chosen.find(|it| it.is_up()).unwrap_or(self.server())
    }

    /// The servers that barriers wait for.
    pub fn live_servers(&self) -> impl Iterator<Item = &ApiServer> {
        self.servers.iter().filter(|it| it.follows_etcd())
    }

    /// The version of [`Self::server`].
    pub fn minor(&self) -> Minor {
        self.server().minor()
    }

    fn set_condition(&self, server: usize, condition: Condition) {
        *self.servers[server].condition.locked() = condition;
        self.direct.redirect(self.server().direct.address());
        self.health.set_server_down(!self.server().is_up());
    }

    /// Replaces a server on the same etcd, and waits until it is ready. It keeps the settings even
    /// if it does not come up with them.
    pub async fn restart(
        &self,
        server: usize,
        settings: Settings,
        patience: Patience,
    ) -> Result<(), ClusterError> {
        tracing::info!(server, minor = %settings.minor, "restarting the control plane");
        self.set_condition(server, Condition::Down);
        *self.servers[server].settings.locked() = settings.clone();
        let mut control_plane = self.control_plane.lock().await;
        control_plane.restart(server, &settings, patience).await?;
        self.set_condition(server, Condition::Up);
        Ok(())
    }

    /// [`Self::restart`] brings it back.
    pub async fn kill(&self, server: usize) -> Result<(), ClusterError> {
        self.set_condition(server, Condition::Down);
        self.control_plane.lock().await.kill(server).await
    }

    /// For a cluster with `controllers`.
    pub async fn stop_controller_manager(&self) -> Result<(), ClusterError> {
        self.control_plane
            .lock()
            .await
            .stop_controller_manager()
            .await
    }

    pub async fn start_controller_manager(&self) -> Result<(), ClusterError> {
        let mut control_plane = self.control_plane.lock().await;
        control_plane
            .start_controller_manager(&self.servers[0].settings())
            .await
    }

    pub async fn pause_etcd(&self, is_paused: bool) -> Result<(), ClusterError> {
        let mut control_plane = self.control_plane.lock().await;
        control_plane.pause_etcd(is_paused).await?;
        self.health.set_etcd_paused(is_paused);
        Ok(())
    }

    pub async fn back_up(&self, name: &str) -> Result<(), ClusterError> {
        let mut control_plane = self.control_plane.lock().await;
        control_plane.pause_etcd(true).await?;
        let copied = control_plane.copy_etcd(name).await;
        control_plane
            .pause_etcd(self.health.is_etcd_paused())
            .await?;
        copied
    }

    /// The API servers run on.
    pub async fn restore(&self, name: &str) -> Result<(), ClusterError> {
        for (index, server) in self.servers.iter().enumerate() {
            if server.is_up() {
                self.set_condition(index, Condition::AheadOfEtcd);
            }
        }
        self.restart_etcd(Some(name), self.health.is_etcd_full())
            .await
    }

    async fn restart_etcd(&self, backup: Option<&str>, is_full: bool) -> Result<(), ClusterError> {
        let mut control_plane = self.control_plane.lock().await;
        control_plane.restart_etcd(backup, is_full).await?;
        drop(control_plane);
        for server in self.servers.iter().filter(|it| it.is_up()) {
            let found = until_etcd_is_found(&server.direct).await;
            found.map_err(ClusterError::Reach)?;
        }
        Ok(())
    }

    /// etcd raises the alarm itself, once it is over its quota. Older ones then refuse deletions too,
    /// which an alarm alone would let through.
    pub async fn fill_etcd(&self, is_full: bool) -> Result<(), ClusterError> {
        let revision = self.etcd.revision().await?;
        self.restart_etcd(None, is_full).await?;
        if self.etcd.revision().await? < revision {
            return Err(ClusterError::Etcd("lost writes when it was started again"));
        }
        if !is_full {
            self.etcd.disarm().await?;
        }
        if self.etcd.is_out_of_space().await? != is_full {
            return Err(ClusterError::Etcd("did not follow the change to its quota"));
        }
        self.health.set_etcd_full(is_full);
        Ok(())
    }

    /// Fails, with the log lines that say why, if a server has died on its own or is dying.
    pub async fn check_alive(&self) -> Result<(), ClusterError> {
        let deadline = Instant::now() + DYING_LIMIT;
        let mut poll = Poll::new();
        loop {
            self.control_plane.lock().await.check_alive().await?;
            if self.health.is_out() {
                return Ok(());
            }
            // A server's port closes before its exit can be seen.
            let ping = self.direct.send(Request::get("/livez/ping"));
            // One that is only slow is alive.
            let Ok(Err(error)) = timeout(DYING_LIMIT, ping).await else {
                return Ok(());
            };
            if Instant::now() >= deadline {
                return Err(ClusterError::Reach(error));
            }
            poll.pause().await;
        }
    }

    pub async fn until_a_server_dies(&self) -> ClusterError {
        let interval = self.control_plane.lock().await.check_interval();
        loop {
            sleep(interval).await;
            if let Err(error) = self.control_plane.lock().await.check_alive().await {
                return error;
            }
        }
    }

    /// Every line that the API server has logged so far, across restarts.
    pub async fn log(&self) -> Result<String, ClusterError> {
        self.control_plane.lock().await.log().await
    }

    /// Stops everything and removes what was made for it.
    pub async fn shut_down(self) -> Result<(), ClusterError> {
        tracing::debug!(minor = %self.minor(), "shutting a cluster down");
        self.control_plane.into_inner().shut_down().await
    }
}
