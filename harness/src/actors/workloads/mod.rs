//! Stands in for the kubelet, and for the controllers of workloads that the cluster does not run.
//!
//! Like a `controller`, it reacts inside the proxy, before a write is answered. So a workload has
//! its status by the time anyone can look, on every run.

mod status;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http::Method;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use self::status::{KINDS, Kind};
use crate::{
    api::{ApiError, Connection, Etcd, Request},
    cluster::Cluster,
    model::{Call, Json, Resource, owners::SIMULATOR},
    scenario::{
        ClusterSpec,
        verbs::{Workload, WorkloadKind, WorkloadState},
    },
    support::{Flag, Locked, Poll},
};

const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

pub(crate) struct Workloads {
    direct: Connection,
    etcd: Etcd,
    /// Those that are simulated.
    kinds: Mutex<Vec<&'static Kind>>,
    /// The last that selects an object decides. Each has a flag that says whether any did.
    steering: Mutex<Vec<(Workload, Flag)>>,
    /// Or the status of an older generation could land last.
    one_at_a_time: tokio::sync::Mutex<()>,
    follower: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Workloads {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            direct: cluster.direct.clone(),
            etcd: cluster.etcd.clone(),
            kinds: Mutex::default(),
            steering: Mutex::default(),
            one_at_a_time: Default::default(),
            follower: Mutex::default(),
        }
    }

    /// Simulates what `spec` asks for, which may be nothing.
    pub fn start(self: &Arc<Self>, spec: &ClusterSpec) {
        if spec.workloads.is_none() {
            return;
        }
        *self.kinds.locked() = KINDS
            .iter()
            .filter(|kind| !kind.has_controller_among(&spec.controllers))
            .collect();
        if !spec.controllers.is_empty() {
            let task = tokio::spawn(follow_controller_manager(Arc::downgrade(self)));
            *self.follower.locked() = Some(AbortOnDropHandle::new(task));
        }
    }

    /// Returns once it writes nothing more.
    pub async fn stop(&self) {
        let _idle = self.one_at_a_time.lock().await;
        self.follower.locked().take();
        self.kinds.locked().clear();
        self.steering.locked().clear();
    }

    pub fn are_simulated(&self) -> bool {
        !self.kinds.locked().is_empty()
    }

    /// Gives a line for each object that this has changed.
    pub async fn steer(&self, workload: Workload, is_met: Flag) -> Result<Vec<String>, ApiError> {
        let _alone = self.one_at_a_time.lock().await;
        self.steering.locked().push((workload.clone(), is_met));
        let Some(kind) = self.simulated(|kind| kind.kind == workload.kind) else {
            return Ok(Vec::new());
        };
        let mut changed = Vec::new();
        for object in self.list(kind, None).await? {
            if workload.selects(
                kind.kind,
                object.namespace().unwrap_or_default(),
                object.name(),
            ) && let Some(state) = self.simulate(kind, &object).await?
            {
                changed.push(format!("{} is {state}", object.namespaced_name()));
            }
        }
        Ok(changed)
    }

    /// Says what it made of the object that has just been written, if anything.
    pub async fn follow(&self, call: &Call) -> Option<String> {
        if call.dry_run || call.subresource.as_deref() == Some("status") {
            return None;
        }
        let kind = self
            .simulated(|it| (it.group, it.plural) == (&call.object.group, &call.object.resource))?;
        let _alone = self.one_at_a_time.lock().await;
        self.follow_write(kind, call)
            .await
            .unwrap_or_else(|error| Some(format!("not at all: {error}")))
    }

    async fn follow_write(&self, kind: &Kind, call: &Call) -> Result<Option<String>, ApiError> {
        let namespace = call.object.namespace.as_deref();

        if call.object.is_collection() {
            for object in self.list(kind, namespace).await? {
                self.tend(kind, &object).await?;
            }
        } else if let Some(object) = self.direct.look(call.object_path()).await? {
            return self.tend(kind, &object).await;
        }
        if kind.kind == WorkloadKind::Deployment {
            self.remove_orphaned_replica_sets(namespace).await?;
        }
        Ok(None)
    }

    fn simulated(&self, is_meant: impl Fn(&Kind) -> bool) -> Option<&'static Kind> {
        self.kinds
            .locked()
            .iter()
            .copied()
            .find(|kind| is_meant(kind))
    }

    async fn list(&self, kind: &Kind, namespace: Option<&str>) -> Result<Vec<Value>, ApiError> {
        let list = self
            .direct
            .look(kind.resource().collection(namespace))
            .await?;
        Ok(list.unwrap_or_default()["items"].items().to_vec())
    }

    async fn tend(&self, kind: &Kind, object: &Value) -> Result<Option<String>, ApiError> {
        if object.is_being_deleted() {
            self.let_go(kind, object).await?;
            return Ok(None);
        }
        let is_anothers = |entry: &Value| {
            entry["subresource"] == "status" && !status::is_ours_or_control_planes(entry)
        };
        // A step or a program has said how it ended, or the ReplicaSet follows its Deployment.
        let has_ended = matches!(kind.kind, WorkloadKind::Pod | WorkloadKind::Job)
            && object["metadata"]["managedFields"]
                .items()
                .iter()
                .any(is_anothers);
        if has_ended || is_our_replica_set(object) {
            return Ok(None);
        }
        self.simulate(kind, object).await
    }

    /// Says what the object has become, unless it was that already.
    async fn simulate(&self, kind: &Kind, object: &Value) -> Result<Option<String>, ApiError> {
        if kind.kind == WorkloadKind::Job && status::has_finished(object) {
            return Ok(None);
        }
        let state = self.state_of(kind, object);
        let Some((word, status)) = status::of(kind.kind, object, state) else {
            return Ok(None);
        };
        if status::holds(&object["status"], &status) {
            return Ok(None);
        }
        if kind.kind == WorkloadKind::Deployment {
            self.write_replica_set(object, state).await?;
        }
        self.write_status(&kind.resource(), object, status).await?;
        Ok(Some(word.to_owned()))
    }

    fn state_of(&self, kind: &Kind, object: &Value) -> WorkloadState {
        let namespace = object.namespace().unwrap_or_default();
        let steering = self.steering.locked();
        let Some((workload, is_met)) = steering
            .iter()
            .rfind(|(it, _)| it.selects(kind.kind, namespace, object.name()))
        else {
            return WorkloadState::Ready;
        };
        is_met.raise();
        workload.state
    }

    async fn write_status(
        &self,
        resource: &Resource,
        object: &Value,
        status: Value,
    ) -> Result<(), ApiError> {
        let path = format!("{}/status", resource.path_of(object));
        self.write(Request::merge_patch(path, &json!({"status": status})))
            .await
    }

    async fn write(&self, request: Request) -> Result<(), ApiError> {
        match self
            .direct
            .demand(request.query("fieldManager", SIMULATOR))
            .await
        {
            // It has been deleted meanwhile.
            Err(ApiError::Probe { code, .. }) if code == 404 => Ok(()),
            result => result.map(drop),
        }
    }

    /// Helm 3 reads a Deployment's readiness from the ReplicaSet that has its template.
    async fn write_replica_set(
        &self,
        deployment: &Value,
        state: WorkloadState,
    ) -> Result<(), ApiError> {
        let resource = status::REPLICA_SET.resource();
        let wanted = status::replica_set_of(deployment);
        let apply = Request::apply(resource.path_of(&wanted), &wanted).query("force", "true");
        let written = self
            .direct
            .demand(apply.query("fieldManager", SIMULATOR))
            .await?;
        if self
            .simulated(|it| it.kind == WorkloadKind::ReplicaSet)
            .is_some()
            && let Some((_, status)) = status::of(WorkloadKind::ReplicaSet, &written, state)
        {
            self.write_status(&resource, &written, status).await?;
        }
        Ok(())
    }

    async fn remove_orphaned_replica_sets(&self, namespace: Option<&str>) -> Result<(), ApiError> {
        let deployments = self.list(&status::DEPLOYMENT, namespace).await?;
        for set in self.list(&status::REPLICA_SET, namespace).await? {
            let owner = &set["metadata"]["ownerReferences"][0]["uid"];
            if is_our_replica_set(&set) && !deployments.iter().any(|it| owner == it.uid()) {
                let path = status::REPLICA_SET.resource().path_of(&set);
                self.write(Request::new(Method::DELETE, path)).await?;
            }
        }
        Ok(())
    }

    /// Does what the kubelet, or the controller that protects claims, would to finish a deletion.
    async fn let_go(&self, kind: &Kind, object: &Value) -> Result<(), ApiError> {
        let path = kind.resource().path_of(object);
        let metadata = &object["metadata"];
        let mut finalizers = metadata["finalizers"].items().to_vec();
        if kind.kind == WorkloadKind::Pod
            && metadata["deletionGracePeriodSeconds"].as_u64() > Some(0)
        {
            self.write(Request::new(Method::DELETE, path).query("gracePeriodSeconds", "0"))
                .await?;
        } else if finalizers.contains(&CLAIM_PROTECTION.into()) {
            finalizers.retain(|it| it != CLAIM_PROTECTION);
            self.write(Request::merge_patch(
                path,
                &json!({"metadata": {"finalizers": finalizers}}),
            ))
            .await?;
        }
        Ok(())
    }

    /// Says whether it is done until the next write.
    async fn tend_all(&self) -> Result<bool, ApiError> {
        let _alone = self.one_at_a_time.lock().await;
        let kinds = self.kinds.locked().clone();
        let mut is_done = true;
        for kind in kinds.into_iter().filter(|kind| kind.is_made_by_controllers) {
            for object in self.list(kind, None).await? {
                // One that a step wrote is for `follow`, which tells the step.
                let managers = object["metadata"]["managedFields"].items();
                let is_controllers = managers
                    .iter()
                    .any(|it| it["manager"] == "kube-controller-manager");
                if !is_controllers && !is_long_deleted(&object) {
                    is_done &= !object.is_being_deleted();
                } else if let Err(error) = self.tend(kind, &object).await {
                    tracing::info!("cannot simulate {}: {error}", object.namespaced_name());
                }
            }
        }
        Ok(is_done)
    }
}

/// A deletion leaves no trace of who asked for it. If `follow` has not dealt with one by now, it was
/// a controller.
fn is_long_deleted(object: &Value) -> bool {
    let since = humantime::parse_rfc3339(object["metadata"]["deletionTimestamp"].text());
    since.is_ok_and(|it| it.elapsed().is_ok_and(|it| it >= Duration::from_secs(2)))
}

fn is_our_replica_set(object: &Value) -> bool {
    object["metadata"]["annotations"]
        .get(status::MARK)
        .is_some()
}

/// What kube-controller-manager makes passes no proxy, so this looks whenever etcd has moved on.
async fn follow_controller_manager(workloads: std::sync::Weak<Workloads>) {
    let mut tended = None;
    let mut poll = Poll::new();
    loop {
        poll.pause().await;
        let Some(workloads) = workloads.upgrade() else {
            return;
        };
        let revision = workloads.etcd.revision().await.ok();
        if revision != tended && workloads.tend_all().await.unwrap_or(false) {
            tended = revision;
        }
    }
}
