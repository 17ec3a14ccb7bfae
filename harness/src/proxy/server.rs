//! The proxy as its owner sees it: an address, and callers to hand out.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use super::{
    Caller, Hold, Identity, Journal, Reactor, Rules, Sightings,
    door::Door,
    relay::{CALLER_HEADER, Relay},
    tap::{Tap, TapMode},
    upstream::Upstream,
};
use crate::{
    api::{self, Connection, Etcd},
    cluster::{Cluster, ClusterError},
    support::{
        Locked,
        pki::{self, PkiError},
    },
};

pub(crate) struct Proxy {
    main_door: Door,
    /// For programs that run beside others. They stay open, since a program may pass its on.
    side_doors: tokio::sync::Mutex<Vec<Door>>,
    tls: rustls::ServerConfig,
    /// To the main door, with no credentials yet.
    connection: Connection,
    relay: Arc<Relay>,
}

impl Proxy {
    pub async fn start(cluster: &Cluster, reactor: Arc<dyn Reactor>) -> Result<Self, ClusterError> {
        let authority = &cluster.credentials.authority;
        let tls = authority.issue("skewer-proxy", &[])?.server_config()?;
        let relay = Arc::new(Relay::new(Upstream::of(cluster), reactor));
        let main_door = Door::open(relay.clone(), tls.clone()).await?;
        Ok(Self {
            connection: Connection::new(main_door.address, authority.client_config(None)?),
            main_door,
            side_doors: Default::default(),
            tls,
            relay,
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
        connection.with_header(CALLER_HEADER, caller.token.clone())
    }

    pub fn kubeconfig(&self, caller: &Caller) -> String {
        self.kubeconfig_at(self.main_door.address, caller, None)
    }

    /// An address that no other running program has, so that all that comes in there is this
    /// program's. kubectl files its cache by address, so one that `keeps_cache` may share it.
    pub async fn address_for_program(
        &self,
        caller: &Arc<Caller>,
        keeps_cache: bool,
    ) -> io::Result<SocketAddr> {
        if !self.relay.has_concurrent_callers() {
            self.main_door.give_to(caller);
            return Ok(self.main_door.address);
        }
        if keeps_cache {
            return Ok(self.main_door.address);
        }
        let mut doors = self.side_doors.lock().await;
        let index = doors.iter().position(Door::is_free).unwrap_or(doors.len());
        if index == doors.len() {
            doors.push(Door::open(self.relay.clone(), self.tls.clone()).await?);
        }
        doors[index].give_to(caller);
        Ok(doors[index].address)
    }

    /// An address for one user of the cluster, which is closed before the next has it.
    pub async fn private_door(&self, owner: &Arc<Caller>) -> io::Result<Door> {
        let door = Door::open(self.relay.clone(), self.tls.clone()).await?;
        door.give_to(owner);
        Ok(door)
    }

    /// With a `login`, it has those credentials in place of the caller's.
    pub fn kubeconfig_at(
        &self,
        address: SocketAddr,
        caller: &Caller,
        login: Option<&api::Login>,
    ) -> String {
        let authority = &self.relay.upstream.credentials.authority;
        if let Some(login) = login {
            return login.kubeconfig(address, authority);
        }
        // The proxy enforces the user, but kubectl takes `--as-group` only beside one.
        api::kubeconfig(
            address,
            authority,
            &caller.token,
            caller.identity.user.as_deref(),
        )
    }

    /// What it has learnt since the last call.
    pub fn take_sightings(&self) -> Sightings {
        std::mem::take(&mut self.relay.sightings.locked())
    }

    pub fn journal(&self) -> &Journal {
        &self.relay.journal
    }

    pub fn rules(&self) -> &Rules {
        &self.relay.rules
    }

    /// How many writes there have been that a reset cannot be trusted to undo.
    pub fn lasting_writes(&self) -> usize {
        self.relay.lasting_writes()
    }

    /// Puts a tap on a started program, or on the steps' clients, until it is dropped.
    pub fn tap(
        &self,
        program: Option<String>,
        mode: TapMode,
        hold: Duration,
        etcd: &Etcd,
    ) -> Arc<Tap> {
        let tap = Arc::new(Tap::new(
            program,
            mode,
            hold,
            self.relay.upstream.clone(),
            etcd.clone(),
        ));
        *self.relay.tap.locked() = Arc::downgrade(&tap);
        tap
    }

    /// Returns once no write is under way.
    pub async fn until_idle(&self) {
        self.relay.until_idle().await;
    }
}
