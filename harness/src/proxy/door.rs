//! An address of the proxy's. A request with credentials of its own is known by where it came in.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, Weak},
};

use tokio::net::TcpListener;

use super::{Caller, relay::Relay};
use crate::support::{
    Locked,
    serve::{Reuse, Server},
};

pub(super) struct Door {
    pub address: SocketAddr,
    /// The program that was given this address, for as long as it runs.
    owner: Arc<Mutex<Weak<Caller>>>,
    _server: Server,
}

impl Door {
    pub async fn open(relay: Arc<Relay>, tls: rustls::ServerConfig) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let owner = Arc::<Mutex<Weak<Caller>>>::default();
        let current = owner.clone();
        let handle = move |request| relay.clone().handle(current.locked().upgrade(), request);
        Ok(Self {
            address: listener.local_addr()?,
            owner,
            _server: Server::spawn(listener, tls, Reuse::KeepAlive, handle),
        })
    }

    pub fn is_free(&self) -> bool {
        self.owner.locked().strong_count() == 0
    }

    pub fn give_to(&self, caller: &Arc<Caller>) {
        *self.owner.locked() = Arc::downgrade(caller);
    }
}
