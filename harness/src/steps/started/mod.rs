//! Programs that run beside the steps under a name: `start`, `stop`, `quiet`, and waiting for an
//! exit.

mod lifecycle;
mod quiet;
mod roster;
mod token;

pub(super) use self::{
    lifecycle::{start, stop, until_exit},
    quiet::quiet,
    roster::{Roster, are_listening},
    token::rotate,
};
