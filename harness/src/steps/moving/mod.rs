//! `move`: skewer's model of `clusterctl move`.

mod graph;
mod mover;
mod requests;

pub(super) use mover::run;
