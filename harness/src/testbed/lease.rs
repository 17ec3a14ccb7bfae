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

    /// Moves the testbeds into a lease of their own, and leaves this one with none.
    pub fn take(&mut self) -> Self {
        Self {
            survivors: self.survivors.take(),
            pool: self.pool.clone(),
            wanted: self.wanted.clone(),
            testbeds: std::mem::take(&mut self.testbeds),
        }
    }

    /// Starts each controller manager anew, so that it knows of every CRD at once.
    pub async fn restart_controllers(&self) -> Result<(), ClusterError> {
        for testbed in self
            .testbeds
            .iter()
            .filter(|it| !it.spec.controllers.is_empty())
        {
            testbed.cluster.stop_controller_manager().await?;
            testbed.cluster.start_controller_manager().await?;
        }
        Ok(())
    }

    /// `None` if an etcd does not answer.
    pub async fn checkpoints(&self) -> Option<Vec<TestbedCheckpoint>> {
        let mut checkpoints = Vec::new();
        for testbed in &self.testbeds {
            let resources = testbed.resources.locked().clone();
            let taken = TestbedCheckpoint::take(&testbed.cluster, &testbed.proxy, resources).await;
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
