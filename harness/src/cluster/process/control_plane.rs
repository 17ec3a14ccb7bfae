//! Starts, restarts and stops the processes.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{
    layout::Layout,
    server::{Server, log_path},
};
use crate::{
    api::Connection,
    cluster::{
        ClusterError, Credentials, Host,
        connections::{Connections, answers_ok},
        egress,
        flags::Flags,
        running::ControlPlane,
    },
    model::Minor,
    scenario::ClusterSpec,
    support::{Poll, blocking},
    tools::{Component, Need, Tools},
};

const BOOT_LIMIT: Duration = Duration::from_secs(120);
/// For one readiness probe. If another program took the server's port, it may never answer.
const PROBE_LIMIT: Duration = Duration::from_secs(5);
const PORT_ATTEMPTS: usize = 3;

pub(in crate::cluster) fn needs(spec: &ClusterSpec, minor: Minor) -> Vec<Need> {
    let mut needs = vec![
        Need::Server(Component::Etcd, minor),
        Need::Server(Component::KubeApiserver, minor),
    ];
    if !spec.controllers.is_empty() {
        needs.push(Need::Server(Component::KubeControllerManager, minor));
    }
    needs
}

pub(in crate::cluster) struct ProcessControlPlane {
    /// etcd first. Declared before `layout`, so that a drop kills them before removing their files.
    servers: Vec<Server>,
    layout: Layout,
    connections: Connections,
    spec: ClusterSpec,
    tools: Arc<Tools>,
}

impl ProcessControlPlane {
    pub async fn boot(
        spec: &ClusterSpec,
        minor: Minor,
        tools: &Arc<Tools>,
        interrupt: &CancellationToken,
    ) -> Result<Self, ClusterError> {
        let mut attempts = 1;
        loop {
            match Self::boot_once(spec, minor, tools, interrupt).await {
                Err(error) if is_port_taken(&error) && attempts < PORT_ATTEMPTS => attempts += 1,
                result => return result,
            }
        }
    }

    async fn boot_once(
        spec: &ClusterSpec,
        minor: Minor,
        tools: &Arc<Tools>,
        interrupt: &CancellationToken,
    ) -> Result<Self, ClusterError> {
        if interrupt.is_cancelled() {
            return Err(ClusterError::Interrupted);
        }
        // Not interrupted, or skewer could exit while another thread is still filling the folder.
        let mut control_plane = Self::prepare(spec, minor, tools).await?;
        let started = interrupt
            .run_until_cancelled(control_plane.start_all(minor))
            .await
            .unwrap_or(Err(ClusterError::Interrupted));
        if let Err(error) = started {
            Box::new(control_plane).shut_down().await?;
            return Err(error);
        }
        Ok(control_plane)
    }

    /// A control plane that has its ports and files, but no servers yet.
    async fn prepare(
        spec: &ClusterSpec,
        minor: Minor,
        tools: &Arc<Tools>,
    ) -> Result<Self, ClusterError> {
        let credentials = Arc::new(Credentials::new()?);
        let servers = needs(spec, minor);
        let lay_out = move || {
            let layout = Layout::create(&credentials, &servers)?;
            let connections = Connections::new(
                credentials,
                layout.api_server.address,
                layout.etcd.address,
                Host::at(Ipv4Addr::LOCALHOST),
            )?;
            for (name, text) in egress::files(&connections, ".")? {
                layout.folder.write(&name, text)?;
            }
            Ok::<_, ClusterError>((layout, connections))
        };
        let (layout, connections) = blocking(lay_out).await?;
        Ok(Self {
            servers: Vec::new(),
            layout,
            connections,
            spec: spec.clone(),
            tools: tools.clone(),
        })
    }

    async fn start_all(&mut self, minor: Minor) -> Result<(), ClusterError> {
        // etcd must answer first, since an API server that finds no etcd backs off for a second.
        self.start_etcd(minor).await?;
        self.restart(minor).await
    }

