//! The control plane on a node: kubeadm's static pods, started, swapped and stopped.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use testcontainers::{ImageExt, bollard::Docker, core::Mount, runners::AsyncRunner};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    DockerError, Images, addons, docker,
    images::generic,
    kubeadm::{self, FLAG_FILES, ImageFacts, PKI_FOLDER, Surroundings, TOKEN_FILE},
    node::Node,
    owned::Owner,
    scripts,
};
use crate::{
    cluster::{
        ClusterError, Credentials, Patience, Settings, Unready, connections::Connections, egress,
        flags, readiness::Readiness, running::ControlPlane,
    },
    model::Minor,
    scenario::ClusterSpec,
    support::Poll,
};

const BOOT_LIMIT: Duration = Duration::from_secs(240);
/// For the API server's part of that, once its manifest is written.
const READY_LIMIT: Duration = Duration::from_secs(180);
const CRASH_CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub(in crate::cluster) struct KindControlPlane {
    /// `None` once it is removed.
    node: Option<Node>,
    docker: Docker,
    owner: Owner,
    connections: Connections,
    images: Images,
    spec: ClusterSpec,
    minor: Minor,
    /// The node's IP address in its own network.
    address: String,
    is_etcd_full: bool,
    /// What earlier API servers logged, kept since the kubelet deletes a pod's log with the pod.
    earlier_log: String,
}

/// A node whose container runs, but which kubeadm has not set up yet.
struct StartedNode {
    node: Node,
    connections: Connections,
    address: String,
}

async fn start_node(
    docker: &Docker,
    owner: &Owner,
    images: &Images,
    minor: Minor,
) -> Result<StartedNode, ClusterError> {
    let node = Node::start(docker, owner, &images.name(minor)?).await?;
    node.check_running().await?;
    let addresses = node.addresses().await?;
    let connections = Connections::new(
        Arc::new(Credentials::new()?),
        vec![addresses.api_server],
        addresses.etcd,
        addresses.host,
    )?;
    Ok(StartedNode {
        node,
        connections,
        address: addresses.node,
    })
}

impl KindControlPlane {
    pub async fn boot(
        spec: &ClusterSpec,
        minor: Minor,
        images: &Images,
        interrupt: &CancellationToken,
    ) -> Result<Self, ClusterError> {
        if interrupt.is_cancelled() {
            return Err(ClusterError::Interrupted);
        }
        let docker = docker::connect().await?;
        let owner = Owner::new(&docker).await?;
        // Not interrupted, or Docker could finish creating something after the clean-up had
        // looked for it.
        let started = match start_node(&docker, &owner, images, minor).await {
            Ok(started) => started,
            Err(error) => {
                owner.remove_all().await?;
                return Err(error);
            }
        };
        let control_plane = Self {
            node: Some(started.node),
            docker,
            owner,
            connections: started.connections,
            images: images.clone(),
            spec: spec.clone(),
            minor,
            address: started.address,
            is_etcd_full: false,
            earlier_log: String::new(),
        };
        let provisioned = interrupt
            .run_until_cancelled(control_plane.supervise(control_plane.provision()))
            .await
            .unwrap_or(Err(ClusterError::Interrupted));
        if let Err(error) = provisioned {
            Box::new(control_plane).shut_down().await?;
            return Err(error);
        }
        Ok(control_plane)
    }

    fn node(&self) -> Result<&Node, DockerError> {
        self.node.as_ref().ok_or(DockerError::Inspect("container"))
    }

