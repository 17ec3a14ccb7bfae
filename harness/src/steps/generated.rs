//! The prefixes from which kube-controller-manager makes names. Its requests pass no proxy.

use crate::{
    api::{ApiError, Connection, Request},
    model::{Json, Noise, NoiseLog},
};

/// These name their pods, or their endpoint slices, after themselves.
const OWNERS: [&str; 5] = [
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/daemonsets",
    "/apis/batch/v1/jobs",
    "/api/v1/replicationcontrollers",
    "/api/v1/services",
];
const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

pub(super) async fn learn_prefixes(direct: &Connection, noise: &NoiseLog) -> Result<(), ApiError> {
    for path in OWNERS {
        let reply = direct.send(Request::get(path).header("accept", ONLY_METADATA));
        for owner in reply.await?.json().unwrap_or_default()["items"].items() {
            noise.add(Noise::NamePrefix(format!("{}-", owner.name())));
        }
    }
    Ok(())
}
