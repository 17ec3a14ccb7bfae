//! The ports, files and flags of a control plane made of processes.

use std::{fs::File, net::Ipv4Addr};

use super::server::log_path;
use crate::{
    api::kubeconfig,
    cluster::{
        ClusterError, Credentials, egress,
        flags::{self, Flags, flags},
    },
    scenario::ClusterSpec,
    support::{Port, Scratch},
    tools::Need,
};

/// The API server opens a connection to etcd for each resource, and with TLS these took half of its
/// boot. This socket needs no TLS, since it is in the private folder. etcd insists on a port in
/// its name.
pub(super) const ETCD_SOCKET: &str = "etcd.sock:0";

pub(super) const ETCD_DATA: &str = "etcd";

/// How the names begin of the files that an API server's flags name.
pub(super) fn flag_files_of(server: usize) -> String {
    format!("flag-{server}-")
}

pub(super) struct Layout {
    /// The servers' working folder; the flags name its files by relative paths.
    pub folder: Scratch,
    pub etcd: Port,
    pub api_servers: Vec<Port>,
    pub controller_manager: Port,
}

impl Layout {
    /// Reserves the ports, and writes the credentials and an empty log for each server. It blocks.
    pub fn create(
        credentials: &Credentials,
        servers: &[Need],
        api_servers: usize,
    ) -> Result<Self, ClusterError> {
        let port = || Port::reserve(Ipv4Addr::LOCALHOST.into());
        let layout = Self {
            folder: Scratch::new()?,
            etcd: port()?,
            api_servers: (0..api_servers).map(|_| port()).collect::<Result<_, _>>()?,
            controller_manager: port()?,
        };
        layout.write_credentials(credentials)?;
        for server in servers {
            File::create(log_path(layout.folder.path(), server.binary()))?;
        }
        Ok(layout)
    }

    fn write_credentials(&self, credentials: &Credentials) -> Result<(), ClusterError> {
        let folder = &self.folder;
        let Credentials {
            authority,
            etcd_authority,
            front_proxy_authority,
            token,
            ..
        } = credentials;
        for (name, signer) in [
            ("apiserver", authority),
            ("etcd", etcd_authority),
            ("front-proxy-client", front_proxy_authority),
        ] {
            let identity = signer.issue(name, &[])?;
            folder.write(&format!("{name}-ca.crt"), signer.pem())?;
            folder.write(&format!("{name}.crt"), identity.pem())?;
            folder.write(&format!("{name}.key"), identity.key_pem())?;
        }
        let signing = authority.issue("service-accounts", &[])?;
        folder.write("sa.crt", signing.pem())?;
        folder.write("sa.key", signing.key_pem())?;
        folder.write("tokens.csv", credentials.token_file())?;
        let kubeconfig = kubeconfig(self.api_servers[0].address, authority, token, None);
        folder.write("kubeconfig", kubeconfig)?;
        Ok(())
    }

    pub fn etcd_flags(&self, is_full: bool) -> Flags {
        let clients = format!("https://{}", self.etcd.address);
        // A lone member has no peers but must listen for them. This is a socket in the folder.
        let peers = "unix://localhost:0";
        let mut all = flags([
            ("data-dir", ETCD_DATA),
            (
                "listen-client-urls",
                &format!("{clients},unix://{ETCD_SOCKET}"),
            ),
            ("advertise-client-urls", &clients),
            ("listen-peer-urls", peers),
            ("initial-advertise-peer-urls", peers),
            ("initial-cluster", &format!("default={peers}")),
            ("client-cert-auth", "true"),
            ("trusted-ca-file", "etcd-ca.crt"),
            ("cert-file", "etcd.crt"),
            ("key-file", "etcd.key"),
        ]);
        all.extend(flags::etcd(is_full));
        all
    }

    pub fn api_server_flags(&self, server: usize, spec: &ClusterSpec) -> Flags {
        let mut all = flags([
            ("bind-address", "127.0.0.1"),
            ("advertise-address", "127.0.0.1"),
            (
                "secure-port",
                &self.api_servers[server].address.port().to_string(),
            ),
            // A loopback address is not a valid endpoint of the `kubernetes` Service.
            ("endpoint-reconciler-type", "none"),
            ("etcd-servers", &format!("unix://{ETCD_SOCKET}")),
            ("cert-dir", "."),
            ("tls-cert-file", "apiserver.crt"),
            ("tls-private-key-file", "apiserver.key"),
            ("client-ca-file", "apiserver-ca.crt"),
            ("anonymous-auth", "false"),
            ("token-auth-file", "tokens.csv"),
            ("authorization-mode", "Node,RBAC"),
            (
                "service-account-issuer",
                "https://kubernetes.default.svc.cluster.local",
            ),
            ("service-account-key-file", "sa.crt"),
            ("service-account-signing-key-file", "sa.key"),
            ("proxy-client-cert-file", "front-proxy-client.crt"),
            ("proxy-client-key-file", "front-proxy-client.key"),
            ("requestheader-client-ca-file", "front-proxy-client-ca.crt"),
            ("requestheader-allowed-names", "front-proxy-client"),
            ("requestheader-username-headers", "X-Remote-User"),
            ("requestheader-group-headers", "X-Remote-Group"),
            ("requestheader-extra-headers-prefix", "X-Remote-Extra-"),
        ]);
        all.extend(egress::api_server_flags(spec, "."));
        all.extend(flags::api_server(spec, &flag_files_of(server)));
        all
    }

    pub fn controller_manager_flags(&self, spec: &ClusterSpec) -> Flags {
        let port = self.controller_manager.address.port().to_string();
        let mut all = flags([
            ("kubeconfig", "kubeconfig"),
            ("authentication-kubeconfig", "kubeconfig"),
            ("authorization-kubeconfig", "kubeconfig"),
            ("authentication-skip-lookup", "true"),
            ("bind-address", "127.0.0.1"),
            ("secure-port", &port),
            ("tls-cert-file", "apiserver.crt"),
            ("tls-private-key-file", "apiserver.key"),
            ("root-ca-file", "apiserver-ca.crt"),
            ("service-account-private-key-file", "sa.key"),
            // The default is a system folder, which the volume controllers would create.
            ("flex-volume-plugin-dir", "volume-plugins"),
        ]);
        all.extend(flags::controller_manager(spec));
        all
    }
}
