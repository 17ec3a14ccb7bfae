//! The proxy as its owner sees it: an address, and callers to hand out.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use tokio::net::TcpListener;

use super::{Caller, Hold, Identity, Journal, Reactor, Rules, relay::Relay, upstream::Upstream};
use crate::{
    api::{self, Connection},
    cluster::{Cluster, ClusterError},
    support::{
        pki::{self, PkiError},
        serve::{Reuse, Server},
    },
};

pub(crate) struct Proxy {
    address: SocketAddr,
    /// To the proxy, with no credentials yet.
    connection: Connection,
    relay: Arc<Relay>,
    _server: Server,
}

impl Proxy {
    pub async fn start(cluster: &Cluster, reactor: Arc<dyn Reactor>) -> Result<Self, ClusterError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let authority = &cluster.credentials.authority;
        let tls = authority.issue("skewer-proxy", &[])?.server_config()?;
        let relay = Arc::new(Relay::new(Upstream::of(cluster), reactor));
        let handler = relay.clone();
        let handle = move |request| handler.clone().handle(request);
        Ok(Self {
            address,
            connection: Connection::new(address, authority.client_config(None)?),
            relay,
            _server: Server::spawn(listener, tls, Reuse::KeepAlive, handle),
        })
    }

    pub fn caller(
        &self,
        identity: Identity,
        hold: Option<Box<dyn Hold>>,
    ) -> Result<Arc<Caller>, PkiError> {
        let caller = Arc::new(Caller::new(pki::token()?, identity, hold, self.journal()));
        self.relay.register(&caller);
        Ok(caller)
    }

    pub fn connection(&self, caller: &Caller) -> Connection {
        let connection = self.connection.with_token(&caller.token);
        match &caller.identity.user {
            Some(user) => connection.with_header("impersonate-user", user.clone()),
            None => connection,
        }
    }

    pub fn kubeconfig(&self, caller: &Caller) -> String {
        let authority = &self.relay.upstream.credentials.authority;
        let user = caller.identity.user.as_deref();
        api::kubeconfig(self.address, authority, &caller.token, user)
    }

    pub fn journal(&self) -> &Journal {
        &self.relay.journal
    }

    pub fn rules(&self) -> &Rules {
        &self.relay.rules
    }

    /// Whether something was written that a reset cannot be trusted to undo.
    pub fn saw_lasting_write(&self) -> bool {
        self.relay.saw_lasting_write()
    }

    /// Returns once no write is under way.
    pub async fn until_idle(&self) {
        self.relay.until_idle().await;
    }
}
