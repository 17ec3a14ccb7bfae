//! The testbeds of one scenario, from the pool and back.

use std::sync::Arc;

use super::{Pool, Testbed, TestbedCheckpoint, pool::shut_down};
use crate::{cluster::ClusterError, model::Minor, scenario::ClusterSpec, support::Locked};

/// Only [`Lease::end`] returns the testbeds to the pool. A drop stops their servers, since nothing
/// is known about what was left half done on them.
pub(crate) struct Lease {
    /// Programs that run on for as long as the testbeds are lent.
    pub survivors: Option<Box<dyn Send + Sync>>,
    pool: Arc<Pool>,
    wanted: Vec<(ClusterSpec, Minor)>,
    testbeds: Vec<Testbed>,
}

impl Lease {
    pub async fn new(
        pool: &Arc<Pool>,
        wanted: Vec<(ClusterSpec, Minor)>,
    ) -> Result<Self, ClusterError> {
        Ok(Self {
            survivors: None,
            testbeds: pool.take(&wanted).await?,
            pool: pool.clone(),
            wanted,
        })
    }

    /// In the order in which they were asked for.
    pub fn testbeds(&self) -> &[Testbed] {
        &self.testbeds
    }

    /// Takes each testbed back to its checkpoint, or without any to how it booted. Says whether all
    /// got there.
    pub async fn reset(&self, checkpoints: Option<&[TestbedCheckpoint]>) -> bool {
        for (index, testbed) in self.testbeds.iter().enumerate() {
            let (spec, _) = &self.wanted[index];
            if !testbed
                .reset(checkpoints.map(|all| &all[index]), spec)
                .await
            {
                return false;
            }
        }
        true
    }

    /// Swaps the testbeds for others.
    pub async fn replace(&mut self) -> Result<(), ClusterError> {
        self.pool
            .put_back(std::mem::take(&mut self.testbeds))
            .await?;
        self.testbeds = self.pool.take(&self.wanted).await?;
        Ok(())
    }

    /// `None` if an etcd does not answer, or if real controllers may be in the middle of their work.
    pub async fn checkpoints(&self) -> Option<Vec<TestbedCheckpoint>> {
        let mut checkpoints = Vec::new();
        for testbed in &self.testbeds {
            if testbed.has_controller_manager() {
                return None;
            }
            let resources = testbed.resources.locked().clone();
            let taken = TestbedCheckpoint::take(&testbed.cluster, resources).await;
            checkpoints.push(taken.ok()?);
        }
        Some(checkpoints)
    }

    /// Returns the testbeds to the pool, or shuts them down if the work on them ended in an error.
    pub async fn end<T, E: From<ClusterError>>(mut self, result: Result<T, E>) -> Result<T, E> {
        self.survivors = None;
        match result {
            Ok(_) => self.pool.put_back(self.testbeds).await?,
            Err(_) => self.shut_down().await?,
        }
        result
    }

    pub async fn shut_down(self) -> Result<(), ClusterError> {
        drop(self.survivors);
        shut_down(self.testbeds).await
    }
}
