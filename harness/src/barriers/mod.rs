//! Waits until the server has acted on a write.
//!
//! The API server learns of CRDs, webhooks and roles through its own informers, some milliseconds
//! after it has answered. Each barrier here waits on evidence, never for a length of time. Most
//! rely on an informer delivering events in order: skewer writes a sentinel after the user's
//! object, sees the sentinel take effect, and removes it. docs/barriers.md lists these writes.

mod admission;
mod api_service;
mod cache;
mod crd;
mod openapi;
mod queues;
mod rbac;

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

use http::Method;
use serde_json::Value;

pub(crate) use self::cache::{fresh_cache, warm_cache};

use crate::{
    api::{ApiError, Request},
    cluster::Cluster,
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

#[derive(Default)]
pub(crate) struct Barriers {
    /// OpenAPI is slow to follow and seldom read, so it is waited for only before a step that may read it.
    openapi_lags: AtomicBool,
}

impl Barriers {
    pub async fn after_writes(
        &self,
        cluster: &Cluster,
        written: &BTreeSet<Written>,
    ) -> Result<(), ApiError> {
        let names = |group: &str, resource: &str| -> Vec<&str> {
            let of_resource = written
                .iter()
                .filter(|object| object.group == group && object.resource.starts_with(resource));
            of_resource.map(|object| object.name.as_str()).collect()
        };
        let crds = names("apiextensions.k8s.io", "customresourcedefinitions");
        if !crds.is_empty() {
            self.openapi_lags.store(true, Ordering::Relaxed);
            crd::settle(cluster, &crds).await?;
        }
        for name in names("apiregistration.k8s.io", "apiservices")
            .into_iter()
            .filter(|name| !name.is_empty())
        {
            self.openapi_lags.store(true, Ordering::Relaxed);
            api_service::settle(cluster, name, None).await?;
        }
        for plugin in admission::Plugin::ALL {
            if !names(admission::GROUP, plugin.resource_prefix()).is_empty() {
                admission::settle(cluster, plugin).await?;
            }
        }
        if !names(rbac::GROUP, "").is_empty() {
            rbac::settle(cluster).await?;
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
        api_service::settle(cluster, api_service, Some(is_available)).await
    }

    /// A new API server is ready before it has published the CRDs that it found in etcd.
    pub async fn after_restart(&self, cluster: &Cluster) -> Result<(), ApiError> {
        self.openapi_lags.store(true, Ordering::Relaxed);
        crd::settle(cluster, &[]).await
    }

    pub async fn before_openapi(&self, cluster: &Cluster) -> Result<(), ApiError> {
        if self.openapi_lags.load(Ordering::Relaxed) {
            openapi::settle(cluster).await?;
            self.openapi_lags.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// A name that no earlier sentinel had. It sorts first, so that a sentinel webhook is called first.
fn sentinel_name() -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    format!("0-skewer-{}", SERIAL.fetch_add(1, Ordering::Relaxed))
}

/// Creates each object in its collection, runs `wait`, and deletes them again.
async fn with_sentinels(
    cluster: &Cluster,
    sentinels: &[(String, Value)],
    wait: impl Future<Output = Result<(), ApiError>>,
) -> Result<(), ApiError> {
    let mut paths = Vec::new();
    let create_and_wait = async {
        for (collection, object) in sentinels {
            let created = cluster
                .direct
                .demand(Request::post(collection, object))
                .await?;
            paths.push(format!(
                "{collection}/{}",
                crate::model::Json::text(&created["metadata"]["name"])
            ));
        }
        wait.await
    };
    let waited = create_and_wait.await;
    for path in paths {
        cluster
            .direct
            .demand(Request::new(Method::DELETE, path))
            .await?;
    }
    waited
}
