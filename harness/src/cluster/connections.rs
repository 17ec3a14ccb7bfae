//! A cluster's credentials, and the connections made with them.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use super::ClusterError;
use crate::{
    api::{Connection, Etcd, Request},
    support::{
        Port,
        pki::{self, Authority, PkiError},
    },
};

/// Made before the cluster boots, and handed to it.
pub(crate) struct Credentials {
    pub authority: Authority,
    /// Separate from the cluster's, since etcd admits any certificate that its authority signed.
    pub etcd_authority: Authority,
    /// Signs the certificate that the API server shows to aggregated APIs.
    pub front_proxy_authority: Authority,
    /// Signs both ends of the API server's way out.
    pub egress_authority: Authority,
    /// The bearer token of the user `skewer`, an administrator.
    pub token: String,
}

impl Credentials {
    pub fn new() -> Result<Self, PkiError> {
        Ok(Self {
            authority: Authority::new("kubernetes")?,
            etcd_authority: Authority::new("etcd-ca")?,
            front_proxy_authority: Authority::new("front-proxy-ca")?,
            egress_authority: Authority::new("egress-ca")?,
            token: pki::token()?,
        })
    }

    /// The contents of the file for `--token-auth-file`.
    pub fn token_file(&self) -> String {
        format!("{},skewer,skewer,system:masters\n", self.token)
    }
}

#[derive(Clone)]
pub(super) struct Connections {
    pub credentials: Arc<Credentials>,
    /// To the first API server that is up.
    pub direct: Connection,
    pub api_servers: Vec<SocketAddr>,
    pub etcd: Etcd,
    pub host: Host,
    pub egress: Arc<Port>,
}

/// This machine, as the API server sees it.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// Where a server must listen to be reached.
    pub listen: IpAddr,
    /// What the API server calls that address.
    pub name: String,
}

impl Host {
    pub fn at(address: impl Into<IpAddr>) -> Self {
        let listen = address.into();
        Self {
            listen,
            name: listen.to_string(),
        }
    }
}

impl Connections {
    pub fn new(
        credentials: Arc<Credentials>,
        api_servers: Vec<SocketAddr>,
        etcd: SocketAddr,
        host: Host,
    ) -> Result<Self, ClusterError> {
        let api_server_tls = credentials.authority.client_config(None)?;
        let etcd_identity = credentials.etcd_authority.issue("skewer", &[])?;
        let etcd_tls = credentials
            .etcd_authority
            .client_config(Some(&etcd_identity))?;
        Ok(Self {
            direct: Connection::new(api_servers[0], api_server_tls).with_token(&credentials.token),
            api_servers,
            etcd: Etcd::new(etcd, etcd_tls),
            egress: Arc::new(Port::reserve(host.listen)?),
            credentials,
            host,
        })
    }
}

/// Whether the server answers a GET of `path` with success.
pub(super) async fn answers_ok(server: &Connection, path: &str) -> bool {
    let reply = server.send(Request::get(path)).await;
    reply.is_ok_and(|reply| reply.is_success())
}
