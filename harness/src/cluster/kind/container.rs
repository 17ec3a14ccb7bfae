//! Creates the node's container, with its network and its volume.

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    sync::atomic::{AtomicBool, Ordering},
};

use testcontainers::{
    ContainerAsync, GenericImage, ImageExt, TestcontainersError,
    bollard::{
        Docker,
        models::{
            DeviceMapping, HostConfig, NetworkCreateRequest, PortBinding, VolumeCreateRequest,
        },
    },
    core::{CgroupnsMode, IntoContainerPort, Mount},
    runners::AsyncRunner,
};

use super::{DockerError, images::generic, owned::Owner};
use crate::support::causes;

/// The node's host name, and so the name of its Node. Transcripts show it, so it never varies.
pub(super) const NODE_NAME: &str = "skewer-control-plane";
pub(super) const API_SERVER_PORT: u16 = 6443;
pub(super) const ETCD_PORT: u16 = 2379;

/// Set once the engine has refused `--privileged`, to spare later nodes the attempt.
static LACKS_CAPABILITY: AtomicBool = AtomicBool::new(false);

pub(super) type Container = ContainerAsync<GenericImage>;

/// Starts a privileged container, or one with fewer capabilities if the engine refuses that.
pub(super) async fn start(
    docker: &Docker,
    owner: &Owner,
    image: &str,
) -> Result<Container, DockerError> {
    create_network_and_volume(docker, owner).await?;
    if !LACKS_CAPABILITY.load(Ordering::Relaxed) {
        match try_start(owner, image, make_privileged).await {
            Err(error) if causes(&error).contains("unable to apply caps") => {
                LACKS_CAPABILITY.store(true, Ordering::Relaxed);
                owner.remove_containers().await?;
            }
            started => return Ok(started?),
        }
    }
    Ok(try_start(owner, image, make_nearly_privileged).await?)
}

async fn create_network_and_volume(docker: &Docker, owner: &Owner) -> Result<(), DockerError> {
    let network = NetworkCreateRequest {
        name: owner.name(),
        labels: Some(owner.labels()),
        ..Default::default()
    };
    docker.create_network(network).await?;
    let volume = VolumeCreateRequest {
        name: Some(owner.name()),
        labels: Some(owner.labels()),
        ..Default::default()
    };
    docker.create_volume(volume).await?;
    Ok(())
}

async fn try_start(
    owner: &Owner,
    image: &str,
    grant_privileges: fn(&mut HostConfig),
) -> Result<Container, TestcontainersError> {
    let name = owner.name();
    generic(image)
        .with_exposed_port(API_SERVER_PORT.tcp())
        .with_exposed_port(ETCD_PORT.tcp())
        .with_container_name(&name)
        .with_hostname(NODE_NAME)
        .with_labels(owner.labels())
        .with_network(&name)
        .with_cgroupns_mode(CgroupnsMode::Private)
        // Pods' overlay mounts cannot live on the container's own overlay.
        .with_mount(Mount::volume_mount(&name, "/var"))
        .with_host_config_modifier(move |config| {
            configure(config);
            grant_privileges(config);
        })
        .start()
        .await
}

fn configure(config: &mut HostConfig) {
    let on_loopback = PortBinding {
        host_ip: Some(Ipv4Addr::LOCALHOST.to_string()),
        host_port: None,
    };
    let mut bindings = HashMap::new();
    for port in [API_SERVER_PORT, ETCD_PORT] {
        bindings.insert(format!("{port}/tcp"), Some(vec![on_loopback.clone()]));
    }
    config.publish_all_ports = Some(false);
    config.port_bindings = Some(bindings);
    config.tmpfs = Some(HashMap::from([
        ("/tmp".to_owned(), String::new()),
        ("/run".to_owned(), String::new()),
    ]));
    config.security_opt = Some(vec![
        "seccomp=unconfined".into(),
        "apparmor=unconfined".into(),
    ]);
    config.init = Some(false);
    config.userns_mode = Some("host".into());
}

fn make_privileged(config: &mut HostConfig) {
    config.privileged = Some(true);
    config.binds = Some(vec!["/lib/modules:/lib/modules:ro".into()]);
}

/// What a node needs of `--privileged`, without CAP_SYS_RESOURCE, which some hosts lack.
fn make_nearly_privileged(config: &mut HostConfig) {
    config.privileged = Some(false);
    config.cap_add = Some(vec!["ALL".into()]);
    config.cap_drop = Some(vec!["SYS_RESOURCE".into()]);
    config.masked_paths = Some(Vec::new());
    config.readonly_paths = Some(Vec::new());
    config.device_cgroup_rules = Some(vec!["a *:* rwm".into()]);
    config.devices = Some(vec![DeviceMapping {
        path_on_host: Some("/dev/kmsg".into()),
        path_in_container: Some("/dev/kmsg".into()),
        cgroup_permissions: Some("rwm".into()),
    }]);
}
