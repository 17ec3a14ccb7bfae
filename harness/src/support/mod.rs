//! Plumbing that knows nothing of scenarios or clusters.

mod blocking;
mod errors;
mod file_set;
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
    file_set::{FileSet, normalised},
    port::{Port, PortTurns},
    scratch::Scratch,
    supervised::{Group, Supervised, shell_status},
    sync::{Flag, Locked, Poll},
    text::{counted, pattern, shortened},
};
