//! Warm clusters, waiting for the next scenario.

use std::sync::Mutex;

use super::Stage;
use crate::{model::Minor, scenario::ClusterSpec, support::Locked};

#[derive(Default)]
pub(crate) struct Pool {
    /// The longest idle first.
    idle: Mutex<Vec<Stage>>,
    capacity: usize,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self {
            idle: Mutex::default(),
            capacity,
        }
    }

    /// A cluster of this kind, as the last scenario left it.
    pub(super) fn take(&self, spec: &ClusterSpec, minor: Minor) -> Option<Stage> {
        let mut idle = self.idle.locked();
        let index = idle.iter().rposition(|stage| stage.is_of(spec, minor))?;
        Some(idle.remove(index))
    }

    /// Keeps what can be used again, and returns the clusters to shut down.
    pub(super) fn give(&self, stages: Vec<Stage>) -> Vec<Stage> {
        let (reusable, mut surplus): (Vec<_>, Vec<_>) =
            stages.into_iter().partition(Stage::can_be_reset);
        let mut idle = self.idle.locked();
        idle.extend(reusable);
        let excess = idle.len().saturating_sub(self.capacity);
        surplus.extend(idle.drain(..excess));
        surplus
    }

    pub(super) fn drain(&self) -> Vec<Stage> {
        std::mem::take(&mut self.idle.locked())
    }
}
