//! What `node: true` adds: a pod network, storage and the user's images.

use super::{
    DockerError, images,
    kubeadm::POD_RANGE,
    node::{API_SERVER_PORT, NODE_NAME, Node},
};
use crate::{
    cluster::{ClusterError, connections::Connections},
    model::Json,
};

/// The official image brings manifests for both, and leaves two values in the first for kind to fill in.
const INSTALL: &str = r#"
cd /kind/manifests 2>/dev/null || exit 0
sed "s|{{ *.PodSubnet *}}|$1|" default-cni.yaml | kubectl create -f -
if grep -q 'would you kindly patch this file' default-cni.yaml; then
  kubectl -n kube-system set env daemonset/kindnet "CONTROL_PLANE_ENDPOINT=$2"
fi
test ! -f default-storage.yaml || kubectl apply -f default-storage.yaml
"#;

pub(super) async fn install(node: &Node, address: &str) -> Result<(), ClusterError> {
    node.run(
        "kubectl",
        INSTALL,
        &[POD_RANGE, &format!("{address}:{API_SERVER_PORT}")],
    )
    .await
    .map(drop)
}

pub(super) async fn load_images(node: &Node, names: &[String]) -> Result<(), ClusterError> {
    for image in names {
        if !images::exists(&node.docker, image).await? {
            return Err(DockerError::FindImage {
                image: image.clone(),
                remedy: "build or pull it first".to_owned(),
            }
            .into());
        }
        node.feed(
            "ctr",
            "ctr -n k8s.io images import --no-unpack -",
            &[],
            node.docker.export_image(image),
        )
        .await?;
    }
    Ok(())
}

/// Whether a pod could be created and scheduled now.
pub(super) async fn takes_pods(connections: &Connections) -> bool {
    let look = async |path: String| connections.direct.look(path).await.ok().flatten();
    let is_ready = |node: serde_json::Value| {
        node.condition("Ready")["status"] == "True" && node["spec"]["taints"].items().is_empty()
    };
    look(format!("/api/v1/nodes/{NODE_NAME}"))
        .await
        .is_some_and(is_ready)
        && look("/api/v1/namespaces/default/serviceaccounts/default".to_owned())
            .await
            .is_some()
        && look("/api/v1/namespaces/default/configmaps/kube-root-ca.crt".to_owned())
            .await
            .is_some()
}
