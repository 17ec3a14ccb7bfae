//! `move`: skewer's model of `clusterctl move`.

mod graph;
mod mover;

pub(super) use mover::move_objects;