    /// kubeadm's names for the static pods that this cluster runs beside etcd and the API server.
    fn clients(&self) -> &'static [&'static str] {
        if self.spec.node {
            &["controller-manager", "scheduler"]
        } else if self.spec.controllers.is_empty() {
            &[]
        } else {
            &["controller-manager"]
        }
    }

    async fn provision(&self) -> Result<(), ClusterError> {
        let node = self.node()?;
        node.until_systemd_is_up().await?;
        self.write_kubeadm_files().await?;
        if self.spec.node {
            addons::load_images(node, &self.spec.images).await?;
        }
        node.run("kubeadm", scripts::INIT_BARE, &[]).await?;
        self.start(Patience::Full).await?;
        if self.spec.node {
            node.run("kubeadm", scripts::INIT_NODE, &[]).await?;
            addons::install(node, &self.address).await?;
        }
        self.until_pods_are_taken().await;
        Ok(())
    }

    /// The controller manager exits if no API server lets it in within ten seconds, so it starts
    /// only once one is ready.
    async fn start(&self, patience: Patience) -> Result<(), ClusterError> {
        tracing::debug!(clients = ?self.clients(), "starting the control plane");
        let node = self.node()?;
        node.run("kubeadm", scripts::START, &["apiserver"]).await?;
        self.until_ready(patience).await?;
        self.start_clients(self.clients()).await
    }

    /// The controller manager is among any that there are.
    async fn start_clients(&self, clients: &[&str]) -> Result<(), ClusterError> {
        if clients.is_empty() {
            return Ok(());
        }
        let node = self.node()?;
        node.run("kubeadm", scripts::START, clients).await?;
        let script = scripts::AWAIT_CONTROLLER_MANAGER;
        node.run("kube-controller-manager", script, &[]).await?;
        Ok(())
    }

    /// kubeadm signs with the authorities that it finds, so skewer's credentials work here too.
    async fn write_kubeadm_files(&self) -> Result<(), ClusterError> {
        let credentials = &self.connections.credentials;
        let authority = &credentials.authority;
        let etcd_authority = &credentials.etcd_authority;
        let front_proxy = &credentials.front_proxy_authority;
        let egress_files = egress::files(&self.connections, PKI_FOLDER)?;
        let mut files = vec![
            ("/etc/kubernetes/pki/front-proxy-ca.crt", front_proxy.pem()),
            (
                "/etc/kubernetes/pki/front-proxy-ca.key",
                front_proxy.key_pem(),
            ),
            ("/etc/kubernetes/pki/ca.crt", authority.pem()),
            ("/etc/kubernetes/pki/ca.key", authority.key_pem()),
            ("/etc/kubernetes/pki/etcd/ca.crt", etcd_authority.pem()),
            ("/etc/kubernetes/pki/etcd/ca.key", etcd_authority.key_pem()),
            (TOKEN_FILE, credentials.token_file()),
        ];
        files.extend(
            egress_files
                .iter()
                .map(|(path, text)| (path.as_str(), text.clone())),
        );
        self.node()?.write(&files).await?;
        self.write_config().await
    }

    /// kubeadm's configuration, and the files that the API server's flags name.
    async fn write_config(&self) -> Result<(), ClusterError> {
        let named = flags::files(&self.spec, FLAG_FILES);
        let mut files = vec![(scripts::CONFIG, self.kubeadm_config().await?)];
        files.extend(
            named
                .iter()
                .map(|(path, text)| (path.as_str(), text.clone())),
        );
        self.node()?.write(&files).await
    }

    async fn kubeadm_config(&self) -> Result<String, ClusterError> {
        let node = self.node()?;
        let printed = node
            .run("reading /kind/version", scripts::IMAGE_FACTS, &[])
            .await?;
        let mut words = printed.split_whitespace().map(str::to_owned);
        let facts = ImageFacts {
            version: words.next().unwrap_or_default(),
            etcd_tag: words.next(),
        };
        if !facts.version.starts_with(&format!("v{}.", self.minor)) {
            let error = DockerError::MatchVersion {
                image: self.images.name(self.minor)?,
                found: facts.version,
                wanted: self.minor,
            };
            return Err(error.into());
        }
        let around = Surroundings {
            image: &facts,
            address: &self.address,
            is_rootless: docker::is_rootless(&self.docker).await?,
            is_etcd_full: self.is_etcd_full,
        };
        Ok(kubeadm::config(&self.spec, self.minor, &around))
    }

    async fn until_ready(&self, patience: Patience) -> Result<(), ClusterError> {
        let mut readiness = Readiness::of(self.connections.direct.clone(), patience);
        let deadline = Instant::now() + READY_LIMIT;
        let mut poll = Poll::new();
        while !readiness.probe().await {
            if readiness.is_given_up() || Instant::now() >= deadline {
                return Err(readiness.stalled(self.current_log().await?).into());
            }
            poll.pause().await;
        }
        Ok(())
    }

    async fn until_pods_are_taken(&self) {
        let mut poll = Poll::new();
        while self.spec.node && !addons::takes_pods(&self.connections).await {
            poll.pause().await;
        }
    }

    /// Runs `work`, but fails if a static pod crashes or time runs out first. Left alone, the
    /// kubelet would restart a crashed pod for ever.
    async fn supervise(
        &self,
        work: impl Future<Output = Result<(), ClusterError>>,
    ) -> Result<(), ClusterError> {
        let node = self.node()?;
        let deadline = Instant::now() + BOOT_LIMIT;
        let mut work = std::pin::pin!(work);
        let mut is_systemd_up = false;
        while Instant::now() < deadline {
            if let Ok(result) = timeout(CRASH_CHECK_INTERVAL, &mut work).await {
                return result;
            }
            if !is_systemd_up {
                is_systemd_up = node.is_systemd_up().await?;
            }
            if is_systemd_up {
                self.check_no_crash().await?;
            }
        }
        let log = node.run("journalctl", scripts::KUBELET_LOG, &[]).await?;
        Err(ClusterError::Boot {
            program: "the node",
            fate: format!("was not ready after {}s", BOOT_LIMIT.as_secs()),
            log,
        })
    }

    async fn check_no_crash(&self) -> Result<(), ClusterError> {
        let node = self.node()?;
        let printed = node
            .run("reading the pods' logs", scripts::CRASHED, &[])
            .await?;
        match printed.split_once('\n') {
            Some((pod, log)) => Err(ClusterError::Boot {
                program: "the node's",
                fate: format!("{pod} exited"),
                log: scripts::messages(log),
            }),
            None => Ok(()),
        }
    }

    /// Brings the control plane's images and kubeadm over from the node image of `self.minor`.
    async fn take_images(&self) -> Result<(), ClusterError> {
        let donor = self.start_donor().await?;
        let donated = donor
            .run("exporting the images", scripts::DONATE, &[])
            .await;
        donor.remove().await?;
        donated?;
        let node = self.node()?;
        node.run("importing the images", scripts::RECEIVE, &[])
            .await?;
        Ok(())
    }

    /// What the API server that runs now has logged.
    async fn current_log(&self) -> Result<String, ClusterError> {
        let read = self
            .node()?
            .run("reading the API server's log", scripts::LOG, &[]);
        Ok(scripts::messages(&read.await?))
    }

    /// An idle container of the node image of `self.minor`, which shares the node's volume.
    async fn start_donor(&self) -> Result<Node, DockerError> {
        let container = generic(&self.images.name(self.minor)?)
            .with_entrypoint("sleep")
            .with_cmd(["infinity"])
            .with_labels(self.owner.labels())
            .with_mount(Mount::volume_mount(self.owner.name(), "/node-var"))
            .with_host_config_modifier(|config| {
                config.network_mode = Some("none".into());
                config.publish_all_ports = Some(false);
            })
            .start()
            .await?;
        Ok(Node::of(&self.docker, container))
    }
}

