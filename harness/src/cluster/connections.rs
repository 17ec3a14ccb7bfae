//! A cluster's credentials, and the connections made with them.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use crate::{
    api::{Connection, Etcd, Request},
    support::pki::{self, Authority, PkiError},
};

/// Made before the cluster boots, and handed to it.
pub(crate) struct Credentials {
    pub authority: Authority,
    /// etcd lets in whatever its authority signed, so that must not be the cluster's.
    pub etcd_authority: Authority,
    /// The bearer token of the user `skewer`, an administrator.
    pub token: String,
}

impl Credentials {
    pub fn new() -> Result<Self, PkiError> {
        Ok(Self {
            authority: Authority::new("kubernetes")?,
            etcd_authority: Authority::new("etcd-ca")?,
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

    pub direct: Connection,
    pub etcd: Etcd,
    pub host: Host,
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
        credentials: Credentials,
        api_server: SocketAddr,
        etcd: SocketAddr,
        host: Host,
    ) -> Result<Self, PkiError> {
        let Credentials {
            authority,
            etcd_authority,
            token,
        } = &credentials;
        Ok(Self {
            direct: Connection::new(api_server, authority.client_config(None)?).with_token(token),
            etcd: Etcd::new(
                etcd,
                etcd_authority.client_config(Some(&etcd_authority.issue("skewer", &[])?))?,
            ),
            credentials: Arc::new(credentials),
            host,
        })
    }

    /// `/readyz` can come before the objects that every cluster is born with.
    pub(super) async fn is_ready(&self) -> bool {
        for path in [
            "/readyz",
            "/api/v1/namespaces/default/services/kubernetes",
            "/api/v1/namespaces/kube-system",
            "/api/v1/namespaces/kube-public",
            "/api/v1/namespaces/kube-node-lease",
            "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication",
        ] {
            if !self
                .direct
                .send(Request::get(path))
                .await
                .is_ok_and(|reply| reply.is_success())
            {
                return false;
            }
        }
        true
    }
}
