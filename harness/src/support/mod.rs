//! Plumbing that knows nothing of scenarios or clusters.

mod blocking;
mod errors;
pub(crate) mod janitor;
pub(crate) mod machine;
pub(crate) mod pki;
mod port;
pub(crate) mod scratch;
pub(crate) mod serve;
pub(crate) mod shell;
mod supervised;
mod sync;
mod text;
mod unverified;

pub(crate) use self::{
    blocking::blocking,
    errors::causes,
    port::{Port, PortTurns},
    scratch::Scratch,
    supervised::{Group, Supervised},
    sync::{Flag, Locked, Poll},
    text::{counted, pattern, shortened},
};
