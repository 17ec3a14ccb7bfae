//! The status that each kind of workload has in each state.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::{
    model::{Json, Resource, owners::CONTROL_PLANE},
    scenario::verbs::{WorkloadKind, WorkloadState},
};

const MESSAGE: &str = "simulated by skewer";
/// The annotation on the ReplicaSets that skewer makes.
pub(super) const MARK: &str = "skewer.invalid/simulated";

pub(super) struct Kind {
    pub kind: WorkloadKind,
    pub group: &'static str,
    pub plural: &'static str,
    /// The one in kube-controller-manager that writes its status, if it needs only pods for that.
    controller: Option<&'static str>,
    pub is_made_by_controllers: bool,
}

const fn kind(
    kind: WorkloadKind,
    group: &'static str,
    plural: &'static str,
    controller: Option<&'static str>,
) -> Kind {
    let is_made_by_controllers = matches!(
        kind,
        WorkloadKind::ReplicaSet
            | WorkloadKind::Job
            | WorkloadKind::Pod
            | WorkloadKind::PersistentVolumeClaim
    );
    Kind {
        kind,
        group,
        plural,
        controller,
        is_made_by_controllers,
    }
}

pub(super) const DEPLOYMENT: Kind = kind(
    WorkloadKind::Deployment,
    "apps",
    "deployments",
    Some("deployment"),
);
pub(super) const REPLICA_SET: Kind = kind(
    WorkloadKind::ReplicaSet,
    "apps",
    "replicasets",
    Some("replicaset"),
);
pub(super) static KINDS: [Kind; 8] = [
    DEPLOYMENT,
    REPLICA_SET,
    kind(
        WorkloadKind::StatefulSet,
        "apps",
        "statefulsets",
        Some("statefulset"),
    ),
    kind(
        WorkloadKind::DaemonSet,
        "apps",
        "daemonsets",
        Some("daemonset"),
    ),
    kind(WorkloadKind::Job, "batch", "jobs", Some("job")),
    kind(WorkloadKind::Pod, "", "pods", None),
    kind(
        WorkloadKind::PersistentVolumeClaim,
        "",
        "persistentvolumeclaims",
        None,
    ),
    kind(WorkloadKind::Service, "", "services", None),
];

impl Kind {
    pub fn resource(&self) -> Resource {
        Resource {
            group: self.group.to_owned(),
            version: "v1".to_owned(),
            plural: self.plural.to_owned(),
            namespaced: true,
        }
    }

    /// `controllers` is read as kube-controller-manager reads it.
    pub fn has_controller_among(&self, controllers: &[String]) -> bool {
        let Some(name) = self.controller else {
            return false;
        };
        let has = |wanted: &str| {
            controllers
                .iter()
                .any(|it| it.trim_end_matches("-controller") == wanted)
        };
        has(name) || (has("*") && !has(&format!("-{name}")))
    }
}

pub(super) fn is_ours_or_control_planes(managed_fields: &Value) -> bool {
    CONTROL_PLANE.contains(&managed_fields["manager"].text())
}

/// A word for the state, and a merge patch for the status. `None` if the object is to be left.
pub(super) fn of(
    kind: WorkloadKind,
    object: &Value,
    state: WorkloadState,
) -> Option<(&'static str, Value)> {
    let spec = &object["spec"];
    let (ready_word, mut status) = match kind {
        WorkloadKind::Deployment => ("ready", deployment(spec, state)),
        WorkloadKind::ReplicaSet => ("ready", replicas(spec, state)),
        WorkloadKind::StatefulSet => ("ready", stateful_set(object, state)),
        WorkloadKind::DaemonSet => ("ready", daemon_set(state)),
        WorkloadKind::Job if spec["suspend"] == true => return None,
        WorkloadKind::Job => ("complete", job(object, state)),
        WorkloadKind::Pod if runs_to_an_end(object) => ("complete", pod(spec, state, true)),
        WorkloadKind::Pod => ("ready", pod(spec, state, false)),
        WorkloadKind::PersistentVolumeClaim => ("bound", claim(spec, state)),
        WorkloadKind::Service if spec["type"] != "LoadBalancer" => return None,
        WorkloadKind::Service => ("ready", load_balancer(state)),
    };
    if matches!(
        kind,
        WorkloadKind::Deployment
            | WorkloadKind::ReplicaSet
            | WorkloadKind::StatefulSet
            | WorkloadKind::DaemonSet
    ) {
        status["observedGeneration"] = object["metadata"]["generation"].clone();
    }
    let word = match state {
        WorkloadState::Ready => ready_word,
        WorkloadState::Pending => "pending",
        WorkloadState::Failed => "failed",
    };
    Some((word, status))
}

