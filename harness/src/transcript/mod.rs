//! What happened, made readable and repeatable, and the snapshots it is kept in. No cluster I/O.

mod mask;
mod order;
mod outcome;
mod owners;
mod render;
mod store;
mod summary;

pub use self::store::{SnapshotError, Snapshots};
pub(crate) use self::{
    mask::Masks,
    outcome::{Entry, Outcome},
    render::render,
    store::Recorded,
    summary::{describe_change, describe_object},
};
