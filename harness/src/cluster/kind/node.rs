//! The node's container: starting it, and running commands in it.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener},
    sync::atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use testcontainers::{
    ContainerAsync, GenericImage, ImageExt,
    bollard::{
        Docker,
        exec::StartExecResults,
        models::{
            DeviceMapping, ExecConfig, HostConfig, NetworkCreateRequest, PortBinding,
            VolumeCreateRequest,
        },
    },
    core::{CgroupnsMode, IntoContainerPort, Mount},
    runners::AsyncRunner,
};
use tokio::io::AsyncWriteExt;

use super::{DockerError, images::generic, owned::Owner};
use crate::{
    cluster::{ClusterError, Host},
    support::Poll,
};

/// The node's host name, and so the name of its Node. Transcripts show it, so it never varies.
pub(super) const NODE_NAME: &str = "skewer-control-plane";
pub(super) const API_SERVER_PORT: u16 = 6443;
pub(super) const ETCD_PORT: u16 = 2379;

/// Set once the engine has refused `--privileged`, to spare later nodes the attempt.
static LACKS_CAPABILITY: AtomicBool = AtomicBool::new(false);

pub(super) struct Node {
    pub docker: Docker,
    container: ContainerAsync<GenericImage>,
}

/// Where the node is, from both sides.
pub(super) struct Addresses {
    pub node: String,
    pub api_server: SocketAddr,
    pub etcd: SocketAddr,
    pub host: Host,
}

fn configure(config: &mut HostConfig, is_privileged: bool) {
    let on_loopback = |port| {
        (
            format!("{port}/tcp"),
            Some(vec![PortBinding {
                host_ip: Some(Ipv4Addr::LOCALHOST.to_string()),
                host_port: None,
            }]),
        )
    };
    config.publish_all_ports = Some(false);
    config.port_bindings = Some([API_SERVER_PORT, ETCD_PORT].map(on_loopback).into());
    config.tmpfs = Some(
        ["/tmp", "/run"]
            .map(|path| (path.to_owned(), String::new()))
            .into(),
    );
    config.security_opt = Some(vec![
        "seccomp=unconfined".into(),
        "apparmor=unconfined".into(),
    ]);
    config.init = Some(false);
    config.userns_mode = Some("host".into());
    config.privileged = Some(is_privileged);
    if is_privileged {
        config.binds = Some(vec!["/lib/modules:/lib/modules:ro".into()]);
        return;
    }
    // What `--privileged` gives and a node needs, without CAP_SYS_RESOURCE.
    (config.cap_add, config.cap_drop) =
        (Some(vec!["ALL".into()]), Some(vec!["SYS_RESOURCE".into()]));
    (config.masked_paths, config.readonly_paths) = (Some(Vec::new()), Some(Vec::new()));
    config.device_cgroup_rules = Some(vec!["a *:* rwm".into()]);
    let path = || Some("/dev/kmsg".to_owned());
    config.devices = Some(vec![DeviceMapping {
        path_on_host: path(),
        path_in_container: path(),
        cgroup_permissions: Some("rwm".into()),
    }]);
}

impl Node {
    pub async fn start(docker: &Docker, owner: &Owner, image: &str) -> Result<Self, DockerError> {
        let name = owner.name();
        docker
            .create_network(NetworkCreateRequest {
                name: name.clone(),
                labels: Some(owner.labels()),
                ..Default::default()
            })
            .await?;
        docker
            .create_volume(VolumeCreateRequest {
                name: Some(name.clone()),
                labels: Some(owner.labels()),
                ..Default::default()
            })
            .await?;
        let start = |is_privileged| {
            (generic(image)
                .with_exposed_port(API_SERVER_PORT.tcp())
                .with_exposed_port(ETCD_PORT.tcp()))
            .with_container_name(&name)
            .with_hostname(NODE_NAME)
            .with_labels(owner.labels())
            .with_network(&name)
            .with_cgroupns_mode(CgroupnsMode::Private)
            // Pods' overlay mounts cannot live on the container's own overlay.
            .with_mount(Mount::volume_mount(&name, "/var"))
            .with_host_config_modifier(move |config| configure(config, is_privileged))
            .start()
        };
        let is_privileged = !LACKS_CAPABILITY.load(Ordering::Relaxed);
        let container = match start(is_privileged).await {
            Err(error)
                if is_privileged
                    && crate::support::causes(&error).contains("unable to apply caps") =>
            {
                LACKS_CAPABILITY.store(true, Ordering::Relaxed);
                owner.remove_containers(docker).await?;
                start(false).await?
            }
            started => started?,
        };
        Ok(Self::of(docker, container))
    }

    pub fn of(docker: &Docker, container: ContainerAsync<GenericImage>) -> Self {
        Self {
            docker: docker.clone(),
            container,
        }
    }

    /// Nothing may be run in the node until systemd has arranged its cgroups. kind watches for a log
    /// line that needs a TTY; seeing containerd in the process list from outside says the same.
    pub async fn is_systemd_up(&self) -> Result<bool, ClusterError> {
        self.check_running().await?;
        let processes = self
            .docker
            .top_processes(self.container.id(), None)
            .await
            .ok()
            .and_then(|top| top.processes);
        Ok(processes
            .into_iter()
            .flatten()
            .flatten()
            .any(|command| command.ends_with("/containerd")))
    }