/// Whether `current` is what the patch would make it, times aside. The server leaves out zeros.
pub(super) fn holds(current: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(keys) => keys.iter().all(|(key, value)| {
            key.ends_with("Time") || key.ends_with("At") || holds(&current[key], value)
        }),
        Value::Array(items) => {
            current.items().len() == items.len()
                && current.items().iter().zip(items).all(|(a, b)| holds(a, b))
        }
        _ => current == wanted || (current.is_null() && *wanted == 0),
    }
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

fn condition(name: &str, is_true: bool, reason: &str) -> Value {
    json!({
        "type": name,
        "status": if is_true { "True" } else { "False" },
        "reason": reason,
        "message": MESSAGE,
        "lastTransitionTime": now(),
    })
}

fn replicas(spec: &Value, state: WorkloadState) -> Value {
    let wanted = spec["replicas"].as_u64().unwrap_or(1);
    let ready = if state == WorkloadState::Ready {
        wanted
    } else {
        0
    };
    json!({"replicas": wanted, "readyReplicas": ready, "availableReplicas": ready})
}

fn deployment(spec: &Value, state: WorkloadState) -> Value {
    let mut status = replicas(spec, state);
    let is_ready = state == WorkloadState::Ready;
    let (availability, progress) = match state {
        WorkloadState::Ready => ("MinimumReplicasAvailable", "NewReplicaSetAvailable"),
        WorkloadState::Pending => ("MinimumReplicasUnavailable", "ReplicaSetUpdated"),
        WorkloadState::Failed => ("MinimumReplicasUnavailable", "ProgressDeadlineExceeded"),
    };
    status["updatedReplicas"] = status["replicas"].clone();
    status["unavailableReplicas"] = if is_ready {
        0.into()
    } else {
        status["replicas"].clone()
    };
    status["conditions"] = json!([
        condition("Available", is_ready, availability),
        condition("Progressing", state != WorkloadState::Failed, progress),
    ]);
    status
}

pub(super) fn replica_set_of(deployment: &Value) -> Value {
    let spec = &deployment["spec"];
    let owner = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": deployment.name(),
        "uid": deployment.uid(),
        "controller": true,
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "name": format!("{}-simulated", deployment.name()),
            "namespace": deployment.namespace(),
            "labels": spec["template"]["metadata"]["labels"],
            "annotations": {MARK: "true"},
            "ownerReferences": [owner],
        },
        "spec": {
            "replicas": spec["replicas"],
            "selector": spec["selector"],
            "template": spec["template"],
        },
    })
}

fn stateful_set(object: &Value, state: WorkloadState) -> Value {
    let mut status = replicas(&object["spec"], state);
    let revision = format!("{}-simulated", object.name());
    for key in ["currentReplicas", "updatedReplicas"] {
        status[key] = status["replicas"].clone();
    }
    for key in ["currentRevision", "updateRevision"] {
        status[key] = revision.as_str().into();
    }
    status
}

/// As on a cluster with one node.
fn daemon_set(state: WorkloadState) -> Value {
    let ready = u8::from(state == WorkloadState::Ready);
    json!({
        "desiredNumberScheduled": 1,
        "currentNumberScheduled": 1,
        "updatedNumberScheduled": 1,
        "numberReady": ready,
        "numberAvailable": ready,
        "numberUnavailable": 1 - ready,
    })
}

/// The server does not let such a Job change.
pub(super) fn has_finished(job: &Value) -> bool {
    ["Complete", "Failed"]
        .iter()
        .any(|name| job.condition(name)["status"] == "True")
}

