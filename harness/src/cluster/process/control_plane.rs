//! Starts, restarts and stops the processes.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::{Instant, timeout_at};

use super::{
    layout::Layout,
    server::{Server, log_path},
};
use crate::{
    api::{Connection, Request},
    cluster::{
        ClusterError, Credentials, Host, connections::Connections, flags::Flags,
        running::ControlPlane,
    },
    model::Minor,
    scenario::ClusterSpec,
    support::Poll,
    tools::{Component, Need, Tools},
};

const BOOT_LIMIT: Duration = Duration::from_secs(120);
const PORT_ATTEMPTS: usize = 3;

pub(in crate::cluster) fn needs(spec: &ClusterSpec, minor: Minor) -> Vec<Need> {
    let controllers = (!spec.controllers.is_empty()).then_some(Component::KubeControllerManager);
    let components = [Component::Etcd, Component::KubeApiserver]
        .into_iter()
        .chain(controllers);
    components
        .map(|component| Need::Server(component, minor))
        .collect()
}

pub(in crate::cluster) struct ProcessControlPlane {
    /// etcd first. They come before `layout` so that a drop kills them before it removes their files.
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
    ) -> Result<Self, ClusterError> {
        let mut attempts = 1;
        loop {
            match Self::boot_once(spec, minor, tools).await {
                // A reservation does not bar a program that asks for that very port.
                Err(ClusterError::Boot { log, .. })
                    if log.contains("address already in use") && attempts < PORT_ATTEMPTS =>
                {
                    attempts += 1
                }
                result => return result,
            }
        }
    }

    async fn boot_once(
        spec: &ClusterSpec,
        minor: Minor,
        tools: &Arc<Tools>,
    ) -> Result<Self, ClusterError> {
        let credentials = Credentials::new()?;
        let layout = Layout::create(&credentials)?;
        let host = Host::at(Ipv4Addr::LOCALHOST);
        let connections = Connections::new(
            credentials,
            layout.api_server.address,
            layout.etcd.address,
            host,
        )?;
        let mut cluster = Self {
            servers: Vec::new(),
            layout,
            connections: connections.clone(),
            spec: spec.clone(),
            tools: tools.clone(),
        };
        // An API server that finds no etcd backs off for a second.
        let answers = || async { connections.etcd.get("/").await.is_ok() };
        cluster
            .start(Component::Etcd, minor, cluster.layout.etcd_flags(), answers)
            .await?;
        cluster.restart(minor).await?;
        Ok(cluster)
    }

    async fn start<F: Future<Output = bool>>(
        &mut self,
        component: Component,
        minor: Minor,
        flags: Flags,
        is_ready: impl Fn() -> F,
    ) -> Result<(), ClusterError> {
        let need = Need::Server(component, minor);
        let mut server = Server::start(
            need.binary(),
            &self.tools.get(need).await?,
            &flags,
            self.layout.folder.path(),
        )?;
        let (deadline, mut poll) = (Instant::now() + BOOT_LIMIT, Poll::new());
        loop {
            self.servers
                .iter_mut()
                .chain([&mut server])
                .try_for_each(Server::check_alive)?;
            // Whatever took the port first may never answer.
            let patience = deadline.min(Instant::now() + Duration::from_secs(5));
            if timeout_at(patience, is_ready()).await == Ok(true) {
                self.servers.push(server);
                return Ok(());
            }
            if Instant::now() >= deadline {
                return Err(
                    server.failure(format!("was not ready after {}s", BOOT_LIMIT.as_secs()))
                );
            }
            poll.pause().await;
        }
    }

    async fn stop_all_but(&mut self, kept: usize) {
        while let Some(server) = (self.servers.len() > kept)
            .then(|| self.servers.pop())
            .flatten()
        {
            server.process.kill().await;
        }
    }
}

#[async_trait]
impl ControlPlane for ProcessControlPlane {
    fn connections(&self) -> &Connections {
        &self.connections
    }

    async fn restart(&mut self, minor: Minor) -> Result<(), ClusterError> {
        self.stop_all_but(1).await;
        let connections = self.connections.clone();
        let flags = self.layout.api_server_flags(&self.spec);
        self.start(Component::KubeApiserver, minor, flags, || {
            connections.is_ready()
        })
        .await?;
        if !self.spec.controllers.is_empty() {
            let tls = connections.credentials.authority.client_config(None)?;
            let manager = Connection::new(self.layout.controller_manager.address, tls);
            let is_healthy = || async {
                manager
                    .send(Request::get("/healthz"))
                    .await
                    .is_ok_and(|reply| reply.is_success())
            };
            let flags = self.layout.controller_manager_flags(&self.spec);
            self.start(Component::KubeControllerManager, minor, flags, is_healthy)
                .await?;
        }
        Ok(())
    }

    async fn kill(&mut self) -> Result<(), ClusterError> {
        self.stop_all_but(1).await;
        Ok(())
    }

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError> {
        if let Some(etcd) = self.servers.first() {
            etcd.process.pause(is_paused);
        }
        Ok(())
    }

    async fn check_alive(&mut self) -> Result<(), ClusterError> {
        self.servers.iter_mut().try_for_each(Server::check_alive)
    }

    async fn log(&self) -> Result<String, ClusterError> {
        let log = tokio::fs::read(log_path(self.layout.folder.path(), "kube-apiserver")).await?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    async fn shut_down(mut self: Box<Self>) -> Result<(), ClusterError> {
        self.stop_all_but(0).await;
        Ok(())
    }
}
