//! Puts a used cluster back to an earlier state, and checks that it got there.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;
use tokio::time::timeout;

use super::Stage;
use crate::{
    api::{ApiError, Request},
    barriers::{PROBE_LABEL, Written},
    cluster::Checkpoint,
    support::{Locked, Poll},
};

/// Past this, a new cluster is the safer and the quicker way.
const RESET_LIMIT: Duration = Duration::from_secs(20);

/// The object at an etcd key, if the server keeps a view of it that has a barrier.
fn written_at(key: &str) -> Option<Written> {
    let (first, name) = (key.split('/').next()?, key.rsplit('/').next()?.to_owned());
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
        name,
    })
}

impl Stage {
    /// Says whether the cluster is now verifiably at `checkpoint`, or without one as it booted.
    /// Its fixtures and controllers are gone either way.
    pub(super) async fn reset(&self, checkpoint: Option<&Checkpoint>) -> bool {
        let restore = self.restore(checkpoint.unwrap_or(&self.baseline));
        self.can_be_reset() && matches!(timeout(RESET_LIMIT, restore).await, Ok(Ok(())))
    }

    async fn restore(&self, checkpoint: &Checkpoint) -> Result<(), ApiError> {
        let access = &self.cluster;
        self.proxy.controllers().clear().await;
        self.proxy.rules().clear();
        self.resources.locked().clear();
        self.fixtures.lock().await.clear();
        access.health.set_reads_hang(false);
        // A write that is still under way would land after the reset.
        self.proxy.until_idle().await;

        let changed = checkpoint.restore(&access.etcd).await?;
        self.barriers
            .after_writes(
                &self.cluster,
                &changed
                    .iter()
                    .filter_map(|(key, _)| written_at(key))
                    .collect::<BTreeSet<_>>(),
            )
            .await?;
        let mut poll = Poll::new();
        for (name, is_gone) in changed
            .iter()
            .filter_map(|(key, is_gone)| Some((key.strip_prefix("namespaces/")?, *is_gone)))
        {
            // Admission has a view of its own of which namespaces take objects.
            let object = json!({"metadata": {"generateName": "probe-", "labels": {PROBE_LABEL: "namespace"}}});
            let probe = Request::post(format!("/api/v1/namespaces/{name}/configmaps"), &object)
                .query("dryRun", "All");
            while access.direct.send(probe.clone()).await?.code != if is_gone { 404 } else { 201 } {
                poll.pause().await;
            }
        }
        while Checkpoint::take(&access.etcd).await? != *checkpoint {
            poll.pause().await;
        }
        Ok(())
    }
}