    async fn start_etcd(&mut self, minor: Minor) -> Result<(), ClusterError> {
        let flags = self.layout.etcd_flags();
        let etcd = self.connections.etcd.clone();
        let is_ready = || async { etcd.get("/").await.is_ok() };
        self.start(Component::Etcd, minor, flags, is_ready).await
    }

    async fn start_api_server(&mut self, minor: Minor) -> Result<(), ClusterError> {
        let flags = self.layout.api_server_flags(&self.spec);
        let connections = self.connections.clone();
        let is_ready = || connections.is_ready();
        self.start(Component::KubeApiserver, minor, flags, is_ready)
            .await
    }

    /// Starts a server and waits until it is ready. Fails if any server exits meanwhile.
    async fn start<F: Future<Output = bool>>(
        &mut self,
        component: Component,
        minor: Minor,
        flags: Flags,
        is_ready: impl Fn() -> F,
    ) -> Result<(), ClusterError> {
        let need = Need::Server(component, minor);
        let binary = self.tools.get(need).await?;
        let folder = self.layout.folder.path();
        let mut server = Server::start(need.binary(), &binary, &flags, folder).await?;
        let deadline = Instant::now() + BOOT_LIMIT;
        let mut poll = Poll::new();
        loop {
            self.check_alive().await?;
            server.check_alive().await?;
            let probe_deadline = deadline.min(Instant::now() + PROBE_LIMIT);
            if timeout_at(probe_deadline, is_ready()).await == Ok(true) {
                self.servers.push(server);
                return Ok(());
            }
            if Instant::now() >= deadline {
                let fate = format!("was not ready after {}s", BOOT_LIMIT.as_secs());
                return Err(server.failure(fate).await);
            }
            poll.pause().await;
        }
    }

    /// Kills all but the first `kept` servers, the last one first.
    async fn stop_all_but(&mut self, kept: usize) {
        while self.servers.len() > kept
            && let Some(server) = self.servers.pop()
        {
            server.process.kill().await;
        }
    }
}

/// A reservation does not keep out a program that asks for that very port.
fn is_port_taken(error: &ClusterError) -> bool {
    matches!(error, ClusterError::Boot { log, .. } if log.contains("address already in use"))
}

#[async_trait]
impl ControlPlane for ProcessControlPlane {
    fn connections(&self) -> &Connections {
        &self.connections
    }

    async fn restart(&mut self, minor: Minor) -> Result<(), ClusterError> {
        self.stop_all_but(1).await;
        self.start_api_server(minor).await?;
        if !self.spec.controllers.is_empty() {
            self.start_controller_manager(minor).await?;
        }
        Ok(())
    }

    async fn kill(&mut self) -> Result<(), ClusterError> {
        self.stop_all_but(1).await;
        Ok(())
    }

    async fn stop_controller_manager(&mut self) -> Result<(), ClusterError> {
        self.stop_all_but(2).await;
        Ok(())
    }

    async fn start_controller_manager(&mut self, minor: Minor) -> Result<(), ClusterError> {
        let flags = self.layout.controller_manager_flags(&self.spec);
        let tls = self.connections.credentials.authority.client_config(None)?;
        let manager = Connection::new(self.layout.controller_manager.address, tls);
        let is_ready = || answers_ok(&manager, "/healthz");
        self.start(Component::KubeControllerManager, minor, flags, is_ready)
            .await
    }

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError> {
        if let Some(etcd) = self.servers.first() {
            etcd.process.pause(is_paused);
        }
        Ok(())
    }

    async fn check_alive(&mut self) -> Result<(), ClusterError> {
        for server in &mut self.servers {
            server.check_alive().await?;
        }
        Ok(())
    }

    fn check_interval(&self) -> Duration {
        Duration::from_millis(50)
    }

    async fn log(&self) -> Result<String, ClusterError> {
        let log = tokio::fs::read(log_path(self.layout.folder.path(), "kube-apiserver")).await?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    async fn shut_down(mut self: Box<Self>) -> Result<(), ClusterError> {
        self.stop_all_but(0).await;
        let folder = self.layout.folder;
        blocking(move || drop(folder)).await;
        Ok(())
    }
}
