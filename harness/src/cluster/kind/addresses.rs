//! How this machine and a node reach each other.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};

use testcontainers::bollard::models::NetworkSettings;

use super::{
    DockerError,
    container::{API_SERVER_PORT, ETCD_PORT},
};
use crate::cluster::Host;

pub(super) struct Addresses {
    /// The node's IP address in its own network.
    pub node: String,
    /// Published on this machine's loopback, as is `etcd`.
    pub api_server: SocketAddr,
    pub etcd: SocketAddr,
    pub host: Host,
}

impl Addresses {
    pub fn of(settings: NetworkSettings) -> Result<Self, DockerError> {
        let port = |port| published(&settings, port).ok_or(DockerError::Inspect("published port"));
        let api_server = port(API_SERVER_PORT)?;
        let etcd = port(ETCD_PORT)?;
        let networks = settings.networks.unwrap_or_default();
        let network = networks.into_values().next().unwrap_or_default();
        let gateway = network.gateway.and_then(|gateway| gateway.parse().ok());
        Ok(Self {
            node: network.ip_address.ok_or(DockerError::Inspect("address"))?,
            api_server,
            etcd,
            host: host_behind(gateway),
        })
    }
}

fn published(settings: &NetworkSettings, port: u16) -> Option<SocketAddr> {
    let ports = settings.ports.as_ref()?;
    let bindings = ports.get(&format!("{port}/tcp"))?.as_ref()?;
    let host_port = bindings.first()?.host_port.as_ref()?.parse().ok()?;
    Some(SocketAddr::from((Ipv4Addr::LOCALHOST, host_port)))
}

fn host_behind(gateway: Option<IpAddr>) -> Host {
    if let Some(gateway) = gateway
        && TcpListener::bind((gateway, 0)).is_ok()
    {
        return Host::at(gateway);
    }
    // Under Docker Desktop the gateway is in a virtual machine. This name leads to our loopback.
    Host {
        listen: Ipv4Addr::LOCALHOST.into(),
        name: "host.docker.internal".to_owned(),
    }
}