#[async_trait]
impl ControlPlane for KindControlPlane {
    fn connections(&self) -> &Connections {
        &self.connections
    }

    async fn restart(
        &mut self,
        server: usize,
        settings: &Settings,
        patience: Patience,
    ) -> Result<(), ClusterError> {
        self.spec = settings.spec.clone();
        if self.minor != settings.minor {
            self.minor = settings.minor;
            self.take_images().await?;
        }
        self.kill(server).await?;
        self.write_config().await?;
        let started = self.supervise(async {
            self.start(patience).await?;
            self.until_pods_are_taken().await;
            Ok(())
        });
        let unready = match started.await {
            Err(ClusterError::Unready(unready)) => *unready,
            Err(ClusterError::Boot { fate, log, .. }) if fate == "kube-apiserver exited" => {
                self.earlier_log += &log;
                Unready::Exited { status: None, log }
            }
            other => return other,
        };
        self.kill(server).await?;
        Err(unready.into())
    }

    async fn kill(&mut self, _: usize) -> Result<(), ClusterError> {
        self.earlier_log = self.log().await?;
        let node = self.node()?;
        node.run("stopping the control plane", scripts::STOP, &[])
            .await?;
        Ok(())
    }

    async fn stop_controller_manager(&mut self) -> Result<(), ClusterError> {
        let script = scripts::STOP_CONTROLLER_MANAGER;
        self.node()?
            .run("stopping kube-controller-manager", script, &[])
            .await?;
        Ok(())
    }

    async fn start_controller_manager(&mut self, _: &Settings) -> Result<(), ClusterError> {
        self.supervise(self.start_clients(&["controller-manager"]))
            .await
    }

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError> {
        let signal = if is_paused { "-STOP" } else { "-CONT" };
        let node = self.node()?;
        node.run("pkill", scripts::SIGNAL_ETCD, &[signal]).await?;
        Ok(())
    }

    async fn copy_etcd(&mut self, backup: &str) -> Result<(), ClusterError> {
        self.node()?
            .run("cp", scripts::COPY_ETCD, &[backup])
            .await?;
        Ok(())
    }

    async fn restart_etcd(
        &mut self,
        backup: Option<&str>,
        is_full: bool,
    ) -> Result<(), ClusterError> {
        self.is_etcd_full = is_full;
        self.write_config().await?;
        let node = self.node()?;
        node.run("restarting etcd", scripts::RESTART_ETCD, backup.as_slice())
            .await?;
        self.supervise(async {
            let mut poll = Poll::new();
            while self.connections.etcd.get("/").await.is_err() {
                poll.pause().await;
            }
            Ok(())
        })
        .await
    }

    async fn check_alive(&mut self) -> Result<(), ClusterError> {
        self.node()?.check_running().await?;
        self.check_no_crash().await
    }

    fn check_interval(&self) -> Duration {
        Duration::from_secs(2)
    }

    async fn log(&self) -> Result<String, ClusterError> {
        Ok(self.earlier_log.clone() + &self.current_log().await?)
    }

    async fn shut_down(mut self: Box<Self>) -> Result<(), ClusterError> {
        if let Some(node) = self.node.take() {
            // If this fails, so will the removal by label, with the better message.
            node.remove().await.ok();
        }
        Ok(self.owner.remove_all().await?)
    }
}
