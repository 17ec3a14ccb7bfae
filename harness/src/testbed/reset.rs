//! Puts a used testbed back to an earlier state, and checks that it got there.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;
use tokio::time::{Instant, timeout};

use super::{Resources, Testbed};
use crate::{
    api::{ApiError, Request},
    barriers::{PROBE_LABEL, Written, fresh_caches},
    cluster::{Checkpoint, Cluster, ClusterError},
    proxy::Proxy,
    scenario::ClusterSpec,
    support::{Locked, Poll},
};

/// Past this, a new cluster is the safer and the quicker way.
const RESET_LIMIT: Duration = Duration::from_secs(20);

/// A state to reset a testbed to.
pub(crate) struct TestbedCheckpoint {
    etcd: Checkpoint,
    /// The steps that found these out do not run again.
    resources: Resources,
    /// Those that came before it need no undoing.
    pub(super) lasting_writes: usize,
}

impl TestbedCheckpoint {
    pub(super) async fn take(
        cluster: &Cluster,
        proxy: &Proxy,
        resources: Resources,
    ) -> Result<Self, ApiError> {
        let etcd = Checkpoint::take(&cluster.etcd).await?;
        Ok(Self {
            etcd,
            resources,
            lasting_writes: proxy.lasting_writes(),
        })
    }
}

/// The object at an etcd key, if the server keeps a view of it that has a barrier.
fn written_at(key: &str) -> Option<Written> {
    let first = key.split('/').next()?;
    let (group, resource) = match first {
        "apiextensions.k8s.io" | "apiregistration.k8s.io" => (first, key.split('/').nth(1)?),
        "roles" | "rolebindings" | "clusterroles" | "clusterrolebindings" => {
            ("rbac.authorization.k8s.io", first)
        }
        _ if first.starts_with("validating") || first.starts_with("mutating") => {
            ("admissionregistration.k8s.io", first)
        }
        _ => return None,
    };
    Some(Written {
        group: group.to_owned(),
        resource: resource.to_owned(),
        name: key.rsplit('/').next()?.to_owned(),
    })
}

impl Testbed {
    /// Says whether the cluster is now verifiably at `checkpoint`, or without one as it booted.
    /// `spec` is that of the scenario that has it next.
    pub(super) async fn reset(
        &self,
        checkpoint: Option<&TestbedCheckpoint>,
        spec: &ClusterSpec,
    ) -> bool {
        let checkpoint = checkpoint.unwrap_or(&self.as_booted);
        if !self.can_be_reset_to(checkpoint) {
            tracing::info!("the cluster has state that a reset cannot undo");
            return false;
        }
        let started = Instant::now();
        let restore = self.restore_with_controllers(checkpoint);
        match timeout(RESET_LIMIT, restore).await {
            Ok(Ok(())) => {
                tracing::info!(took = ?started.elapsed(), "reset a cluster");
                self.workloads.start(spec);
                return true;
            }
            Ok(Err(error)) => tracing::info!("a reset failed: {error}"),
            Err(_) => tracing::info!("a reset did not finish within {RESET_LIMIT:?}"),
        }
        false
    }

    /// A controller manager remembers what it has seen and done, so it starts anew.
    async fn restore_with_controllers(
        &self,
        checkpoint: &TestbedCheckpoint,
    ) -> Result<(), ClusterError> {
        let cluster = &self.cluster;
        if self.has_controller_manager() {
            cluster.stop_controller_manager().await?;
        }
        let changed = self
            .restore(checkpoint)
            .await
            .map_err(ClusterError::Reach)?;
        if !self.has_controller_manager() {
            self.restored_keys.locked().extend(changed);
            return Ok(());
        }
        // It lists from the server's caches, where it must not find the last scenario's objects.
        fresh_caches(cluster, &changed)
            .await
            .map_err(ClusterError::Reach)?;
        cluster.start_controller_manager().await
    }

    /// Waits until the server's caches have nothing that a reset has undone, since a program may
    /// list from those.
    pub async fn until_caches_forget(&self) -> Result<(), ApiError> {
        let keys = Vec::from_iter(std::mem::take(&mut *self.restored_keys.locked()));
        if keys.is_empty() {
            return Ok(());
        }
        fresh_caches(&self.cluster, &keys).await
    }

    /// Gives the keys that it has changed.
    async fn restore(&self, checkpoint: &TestbedCheckpoint) -> Result<Vec<String>, ApiError> {
        let cluster = &self.cluster;
        self.workloads.stop().await;
        self.routes.clear();
        self.backups.locked().clear();
        self.controllers.clear().await;
        self.proxy.rules().clear();
        *self.resources.locked() = checkpoint.resources.clone();
        self.fixtures.lock().await.clear();
        cluster.health.set_reads_hang(false);
        // A write that is still under way would land after the reset.
        self.proxy.until_idle().await;
        self.barriers.until_sentinels_are_gone().await;
        self.proxy.take_sightings();

        let changed = checkpoint.etcd.restore(&cluster.etcd).await?;
        let keys = changed.iter().map(|(key, _)| key.as_str());
        let written: BTreeSet<_> = keys.filter_map(written_at).collect();
        self.barriers.after_writes(cluster, &written).await?;
        for (key, is_gone) in &changed {
            if let Some(name) = key.strip_prefix("namespaces/") {
                self.until_admission_knows(name, *is_gone).await?;
            }
        }
        let mut poll = Poll::new();
        while Checkpoint::take(&cluster.etcd).await? != checkpoint.etcd {
            // The server may yet finish a write of the controller manager, which passed no proxy.
            if self.has_controller_manager() {
                checkpoint.etcd.restore(&cluster.etcd).await?;
            }
            poll.pause().await;
        }
        Ok(changed.into_iter().map(|(key, _)| key).collect())
    }

    /// Admission has a view of its own of which namespaces take objects.
    async fn until_admission_knows(&self, namespace: &str, is_gone: bool) -> Result<(), ApiError> {
        let metadata = json!({"generateName": "probe-", "labels": {PROBE_LABEL: "namespace"}});
        let path = format!("/api/v1/namespaces/{namespace}/configmaps");
        let probe = Request::post(path, &json!({"metadata": metadata})).query("dryRun", "All");
        let expected = if is_gone { 404 } else { 201 };
        let mut poll = Poll::new();
        for server in self.cluster.live_servers() {
            while server.direct.send(probe.clone()).await?.code != expected {
                poll.pause().await;
            }
        }
        Ok(())
    }
}
