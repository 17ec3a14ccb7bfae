//! The control plane on a node: kubeadm's static pods, started, swapped and stopped.

use std::time::Duration;

use async_trait::async_trait;
use testcontainers::{ImageExt, bollard::Docker, core::Mount, runners::AsyncRunner};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    DockerError, Images, addons, docker,
    images::generic,
    kubeadm::{self, ImageFacts, TOKEN_FILE},
    node::Node,
    owned::Owner,
    scripts,
};
use crate::{
    cluster::{ClusterError, Credentials, connections::Connections, running::ControlPlane},
    model::Minor,
    scenario::ClusterSpec,
    support::Poll,
};

const BOOT_LIMIT: Duration = Duration::from_secs(240);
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
    address: String,
    /// The kubelet deletes a pod's log with the pod.
    earlier_log: String,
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
        let (docker, owner) = (docker::connect().await?, Owner::new()?);
        // This part is not interrupted: Docker could finish a creation after the clean-up had looked for it.
        let start = async {
            let node = Node::start(&docker, &owner, &images.name(minor)?).await?;
            node.check_running().await?;
            let addresses = node.addresses().await?;
            let connections = Connections::new(
                Credentials::new()?,
                addresses.api_server,
                addresses.etcd,
                addresses.host,
            )?;
            Ok::<_, ClusterError>((Some(node), connections, addresses.node))
        };
        let (node, connections, address) = match start.await {
            Ok(started) => started,
            Err(error) => {
                return owner
                    .remove_all(&docker)
                    .await
                    .map_err(Into::into)
                    .and(Err(error));
            }
        };
        let (images, spec) = (images.clone(), spec.clone());
        let cluster = Self {
            node,
            docker,
            owner,
            connections,
            images,
            spec,
            minor,
            address,
            earlier_log: String::new(),
        };
        match interrupt
            .run_until_cancelled(cluster.supervise(cluster.provision()))
            .await
        {
            Some(Ok(())) => Ok(cluster),
            failed => Box::new(cluster).shut_down().await.and(Err(failed
                .and_then(Result::err)
                .unwrap_or(ClusterError::Interrupted))),
        }
    }

    fn node(&self) -> Result<&Node, DockerError> {
        self.node.as_ref().ok_or(DockerError::Inspect("container"))
    }

    /// kubeadm's names for the static pods that this cluster runs beside etcd.
    fn components(&self) -> &'static [&'static str] {
        match (self.spec.node, self.spec.controllers.is_empty()) {
            (true, _) => &["apiserver", "controller-manager", "scheduler"],
            (false, false) => &["apiserver", "controller-manager"],
            (false, true) => &["apiserver"],
        }
    }

    async fn provision(&self) -> Result<(), ClusterError> {
        let (node, credentials) = (self.node()?, &self.connections.credentials);
        node.until_systemd_is_up().await?;
        // kubeadm signs with the authorities that it finds, so skewer's credentials work here too.
        let files = [
            ("/etc/kubernetes/pki/ca.crt", credentials.authority.pem()),
            (
                "/etc/kubernetes/pki/ca.key",
                credentials.authority.key_pem(),
            ),
            (
                "/etc/kubernetes/pki/etcd/ca.crt",
                credentials.etcd_authority.pem(),
            ),
            (
                "/etc/kubernetes/pki/etcd/ca.key",
                credentials.etcd_authority.key_pem(),
            ),
            (TOKEN_FILE, credentials.token_file()),
            (scripts::CONFIG, self.kubeadm_config().await?),
        ];
        node.write(&files).await?;
        if self.spec.node {
            addons::load_images(node, &self.spec.images).await?;
            node.run("kubeadm", scripts::INIT_FULL, &[]).await?;
            addons::install(node, &self.address).await?;
        } else {
            node.run(
                "kubeadm",
                &[scripts::INIT_BARE, scripts::START].concat(),
                self.components(),
            )
            .await?;
        }
        self.until_ready().await
    }

    async fn kubeadm_config(&self) -> Result<String, ClusterError> {
        let printed = self
            .node()?
            .run("reading /kind/version", scripts::IMAGE_FACTS, &[])
            .await?;
        let mut words = printed.split_whitespace().map(str::to_owned);
        let facts = ImageFacts {
            version: words.next().unwrap_or_default(),
            etcd_tag: words.next(),
        };
        if !facts.version.starts_with(&format!("v{}.", self.minor)) {
            return Err(DockerError::MatchVersion {
                image: self.images.name(self.minor)?,
                found: facts.version,
                wanted: self.minor,
            }
            .into());
        }
        Ok(kubeadm::config(
            &self.spec,
            self.minor,
            &facts,
            &self.address,
        ))
    }

    async fn until_ready(&self) -> Result<(), ClusterError> {
        let mut poll = Poll::new();
        while !(self.connections.is_ready().await
            && (!self.spec.node || addons::takes_pods(&self.connections).await))
        {
            poll.pause().await;
        }
        if self.components().len() > 1 {
            self.node()?
                .run(
                    "kube-controller-manager",
                    scripts::AWAIT_CONTROLLER_MANAGER,
                    &[],
                )
                .await?;
        }
        Ok(())
    }

    /// Runs `work`, unless a static pod crashes or time runs out first. The kubelet would retry for ever.
    async fn supervise(
        &self,
        work: impl Future<Output = Result<(), ClusterError>>,
    ) -> Result<(), ClusterError> {
        let (deadline, mut work) = (Instant::now() + BOOT_LIMIT, std::pin::pin!(work));
        let mut is_systemd_up = false;
        while Instant::now() < deadline {
            if let Ok(result) = timeout(CRASH_CHECK_INTERVAL, &mut work).await {
                return result;
            }
            is_systemd_up = is_systemd_up || self.node()?.is_systemd_up().await?;
            if is_systemd_up {
                self.check_no_crash().await?;
            }
        }
        let log = self
            .node()?
            .run("journalctl", scripts::KUBELET_LOG, &[])
            .await?;
        Err(ClusterError::Boot {
            program: "the node",
            fate: format!("was not ready after {}s", BOOT_LIMIT.as_secs()),
            log,
        })
    }

    async fn check_no_crash(&self) -> Result<(), ClusterError> {
        let printed = self
            .node()?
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
        let donor = generic(&self.images.name(self.minor)?)
            .with_entrypoint("sleep")
            .with_cmd(["infinity"])
            .with_labels(self.owner.labels())
            .with_mount(Mount::volume_mount(self.owner.name(), "/node-var"))
            .with_host_config_modifier(|config| {
                (config.network_mode, config.publish_all_ports) = (Some("none".into()), Some(false))
            });
        let donor = Node::of(
            &self.docker,
            donor.start().await.map_err(DockerError::from)?,
        );
        let donated = donor
            .run("exporting the images", scripts::DONATE, &[])
            .await;
        donor.remove().await?;
        donated?;
        let node = self.node()?;
        node.run("importing the images", scripts::RECEIVE, &[])
            .await?;
        node.write(&[(scripts::CONFIG, self.kubeadm_config().await?)])
            .await
    }
}