    pub async fn until_systemd_is_up(&self) -> Result<(), ClusterError> {
        let mut poll = Poll::new();
        while !self.is_systemd_up().await? {
            poll.pause().await;
        }
        self.run("containerd", super::scripts::AWAIT_CONTAINERD, &[])
            .await
            .map(drop)
    }

    pub async fn check_running(&self) -> Result<(), ClusterError> {
        if self
            .container
            .is_running()
            .await
            .map_err(DockerError::from)?
        {
            return Ok(());
        }
        let log =
            String::from_utf8_lossy(&self.container.stderr_to_vec().await.unwrap_or_default())
                .into_owned();
        Err(ClusterError::Boot {
            program: "the node's container",
            fate: "has stopped".to_owned(),
            log,
        })
    }

    pub async fn addresses(&self) -> Result<Addresses, DockerError> {
        let settings = self
            .docker
            .inspect_container(self.container.id(), None)
            .await?
            .network_settings
            .unwrap_or_default();
        let published = |port: u16| {
            let binding = settings
                .ports
                .as_ref()?
                .get(&format!("{port}/tcp"))?
                .as_ref()?
                .first()?;
            Some(SocketAddr::from((
                Ipv4Addr::LOCALHOST,
                binding.host_port.as_ref()?.parse().ok()?,
            )))
        };
        let (api_server, etcd) = published(API_SERVER_PORT)
            .zip(published(ETCD_PORT))
            .ok_or(DockerError::Inspect("published port"))?;
        let network = settings
            .networks
            .into_iter()
            .flatten()
            .next()
            .unwrap_or_default()
            .1;
        let host = match network
            .gateway
            .and_then(|gateway| gateway.parse::<IpAddr>().ok())
        {
            Some(gateway) if TcpListener::bind((gateway, 0)).is_ok() => Host::at(gateway),
            // Under Docker Desktop the gateway is in a virtual machine, and this name leads to our loopback.
            _ => Host {
                listen: Ipv4Addr::LOCALHOST.into(),
                name: "host.docker.internal".to_owned(),
            },
        };
        Ok(Addresses {
            node: network.ip_address.ok_or(DockerError::Inspect("address"))?,
            api_server,
            etcd,
            host,
        })
    }

    /// Runs a shell script and returns what it printed. Values go in `arguments`, never into the script.
    pub async fn run(
        &self,
        program: &'static str,
        script: &str,
        arguments: &[&str],
    ) -> Result<String, ClusterError> {
        self.feed(program, script, arguments, stream::empty()).await
    }

    /// Like [`Self::run`], with standard input.
    pub async fn feed(
        &self,
        program: &'static str,
        script: &str,
        arguments: &[&str],
        input: impl Stream<Item = Result<Bytes, testcontainers::bollard::errors::Error>>,
    ) -> Result<String, ClusterError> {
        let config = ExecConfig {
            cmd: Some(
                ["sh", "-ec", script, "sh"]
                    .iter()
                    .chain(arguments)
                    .map(|word| (*word).to_owned())
                    .collect(),
            ),
            env: Some(vec!["KUBECONFIG=/etc/kubernetes/admin.conf".to_owned()]),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let exec = async {
            let id = self
                .docker
                .create_exec(self.container.id(), config)
                .await?
                .id;
            let mut printed = Vec::new();
            if let StartExecResults::Attached {
                mut output,
                input: mut stdin,
            } = self.docker.start_exec(&id, None).await?
            {
                let mut input = std::pin::pin!(input);
                // A script that stops reading has failed, and its output says why.
                while let Some(chunk) = input.next().await
                    && stdin.write_all(&chunk?).await.is_ok()
                {}
                stdin.shutdown().await.ok();
                while let Some(chunk) = output.next().await {
                    printed.extend(chunk?.into_bytes());
                }
            }
            let mut poll = Poll::new();
            loop {
                match self.docker.inspect_exec(&id).await?.exit_code {
                    Some(status) => {
                        return Ok::<_, DockerError>((
                            status,
                            String::from_utf8_lossy(&printed).into_owned(),
                        ));
                    }
                    None => poll.pause().await,
                }
            }
        };
        match exec.await? {
            (0, printed) => Ok(printed),
            (status, log) => Err(ClusterError::Boot {
                program,
                fate: format!("failed in the node with status {status}"),
                log,
            }),
        }
    }

    /// Writes files through standard input, since a command line is visible to other users.
    pub async fn write(&self, files: &[(&str, String)]) -> Result<(), ClusterError> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o600);
            archive.append_data(&mut header, path.trim_start_matches('/'), text.as_bytes())?;
        }
        let input = stream::iter([Ok(Bytes::from(archive.into_inner()?))]);
        self.feed("tar", "tar -C / --touch --no-same-owner -x", &[], input)
            .await
            .map(drop)
    }

    pub async fn remove(self) -> Result<(), DockerError> {
        Ok(self.container.rm().await?)
    }
}
