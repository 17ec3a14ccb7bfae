//! Renders records as text that is the same on every run, and keeps it in snapshots. No cluster
//! I/O.

mod change;
mod entry;
mod fault;
mod mask;
mod object;
mod order;
mod outcome;
mod owners;
mod race;
mod render;
mod store;

pub use self::store::{SnapshotError, Snapshots};
pub(crate) use self::{
    entry::Entry,
    mask::Masks,
    race::{order_entry, order_tokens, replay_flags},
    render::{draws, entries, render},
    store::Recorded,
};