#[async_trait]
impl ControlPlane for KindControlPlane {
    fn connections(&self) -> &Connections {
        &self.connections
    }

    async fn restart(&mut self, minor: Minor) -> Result<(), ClusterError> {
        if std::mem::replace(&mut self.minor, minor) != minor {
            self.take_images().await?;
        }
        self.kill().await?;
        self.node()?
            .run("kubeadm", scripts::START, self.components())
            .await?;
        self.supervise(self.until_ready()).await
    }

    async fn kill(&mut self) -> Result<(), ClusterError> {
        self.earlier_log = self.log().await?;
        self.node()?
            .run("stopping the control plane", scripts::STOP, &[])
            .await
            .map(drop)
    }

    async fn pause_etcd(&mut self, is_paused: bool) -> Result<(), ClusterError> {
        self.node()?
            .run(
                "pkill",
                r#"pkill "$1" -x etcd"#,
                &[if is_paused { "-STOP" } else { "-CONT" }],
            )
            .await
            .map(drop)
    }

    async fn check_alive(&mut self) -> Result<(), ClusterError> {
        self.node()?.check_running().await?;
        self.check_no_crash().await
    }

    async fn log(&self) -> Result<String, ClusterError> {
        let log = self
            .node()?
            .run("reading the API server's log", scripts::LOG, &[])
            .await?;
        Ok(self.earlier_log.clone() + &scripts::messages(&log))
    }

    async fn shut_down(mut self: Box<Self>) -> Result<(), ClusterError> {
        if let Some(node) = self.node.take() {
            // If this fails, so will the removal by label, with the better message.
            node.remove().await.ok();
        }
        Ok(self.owner.remove_all(&self.docker).await?)
    }
}
