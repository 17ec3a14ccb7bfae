//! Renders records as text that is the same on every run, and keeps it in snapshots. No cluster
//! I/O.

mod brief;
mod change;
mod digest;
mod entry;
mod fault;
mod hint;
mod mask;
mod object;
mod order;
mod outcome;
mod owners;
#[cfg(test)]
mod properties;
mod race;
mod render;
mod store;
mod sweep;
mod work;

pub use self::store::{SnapshotError, Snapshots};
pub(crate) use self::{
    entry::Entry,
    hint::mask_for,
    mask::Masks,
    race::{Ending as OrderEnding, left_out, order_tokens, replay_flags},
    render::{
        differing_lines, draws, entries, entries_of_run, render, render_without_digests, steps_text,
    },
    store::Recorded,
};
