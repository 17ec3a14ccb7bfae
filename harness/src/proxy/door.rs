//! An address of the proxy's. A request with credentials of its own is known by where it came in.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, Weak},
};

use tokio::{net::TcpListener, sync::watch};

use super::{Caller, relay::Relay};
use crate::support::{
    Locked,
    serve::{Reuse, Server},
};

pub(crate) struct Door {
    pub address: SocketAddr,
    /// The program that was given this address, for as long as it runs.
    owner: Arc<Mutex<Weak<Caller>>>,
    server: Server,
    /// Each connection holds a receiver.
    connections: watch::Sender<()>,
}

impl Door {
    pub(super) async fn open(relay: Arc<Relay>, tls: rustls::ServerConfig) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let owner = Arc::<Mutex<Weak<Caller>>>::default();
        let current = owner.clone();
        let (connections, connection) = watch::channel(());
        let handle = move |request| {
            let _open = &connection;
            relay.clone().handle(current.locked().upgrade(), request)
        };
        Ok(Self {
            address: listener.local_addr()?,
            owner,
            server: Server::spawn(listener, tls, Reuse::KeepAlive, handle),
            connections,
        })
    }

    /// Returns once every connection is closed, so that no request which came in here, not even a
    /// delayed one, can still be passed on.
    pub async fn close(self) {
        self.server.stop().await;
        self.connections.closed().await;
    }

    pub fn is_free(&self) -> bool {
        self.owner.locked().strong_count() == 0
    }

    pub fn give_to(&self, caller: &Arc<Caller>) {
        *self.owner.locked() = Arc::downgrade(caller);
    }
}
