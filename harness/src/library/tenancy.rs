//! One test's hold on a testbed, from the pool and back.
//!
//! All of a test's clients come in at a door of the proxy that is opened for that test. Closing it
//! is what keeps a controller that outlives its test away from the next one.

use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{ClusterSpec, Error, Harness, error::waiting_for};
use crate::{
    cluster::ClusterError,
    proxy::{Caller, Door, Follower, Identity, Origin},
    support::Locked,
    testbed::{Lease, Testbed},
};

/// What becomes of the cluster when the test drops it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Afterwards {
    KeepWarm,
    Stop,
}

pub(super) struct Tenancy {
    pub harness: Harness,
    pub afterwards: Afterwards,
    /// Shared only with the work of [`Self::run`], which has ended by the time this is dropped.
    lease: Arc<Lease>,
    /// `None` once the tenancy has ended.
    door: Option<Door>,
    address: SocketAddr,
    administrator: Arc<Caller>,
    /// Keeps their tokens valid.
    other_callers: Mutex<Vec<Arc<Caller>>>,
    /// All since the tenancy began.
    pub exchanges: Follower,
    /// Held by the work of [`Self::run_alone`].
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Counts the work of [`Self::run`] that is under way, or was cancelled.
    unfinished: AtomicUsize,
}

pub(super) fn testbed_of(lease: &Lease) -> &Testbed {
    &lease.testbeds()[0]
}

impl Tenancy {
    pub async fn begin(
        harness: &Harness,
        spec: &ClusterSpec,
        afterwards: Afterwards,
    ) -> Result<Self, Error> {
        let scenario = spec.to_scenario()?;
        let minor = spec.version;
        let runner = harness.runner.clone();
        let open = async move {
            let lease = runner.lease(&scenario, minor).await?;
            let testbed = testbed_of(&lease);
            // A controller lists from the caches, where it must not find the last test's objects.
            let fresh = testbed.until_caches_forget();
            waiting_for("the server's caches to follow a reset", fresh).await?;
            let administrator = testbed.proxy.caller(Identity::of(Origin::Outside), None);
            let administrator = administrator.map_err(ClusterError::from)?;
            let door = testbed.proxy.private_door(&administrator).await;
            Ok::<_, Error>((lease, administrator, door.map_err(ClusterError::from)?))
        };
        let (lease, administrator, door) = harness.runtime.run(open).await?;
        let journal = testbed_of(&lease).proxy.journal();
        Ok(Self {
            harness: harness.clone(),
            afterwards,
            exchanges: journal.follow(|_| true),
            turn: Arc::default(),
            unfinished: AtomicUsize::new(0),
            lease: Arc::new(lease),
            address: door.address,
            door: Some(door),
            administrator,
            other_callers: Mutex::default(),
        })
    }

    pub fn testbed(&self) -> &Testbed {
        testbed_of(&self.lease)
    }

    /// Does some work with the lease, on skewer's own runtime.
    pub async fn run<T, F>(&self, work: impl FnOnce(Arc<Lease>) -> F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        self.unfinished.fetch_add(1, Ordering::Relaxed);
        let result = self.harness.runtime.run(work(self.lease.clone())).await;
        self.unfinished.fetch_sub(1, Ordering::Relaxed);
        result
    }

    /// [`Self::run`] for work that stops servers or needs them, and so must not overlap.
    pub async fn run_alone<T, F>(&self, work: impl FnOnce(Arc<Lease>) -> F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let turn = self.turn.clone();
        let in_turn = |lease| {
            let work = Box::pin(work(lease));
            async move {
                let _turn = turn.lock().await;
                work.await
            }
        };
        self.run(in_turn).await
    }

    /// The administrator's.
    pub fn kubeconfig(&self) -> String {
        let proxy = &self.testbed().proxy;
        proxy.kubeconfig_at(self.address, &self.administrator, None)
    }

    pub fn kubeconfig_for(&self, identity: Identity) -> Result<String, ClusterError> {
        let proxy = &self.testbed().proxy;
        let caller = proxy.caller(identity, None)?;
        let kubeconfig = proxy.kubeconfig_at(self.address, &caller, None);
        self.other_callers.locked().push(caller);
        Ok(kubeconfig)
    }

    pub async fn shut_down(mut self) -> Result<(), Error> {
        self.afterwards = Afterwards::Stop;
        let end = self.end();
        Ok(self.harness.runtime.run(end).await?)
    }

    /// A second call has nothing left to do.
    fn end(&mut self) -> impl Future<Output = Result<(), ClusterError>> + use<> {
        let door = self.door.take();
        let lease = Arc::get_mut(&mut self.lease).map(Lease::take);
        // A cancelled request of skewer's own passed no proxy, so it could land after the reset.
        let keeps_warm = self.afterwards == Afterwards::KeepWarm && *self.unfinished.get_mut() == 0;
        async move {
            let (Some(door), Some(lease)) = (door, lease) else {
                return Ok(());
            };
            door.close().await;
            if !keeps_warm {
                return lease.shut_down().await;
            }
            // A reset with nothing to undo would not notice a server that has died.
            let alive = testbed_of(&lease).cluster.check_alive().await;
            lease.end(alive).await
        }
    }
}

/// It waits, so that the next test finds the cluster in the pool.
impl Drop for Tenancy {
    fn drop(&mut self) {
        let end = self.end();
        self.harness.runtime.run_blocking(async {
            if let Err(error) = end.await {
                tracing::warn!(%error, "a cluster did not end well");
            }
        });
    }
}