fn job(object: &Value, state: WorkloadState) -> Value {
    let spec = &object["spec"];
    // The server lets no one change it.
    let started = object["status"]["startTime"]
        .as_str()
        .map_or_else(now, str::to_owned);
    let mut status = json!({"startTime": started, "active": 0, "ready": 0});
    let ended = |names: [&str; 2], reason| json!(names.map(|name| condition(name, true, reason)));
    match state {
        WorkloadState::Pending => status["active"] = 1.into(),
        WorkloadState::Ready => {
            status["succeeded"] = spec["completions"].as_u64().unwrap_or(1).into();
            status["completionTime"] = now().into();
            status["conditions"] = ended(["SuccessCriteriaMet", "Complete"], "CompletionsReached");
        }
        WorkloadState::Failed => {
            status["failed"] = (spec["backoffLimit"].as_u64().unwrap_or(6).min(1000) + 1).into();
            status["conditions"] = ended(["FailureTarget", "Failed"], "BackoffLimitExceeded");
        }
    }
    status
}

/// Helm waits for the end of a pod that is a hook, and the Job controller for that of its own.
fn runs_to_an_end(pod: &Value) -> bool {
    let metadata = &pod["metadata"];
    metadata["annotations"].get("helm.sh/hook").is_some()
        || metadata["ownerReferences"]
            .items()
            .iter()
            .any(|it| it.kind() == "Job")
}

/// It has no address, so that no program dials one.
fn pod(spec: &Value, state: WorkloadState, runs_to_an_end: bool) -> Value {
    let ended = |code: u8, reason: &str| {
        json!({"terminated": {
            "exitCode": code,
            "reason": reason,
            "startedAt": now(),
            "finishedAt": now(),
        }})
    };
    let (phase, container_state) = match state {
        WorkloadState::Ready if runs_to_an_end => ("Succeeded", ended(0, "Completed")),
        WorkloadState::Ready => ("Running", json!({"running": {"startedAt": now()}})),
        WorkloadState::Pending => (
            "Pending",
            json!({"waiting": {"reason": "ContainerCreating"}}),
        ),
        WorkloadState::Failed => ("Failed", ended(1, "Error")),
    };
    let is_ready = phase == "Running";
    let container = |container: &Value| {
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": is_ready,
            "started": is_ready,
            "restartCount": 0,
            "state": container_state,
        })
    };
    json!({
        "phase": phase,
        "startTime": now(),
        "conditions": [
            condition("PodScheduled", true, "Simulated"),
            condition("Initialized", true, "Simulated"),
            condition("ContainersReady", is_ready, "Simulated"),
            condition("Ready", is_ready, "Simulated"),
        ],
        "containerStatuses": Value::from_iter(spec["containers"].items().iter().map(container)),
    })
}

fn claim(spec: &Value, state: WorkloadState) -> Value {
    match state {
        WorkloadState::Ready => json!({
            "phase": "Bound",
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
        }),
        WorkloadState::Pending => json!({"phase": "Pending"}),
        WorkloadState::Failed => json!({"phase": "Lost"}),
    }
}

fn load_balancer(state: WorkloadState) -> Value {
    let ingress =
        (state == WorkloadState::Ready).then(|| json!([{"hostname": "simulated.invalid"}]));
    json!({"loadBalancer": {"ingress": ingress}})
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::{DEPLOYMENT, KINDS, holds, of};
    use crate::scenario::verbs::WorkloadState::{Failed, Pending, Ready};

    #[test]
    fn a_status_holds_for_its_own_state_and_not_for_ready() {
        let object = json!({
            "metadata": {"name": "a", "generation": 2},
            "spec": {"replicas": 2, "type": "LoadBalancer", "containers": [{"name": "c", "image": "i"}]},
        });
        for kind in &KINDS {
            let status = |state| of(kind.kind, &object, state).unwrap().1;
            for state in [Pending, Failed] {
                assert!(holds(&status(state), &status(state)), "{}", kind.plural);
                assert!(!holds(&status(state), &status(Ready)), "{}", kind.plural);
                assert!(!holds(&status(Ready), &status(state)), "{}", kind.plural);
            }
        }
    }

    #[rstest]
    #[case(&["deployment"], true)]
    #[case(&["deployment-controller"], true)]
    #[case(&["*"], true)]
    #[case(&["*", "-deployment"], false)]
    #[case(&["replicaset"], false)]
    fn a_real_controller_is_known_by_any_of_its_names(#[case] names: &[&str], #[case] runs: bool) {
        let names: Vec<String> = names.iter().map(|it| (*it).to_owned()).collect();
        assert_eq!(DEPLOYMENT.has_controller_among(&names), runs);
    }
}
