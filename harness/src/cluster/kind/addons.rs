//! What `node: true` adds: a pod network, storage and the user's images.

use super::{
    DockerError,
    container::{API_SERVER_PORT, NODE_NAME},
    images,
    kubeadm::POD_RANGE,
    node::Node,
};
use crate::{
    cluster::{ClusterError, connections::Connections},
    model::Json,
};

/// The official image has manifests for the pod network and for storage. It leaves two values in
/// the network's for kind to fill in: the pod range and the API server's address.
const INSTALL: &str = r#"
cd /kind/manifests 2>/dev/null || exit 0
sed "s|{{ *.PodSubnet *}}|$1|" default-cni.yaml | kubectl create -f -
if grep -q 'would you kindly patch this file' default-cni.yaml; then
  kubectl -n kube-system set env daemonset/kindnet "CONTROL_PLANE_ENDPOINT=$2"
fi
test ! -f default-storage.yaml || kubectl apply -f default-storage.yaml
"#;

const IMPORT_IMAGE: &str = "ctr -n k8s.io images import --no-unpack -";

pub(super) async fn install(node: &Node, address: &str) -> Result<(), ClusterError> {
    let endpoint = format!("{address}:{API_SERVER_PORT}");
    node.run("kubectl", INSTALL, &[POD_RANGE, &endpoint])
        .await?;
    Ok(())
}

pub(super) async fn load_images(node: &Node, names: &[String]) -> Result<(), ClusterError> {
    for image in names {
        if !images::exists(&node.docker, image).await? {
            let error = DockerError::FindImage {
                image: image.clone(),
                remedy: "build or pull it first".to_owned(),
            };
            return Err(error.into());
        }
        let archive = node.docker.export_image(image);
        node.feed("ctr", IMPORT_IMAGE, &[], archive).await?;
    }
    Ok(())
}

/// Whether a pod could be created and scheduled now.
pub(super) async fn takes_pods(connections: &Connections) -> bool {
    let direct = &connections.direct;
    let Ok(Some(node)) = direct.look(format!("/api/v1/nodes/{NODE_NAME}")).await else {
        return false;
    };
    let is_ready = node.condition("Ready")["status"] == "True";
    let is_tainted = !node["spec"]["taints"].items().is_empty();
    if !is_ready || is_tainted {
        return false;
    }
    for path in [
        "/api/v1/namespaces/default/serviceaccounts/default",
        "/api/v1/namespaces/default/configmaps/kube-root-ca.crt",
    ] {
        if !matches!(direct.look(path).await, Ok(Some(_))) {
            return false;
        }
    }
    true
}
