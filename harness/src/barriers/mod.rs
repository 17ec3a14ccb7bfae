//! Waits until the server has acted on a write.
//!
//! The API server learns of CRDs, webhooks and roles through its own informers, some milliseconds
//! after it has answered. Each barrier here waits on evidence, never for a length of time. Most
//! rely on an informer delivering events in order: skewer writes a sentinel after the user's
//! object, sees the sentinel take effect, and removes it. docs/barriers.md lists these writes.

mod admission;
mod api_service;
mod cache;
mod compaction;
mod crd;
mod crd_discovery;
mod flow_control;
mod openapi;
mod queues;
mod rbac;
mod sentinel;

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use futures::future::BoxFuture;

use self::sentinel::Sentinels;
pub(crate) use self::{
    cache::{fresh_cache, fresh_caches, warm_cache},
    compaction::compacted_caches,
    crd::LONG_AGO,
    flow_control::requests_held,
};
use crate::{
    api::ApiError,
    cluster::{ApiServer, Cluster},
    model::ObjectKey,
};

/// The label on the objects that barriers dry-run.
pub(crate) const PROBE_LABEL: &str = "skewer.invalid/probe";

/// An object that a step wrote. An empty name stands for a whole collection.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Written {
    pub group: String,
    pub resource: String,
    pub name: String,
}

impl From<ObjectKey> for Written {
    fn from(key: ObjectKey) -> Self {
        Self {
            group: key.group,
            resource: key.resource,
            name: key.name,
        }
    }
}

#[derive(Default)]
pub(crate) struct Barriers {
    /// OpenAPI is slow to follow a write and is seldom read, so skewer waits for it only before a
    /// step that may read it.
    openapi_lags: AtomicBool,
    sentinels: Sentinels,
}

impl Barriers {
    /// Each server has informers of its own.
    pub async fn after_writes(
        &self,
        cluster: &Cluster,
        written: &BTreeSet<Written>,
    ) -> Result<(), ApiError> {
        for server in cluster.live_servers() {
            self.until_acted_on(server, written).await?;
        }
        Ok(())
    }

    async fn until_acted_on(
        &self,
        server: &ApiServer,
        written: &BTreeSet<Written>,
    ) -> Result<(), ApiError> {
        let crds = names_in(written, "apiextensions.k8s.io", "customresourcedefinitions");
        if !crds.is_empty() {
            self.openapi_lags.store(true, Ordering::Relaxed);
            timed("crd", crd::settle(server, &self.sentinels, &crds)).await?;
        }
        for name in names_in(written, "apiregistration.k8s.io", "apiservices") {
            if !name.is_empty() {
                self.openapi_lags.store(true, Ordering::Relaxed);
                timed("api_service", api_service::settle(server, name, None)).await?;
            }
        }
        for plugin in admission::Plugin::ALL {
            if !names_in(written, admission::GROUP, plugin.resource_prefix()).is_empty() {
                let settle = admission::settle(server, &self.sentinels, plugin);
                timed("admission", settle).await?;
            }
        }
        if written.iter().any(|object| object.group == rbac::GROUP) {
            timed("rbac", rbac::settle(server, &self.sentinels)).await?;
        }
        if written
            .iter()
            .any(|object| object.group == flow_control::GROUP)
        {
            timed(
                "flow_control",
                flow_control::settle(server, &self.sentinels),
            )
            .await?;
        }
        Ok(())
    }

    /// Left alone, the aggregator would notice the change after up to a minute.
    pub async fn after_backend_change(
        &self,
        cluster: &Cluster,
        api_service: &str,
        is_available: bool,
    ) -> Result<(), ApiError> {
        self.openapi_lags.store(true, Ordering::Relaxed);
        for server in cluster.live_servers() {
            let settle = api_service::settle(server, api_service, Some(is_available));
            timed("api_service", settle).await?;
        }
        Ok(())
    }

    /// A new API server is ready before it has published the CRDs that it found in etcd.
    pub async fn after_restart(&self, cluster: &Cluster, server: usize) -> Result<(), ApiError> {
        self.openapi_lags.store(true, Ordering::Relaxed);
        if cluster.health.is_etcd_full() {
            return Ok(());
        }
        timed(
            "crd",
            crd::settle(&cluster.servers[server], &self.sentinels, &[]),
        )
        .await
    }

    /// A barrier that is dropped, as when its step runs out of time, removes its sentinels a moment
    /// later.
    pub async fn until_sentinels_are_gone(&self) {
        self.sentinels.until_gone().await;
    }

    pub async fn before_openapi(&self, cluster: &Cluster) -> Result<(), ApiError> {
        if self.openapi_lags.load(Ordering::Relaxed) {
            for server in cluster.live_servers() {
                timed("openapi", openapi::settle(server)).await?;
            }
            self.openapi_lags.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// The names of the written objects in `group` whose resource starts with `resource_prefix`.
fn names_in<'a>(
    written: &'a BTreeSet<Written>,
    group: &str,
    resource_prefix: &str,
) -> Vec<&'a str> {
    written
        .iter()
        .filter(|object| object.group == group && object.resource.starts_with(resource_prefix))
        .map(|object| object.name.as_str())
        .collect()
}

/// Runs a barrier, and logs how long it took. It is boxed, or every step's future would be as
/// large.
fn timed<'a, T>(
    barrier: &'static str,
    wait: impl Future<Output = Result<T, ApiError>> + Send + 'a,
) -> BoxFuture<'a, Result<T, ApiError>> {
    Box::pin(async move {
        let started = Instant::now();
        let result = wait.await;
        tracing::debug!(barrier, ok = result.is_ok(), elapsed = ?started.elapsed(), "waited");
        result
    })
}
