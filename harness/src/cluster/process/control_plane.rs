//! Starts, restarts and stops the processes.

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::{
    fs,
    process::Command,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    layout::{ETCD_DATA, ETCD_SOCKET, Layout, flag_files_of},
    server::{Server, log_path},
};
use crate::{
    api::Connection,
    cluster::{
        ClusterError, Credentials, Host, Patience, Settings, Unready,
        connections::{Connections, answers_ok},
        egress,
        flags::{self, Flags},
        readiness::Readiness,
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
const PORT_TAKEN: &str = "address already in use";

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
    /// The servers come before `layout`, so that a drop kills them before removing their files.
    controller_manager: Option<Server>,
    api_servers: Vec<Option<Server>>,
    etcd: Option<Server>,
    layout: Layout,
    connections: Connections,
    /// A cluster keeps the etcd of the minor that it booted on.
    etcd_need: Need,
    tools: Arc<Tools>,
}

impl ProcessControlPlane {
    pub async fn boot(
        settings: &Settings,
        tools: &Arc<Tools>,
        interrupt: &CancellationToken,
    ) -> Result<Self, ClusterError> {
        let mut attempts = 1;
        loop {
            match Self::boot_once(settings, tools, interrupt).await {
                Err(error) if is_port_taken(&error) && attempts < PORT_ATTEMPTS => attempts += 1,
                result => return result,
            }
        }
    }

    async fn boot_once(
        settings: &Settings,
        tools: &Arc<Tools>,
        interrupt: &CancellationToken,
    ) -> Result<Self, ClusterError> {
        if interrupt.is_cancelled() {
            return Err(ClusterError::Interrupted);
        }
        // Not interrupted, or skewer could exit while another thread is still filling the folder.
        let mut control_plane = Self::prepare(settings, tools).await?;
        let started = interrupt
            .run_until_cancelled(control_plane.start_all(settings))
            .await
            .unwrap_or(Err(ClusterError::Interrupted));
        if let Err(error) = started {
            Box::new(control_plane).shut_down().await?;
            return Err(error);
        }
        Ok(control_plane)
    }

    /// A control plane that has its ports and files, but no servers yet.
    async fn prepare(settings: &Settings, tools: &Arc<Tools>) -> Result<Self, ClusterError> {
        let credentials = Arc::new(Credentials::new()?);
        let servers = needs(&settings.spec, settings.minor);
        let count = settings.spec.servers.len().max(1);
        let lay_out = move || {
            let layout = Layout::create(&credentials, &servers, count)?;
            let connections = Connections::new(
                credentials,
                layout.api_servers.iter().map(|port| port.address).collect(),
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
            controller_manager: None,
            api_servers: (0..count).map(|_| None).collect(),
            etcd: None,
            layout,
            connections,
            etcd_need: Need::Server(Component::Etcd, settings.minor),
            tools: tools.clone(),
        })
    }

    async fn start_all(&mut self, settings: &Settings) -> Result<(), ClusterError> {
        // etcd must answer first, since an API server that finds no etcd backs off for a second.
        self.restart_etcd(None, false).await?;
        for server in 0..self.api_servers.len() {
            self.restart(server, settings, Patience::Full).await?;
        }
        Ok(())
    }

    async fn spawn(&self, need: Need, flags: &Flags) -> Result<Server, ClusterError> {
        let binary = self.tools.get(need).await?;
        Server::start(need.binary(), &binary, flags, self.layout.folder.path()).await
    }

    async fn start_api_server(
        &mut self,
        index: usize,
        settings: &Settings,
        patience: Patience,
    ) -> Result<Server, ClusterError> {
        for (name, contents) in flags::files(&settings.spec, &flag_files_of(index)) {
            // Not on another thread, which could race with the folder's removal after an interrupt.
            self.layout.folder.write(&name, contents)?;
        }
        let flags = self.layout.api_server_flags(index, &settings.spec);
        let need = Need::Server(Component::KubeApiserver, settings.minor);
        let mut server = self.spawn(need, &flags).await?;
        let direct = self
            .connections
            .direct
            .to(self.connections.api_servers[index]);
        let mut readiness = Readiness::of(direct, patience);
        let deadline = Instant::now() + BOOT_LIMIT;
        let mut poll = Poll::new();
        loop {
            self.check_alive().await?;
            if let status @ Some(_) = server.process.exited() {
                let log = server.log().await;
                return Err(Unready::Exited { status, log }.into());
            }
            if readiness.probe().await {
                return Ok(server);
            }
            if readiness.is_given_up() || Instant::now() >= deadline {
                let log = server.log().await;
                server.process.kill().await;
                return Err(readiness.stalled(log).into());
            }
            poll.pause().await;
        }
    }

    /// Starts a server and waits until it is ready. Fails if any server exits meanwhile.
    async fn start<F: Future<Output = bool>>(
        &mut self,
        need: Need,
        flags: Flags,
        is_ready: impl Fn() -> F,
    ) -> Result<Server, ClusterError> {
        let mut server = self.spawn(need, &flags).await?;
        let deadline = Instant::now() + BOOT_LIMIT;
        let mut poll = Poll::new();
        loop {
            self.check_alive().await?;
            server.check_alive().await?;
            if timeout(PROBE_LIMIT, is_ready()).await == Ok(true) {
                return Ok(server);
            }
            if Instant::now() >= deadline {
                let fate = format!("was not ready after {}s", BOOT_LIMIT.as_secs());
                return Err(server.failure(fate).await);
            }
            poll.pause().await;
        }
    }

    /// Makes the folder `to` a copy of the folder `from`. Both are in the cluster's own.
    async fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        let [from, to] = [from, to].map(|name| self.layout.folder.path().join(name));
        if fs::try_exists(&to).await? {
            fs::remove_dir_all(&to).await?;
        }
        let mut command = Command::new("cp");
        let output = command
            .arg("-Rp")
            .args([from, to])
            .kill_on_drop(true)
            .output()
            .await?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
        Ok(())
    }
}

