//! Boots testbeds, and keeps warm ones for the next scenario.

use std::sync::{Arc, Mutex};

use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::Testbed;
use crate::{
    cluster::{Backend, ClusterError},
    model::Minor,
    scenario::ClusterSpec,
    support::Locked,
    tools::Tools,
};

pub(crate) struct Pool {
    pub tools: Arc<Tools>,
    pub backend: Backend,
    /// Stops boots, and whatever runs on the testbeds.
    pub interrupt: CancellationToken,
    /// How many testbeds it keeps warm.
    pub capacity: usize,
    /// The longest idle first.
    idle: Mutex<Vec<Testbed>>,
}

impl Pool {
    pub fn new(tools: Arc<Tools>, backend: Backend, capacity: usize) -> Self {
        Self {
            tools,
            backend,
            interrupt: CancellationToken::new(),
            capacity,
            idle: Mutex::default(),
        }
    }

    pub async fn unless_interrupted<T, E: From<ClusterError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let result = self.interrupt.run_until_cancelled(work).await;
        result.unwrap_or(Err(ClusterError::Interrupted.into()))
    }

    /// Stops the testbeds that are kept warm.
    pub async fn shut_down(&self) -> Result<(), ClusterError> {
        let idle = std::mem::take(&mut *self.idle.locked());
        shut_down(idle).await
    }

    /// All of the testbeds or none, each new or reset to that.
    pub(super) async fn take(
        &self,
        wanted: &[(ClusterSpec, Minor)],
    ) -> Result<Vec<Testbed>, ClusterError> {
        let results = join_all(
            wanted
                .iter()
                .map(|(spec, minor)| self.take_one(spec, *minor)),
        );
        let mut testbeds = Vec::new();
        let mut first_error = None;
        for result in results.await {
            match result {
                Ok(testbed) => testbeds.push(testbed),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        if let Some(error) = first_error {
            shut_down(testbeds).await?;
            return Err(error);
        }
        Ok(testbeds)
    }

    async fn take_one(&self, spec: &ClusterSpec, minor: Minor) -> Result<Testbed, ClusterError> {
        if let Some(testbed) = self.take_idle(spec, minor) {
            if testbed.reset(None, spec).await {
                testbed.proxy.journal().clear();
                return Ok(testbed);
            }
            testbed.cluster.shut_down().await?;
        }
        let boot = self.backend.boot(spec, minor, &self.tools, &self.interrupt);
        let testbed = Testbed::new(boot.await?, spec).await?;
        testbed.workloads.start(spec);
        Ok(testbed)
    }

    fn take_idle(&self, spec: &ClusterSpec, minor: Minor) -> Option<Testbed> {
        let mut idle = self.idle.locked();
        let index = idle.iter().rposition(|it| it.is_of(spec, minor))?;
        Some(idle.remove(index))
    }

    /// Keeps what can be used again, as far as there is room, and shuts down the rest.
    pub(super) async fn put_back(&self, testbeds: Vec<Testbed>) -> Result<(), ClusterError> {
        let (reusable, mut surplus): (Vec<_>, Vec<_>) = testbeds
            .into_iter()
            .partition(|it| it.can_be_reset_to(&it.as_booted));
        {
            let mut idle = self.idle.locked();
            idle.extend(reusable);
            let excess = idle.len().saturating_sub(self.capacity);
            surplus.extend(idle.drain(..excess));
        }
        shut_down(surplus).await
    }
}

pub(super) async fn shut_down(testbeds: Vec<Testbed>) -> Result<(), ClusterError> {
    let clusters = testbeds.into_iter().map(|testbed| testbed.cluster);
    let results = join_all(clusters.map(|cluster| cluster.shut_down())).await;
    results.into_iter().collect()
}
