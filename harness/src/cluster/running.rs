//! A running cluster, whichever back end it is on.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use tokio::time::{Instant, sleep, timeout};

use super::{ClusterError, Credentials, Health, Host, connections::Connections};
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

    /// Replaces all but etcd with servers of `minor`, and waits until they are ready.
    async fn restart(&mut self, minor: Minor) -> Result<(), ClusterError>;

    /// Kills all but etcd.
    async fn kill(&mut self) -> Result<(), ClusterError>;

    async fn stop_controller_manager(&mut self) -> Result<(), ClusterError>;

    async fn start_controller_manager(&mut self, minor: Minor) -> Result<(), ClusterError>;

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError>;

    async fn check_alive(&mut self) -> Result<(), ClusterError>;

    /// How often it is cheap enough to check.
    fn check_interval(&self) -> Duration;

    async fn log(&self) -> Result<String, ClusterError>;

    async fn shut_down(self: Box<Self>) -> Result<(), ClusterError>;
}

/// Dropping it stops its servers.
pub(crate) struct Cluster {
    pub credentials: Arc<Credentials>,
    /// Straight to the API server, as the administrator: for barriers and probes.
    pub direct: Connection,
    pub etcd: Etcd,
    pub host: Host,
    /// Where the API server asks for each connection that it wants.
    pub egress: Arc<Port>,
    pub health: Arc<Health>,
    minor: Mutex<Minor>,
    control_plane: tokio::sync::Mutex<Box<dyn ControlPlane>>,
}

impl Cluster {
    pub(super) fn new(control_plane: impl ControlPlane + 'static, minor: Minor) -> Self {
        let connections = control_plane.connections().clone();
        Self {
            credentials: connections.credentials,
            direct: connections.direct,
            etcd: connections.etcd,
            host: connections.host,
            egress: connections.egress,
            health: Arc::default(),
            minor: Mutex::new(minor),
            control_plane: tokio::sync::Mutex::new(Box::new(control_plane)),
        }
    }

    /// The version that it runs now.
    pub fn minor(&self) -> Minor {
        *self.minor.locked()
    }

    /// Replaces the control plane with one of `minor`, on the same etcd, and waits until it is
    /// ready.
    pub async fn restart(&self, minor: Minor) -> Result<(), ClusterError> {
        tracing::info!(%minor, "restarting the control plane");
        self.health.set_server_down(true);
        self.control_plane.lock().await.restart(minor).await?;
        *self.minor.locked() = minor;
        self.health.set_server_down(false);
        Ok(())
    }

    /// Kills all of the control plane but etcd. [`Self::restart`] brings it back.
    pub async fn kill(&self) -> Result<(), ClusterError> {
        self.control_plane.lock().await.kill().await?;
        self.health.set_server_down(true);
        Ok(())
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
        control_plane.start_controller_manager(self.minor()).await
    }

    pub async fn pause_etcd(&self, is_paused: bool) -> Result<(), ClusterError> {
        let mut control_plane = self.control_plane.lock().await;
        control_plane.pause_etcd(is_paused).await?;
        self.health.set_etcd_paused(is_paused);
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