async fn stop(server: &mut Option<Server>) {
    if let Some(server) = server.take() {
        server.process.kill().await;
    }
}

fn backup_folder(name: &str) -> String {
    format!("backup-{name}")
}

/// A reservation does not keep out a program that asks for that very port.
fn is_port_taken(error: &ClusterError) -> bool {
    matches!(error, ClusterError::Boot { log, .. } if log.contains(PORT_TAKEN))
}

#[async_trait]
impl ControlPlane for ProcessControlPlane {
    fn connections(&self) -> &Connections {
        &self.connections
    }

    async fn restart(
        &mut self,
        server: usize,
        settings: &Settings,
        patience: Patience,
    ) -> Result<(), ClusterError> {
        self.kill(server).await?;
        match self.start_api_server(server, settings, patience).await {
            Ok(started) => self.api_servers[server] = Some(started),
            // That is the machine's doing, and no outcome of the scenario's.
            Err(ClusterError::Unready(unready)) if unready.log().contains(PORT_TAKEN) => {
                return Err(ClusterError::Boot {
                    program: "kube-apiserver",
                    fate: "could not have its port".to_owned(),
                    log: unready.log().to_owned(),
                });
            }
            Err(error) => return Err(error),
        }
        if server == 0 && !settings.spec.controllers.is_empty() {
            self.start_controller_manager(settings).await?;
        }
        Ok(())
    }

    async fn kill(&mut self, server: usize) -> Result<(), ClusterError> {
        if server == 0 {
            stop(&mut self.controller_manager).await;
        }
        stop(&mut self.api_servers[server]).await;
        Ok(())
    }

    async fn stop_controller_manager(&mut self) -> Result<(), ClusterError> {
        stop(&mut self.controller_manager).await;
        Ok(())
    }

    async fn start_controller_manager(&mut self, settings: &Settings) -> Result<(), ClusterError> {
        let flags = self.layout.controller_manager_flags(&settings.spec);
        let tls = self.connections.credentials.authority.client_config(None)?;
        let manager = Connection::new(self.layout.controller_manager.address, tls);
        let is_ready = || answers_ok(&manager, "/healthz");
        let need = Need::Server(Component::KubeControllerManager, settings.minor);
        self.controller_manager = Some(self.start(need, flags, is_ready).await?);
        Ok(())
    }

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError> {
        if let Some(etcd) = &self.etcd {
            etcd.process.pause(is_paused);
        }
        Ok(())
    }

    async fn copy_etcd(&mut self, backup: &str) -> Result<(), ClusterError> {
        Ok(self.copy(ETCD_DATA, &backup_folder(backup)).await?)
    }

    async fn restart_etcd(
        &mut self,
        backup: Option<&str>,
        is_full: bool,
    ) -> Result<(), ClusterError> {
        if self.etcd.is_some() {
            stop(&mut self.etcd).await;
            // etcd 3.4 does not listen where a killed one has left its socket.
            fs::remove_file(self.layout.folder.path().join(ETCD_SOCKET)).await?;
        }
        if let Some(name) = backup {
            self.copy(&backup_folder(name), ETCD_DATA).await?;
        }
        let flags = self.layout.etcd_flags(is_full);
        let etcd = self.connections.etcd.clone();
        let is_ready = || async { etcd.get("/").await.is_ok() };
        self.etcd = Some(self.start(self.etcd_need, flags, is_ready).await?);
        Ok(())
    }

    async fn check_alive(&mut self) -> Result<(), ClusterError> {
        let api_servers = self.api_servers.iter_mut().flatten();
        for server in self
            .etcd
            .iter_mut()
            .chain(api_servers)
            .chain(&mut self.controller_manager)
        {
            server.check_alive().await?;
        }
        Ok(())
    }

    fn check_interval(&self) -> Duration {
        Duration::from_millis(50)
    }

    async fn log(&self) -> Result<String, ClusterError> {
        let log = fs::read(log_path(self.layout.folder.path(), "kube-apiserver")).await?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    async fn shut_down(mut self: Box<Self>) -> Result<(), ClusterError> {
        for server in 0..self.api_servers.len() {
            self.kill(server).await?;
        }
        stop(&mut self.etcd).await;
        let folder = self.layout.folder;
        blocking(move || drop(folder)).await;
        Ok(())
    }
}
