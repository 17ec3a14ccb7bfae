//! Ports that stay reserved for a server while it is down.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex},
};

use tokio::{
    net::{TcpListener, TcpSocket},
    sync::OwnedMutexGuard,
};

use super::Locked;

/// Below the range that systems give to outgoing connections.
const CANDIDATES: std::ops::Range<u16> = 10_000..32_000;
const ATTEMPTS: usize = 100;

/// An address that refuses connections until a server with `SO_REUSEADDR` listens there.
pub(crate) struct Port {
    pub address: SocketAddr,
    /// Bound but not listening, so that no other run reserves the port. Only on Linux: on macOS it
    /// would keep our own server from binding, and connections would hang instead of being refused.
    _claim: Option<TcpSocket>,
}

/// The sole use, within this process, of ports whose numbers are fixed.
pub(crate) struct PortTurns {
    _turns: Vec<OwnedMutexGuard<()>>,
}

impl PortTurns {
    /// They are taken in order, so no two callers wait for each other.
    pub async fn wait_for(ports: BTreeSet<u16>) -> Self {
        static LOCKS: Mutex<BTreeMap<u16, Arc<tokio::sync::Mutex<()>>>> =
            Mutex::new(BTreeMap::new());
        let mut turns = Vec::new();
        for port in ports {
            let lock = LOCKS.locked().entry(port).or_default().clone();
            turns.push(lock.lock_owned().await);
        }
        Self { _turns: turns }
    }
}

fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }
}

impl Port {
    /// A free address on loopback for a program of the user's. It is released at once, since the
    /// program may bind without `SO_REUSEADDR`.
    pub fn free_for_program() -> io::Result<SocketAddr> {
        Ok(Self::reserve(std::net::Ipv4Addr::LOCALHOST.into())?.address)
    }

    pub fn reserve(host: IpAddr) -> io::Result<Self> {
        for _ in 0..ATTEMPTS {
            let address = SocketAddr::new(host, fastrand::u16(CANDIDATES));
            match Self::claim(address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => continue,
                result => return result,
            }
        }
        Err(io::Error::other(format!("no port of {host} is free")))
    }

    fn claim(address: SocketAddr) -> io::Result<Self> {
        let socket = socket_for(address)?;
        // Binding without `SO_REUSEADDR` fails if another run has claimed the port. Setting it
        // afterwards lets our own server bind there.
        socket.bind(address)?;
        socket.set_reuseaddr(true)?;
        Ok(Self {
            address,
            _claim: cfg!(target_os = "linux").then_some(socket),
        })
    }

    pub fn listen(&self) -> io::Result<TcpListener> {
        let socket = socket_for(self.address)?;
        socket.set_reuseaddr(true)?;
        socket.bind(self.address)?;
        socket.listen(128)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{
        io::ErrorKind,
        net::{Ipv4Addr, TcpStream},
        os::fd::AsFd,
    };

    use super::Port;
    use crate::support::{
        pki::Authority,
        serve::{HangUp, Reuse, Server},
    };

    #[tokio::test]
    async fn a_stopped_server_frees_its_port_for_itself_alone() {
        let port = Port::reserve(Ipv4Addr::LOCALHOST.into()).unwrap();
        let identity = Authority::new("test").unwrap().issue("test", &[]).unwrap();
        let mut copies = Vec::new();
        for _ in 0..2 {
            let listener = port.listen().unwrap();
            // What a child of another thread holds between its fork and its exec.
            copies.push(listener.as_fd().try_clone_to_owned().unwrap());
            let tls = identity.server_config().unwrap();
            let server = Server::spawn(listener, tls, Reuse::Never, |_| async { Err(HangUp) });
            TcpStream::connect(port.address).unwrap();

            server.stop().await;
            assert_eq!(
                TcpStream::connect(port.address).unwrap_err().kind(),
                ErrorKind::ConnectionRefused
            );
            assert_eq!(
                Port::claim(port.address).err().map(|error| error.kind()),
                Some(ErrorKind::AddrInUse)
            );
        }
    }
}
