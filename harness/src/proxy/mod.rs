//! The proxy between every step or program and the API server.
//!
//! It passes credentials through, so the server decides who may do what. It injects the faults in
//! its [`Rules`], and writes every [`Exchange`] into its [`Journal`].

mod activity;
mod caller;
mod cutter;
mod door;
mod exchange;
mod framing;
mod impersonate;
mod inject;
mod journal;
mod lasting;
mod observe;
mod relay;
mod rules;
mod server;
mod sightings;
mod state;
pub(crate) mod tap;
mod upstream;

pub(crate) use self::{
    activity::{Activity, Changed, Leadership, Refusal},
    caller::{Caller, Hold, Identity, Origin, Permit, death_by},
    door::Door,
    exchange::{Exchange, Write},
    journal::{Follower, Journal},
    relay::Reactor,
    rules::{Rule, Rules},
    server::Proxy,
    sightings::Sightings,
    state::ObjectState,
};
