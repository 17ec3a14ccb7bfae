//! What happened, made readable and repeatable, and the snapshots it is kept in. No cluster I/O.

mod diff;
mod mask;
mod order;
mod outcome;
pub(crate) mod owners;
mod render;
mod store;
mod summary;

pub use self::store::{SnapshotError, Snapshots};
pub(crate) use self::{
    diff::leaves,
    mask::{Masks, pattern},
    outcome::{Entry, Outcome},
    render::render,
    store::Recorded,
    summary::{describe_change, describe_object},
};
