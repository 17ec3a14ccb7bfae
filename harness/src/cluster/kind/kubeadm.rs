//! The configuration that kubeadm gets.

use serde_json::{Value, json};

use super::node::{API_SERVER_PORT, NODE_NAME};
use crate::{
    cluster::flags::{self, Flags, SERVICE_RANGE, flags},
    model::Minor,
    scenario::ClusterSpec,
};

pub(super) const POD_RANGE: &str = "10.244.0.0/16";
pub(super) const TOKEN_FILE: &str = "/etc/kubernetes/pki/tokens.csv";

/// What a node image says about itself, in its `/kind` folder.
#[derive(Clone, Debug, Default)]
pub(super) struct ImageFacts {
    /// Such as `v1.34.3`.
    pub version: String,
    /// Only skewer's own image has this, with patches for that etcd, and neither CoreDNS nor kindnet.
    pub etcd_tag: Option<String>,
}

pub(super) fn config(
    spec: &ClusterSpec,
    minor: Minor,
    image: &ImageFacts,
    address: &str,
) -> String {
    // v1beta4 is there from 1.31. It can ask for ECDSA keys, which saves seconds over RSA.
    let is_v1beta4 = minor >= Minor::new(31);
    let api_version = if is_v1beta4 {
        "kubeadm.k8s.io/v1beta4"
    } else {
        "kubeadm.k8s.io/v1beta3"
    };
    let arguments = |flags: Flags| -> Value {
        if is_v1beta4 {
            flags
                .into_iter()
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect()
        } else {
            json!(flags)
        }
    };

    let mut init = json!({
        "apiVersion": api_version,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address, "bindPort": API_SERVER_PORT},
        "nodeRegistration": {
            "name": NODE_NAME,
            "criSocket": "unix:///run/containerd/containerd.sock",
            "imagePullPolicy": "Never",
            "taints": [],
            "kubeletExtraArgs": arguments(flags([("node-ip", address)])),
        },
        "skipPhases": ["preflight"],
        "patches": {"directory": "/kind/patches"},
    });
    let api_server = flags([("token-auth-file", TOKEN_FILE)])
        .into_iter()
        .chain(flags::api_server(spec))
        .collect();
    let mut cluster = json!({
        "apiVersion": api_version,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": image.version,
        "networking": {"podSubnet": POD_RANGE, "serviceSubnet": SERVICE_RANGE},
        "etcd": {"local": {"extraArgs": arguments(flags::etcd())}},
        "apiServer": {"certSANs": ["localhost", "127.0.0.1"], "extraArgs": arguments(api_server)},
        "controllerManager": {"extraArgs": arguments(flags::controller_manager(spec))},
        "scheduler": {"extraArgs": arguments(flags([("leader-elect", "false")]).into_iter().chain(flags::feature_gates(spec)).collect())},
    });
    let mut kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "systemd",
        "cgroupRoot": "/kubelet",
        "failSwapOn": false,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
        // A rotated log would lose lines for `logs`.
        "containerLogMaxSize": "10Gi",
        // Without `node: true` the kubelet only runs the control plane: no Node, no mirror pods.
        "registerNode": spec.node,
    });
    let proxy = json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        // Otherwise kube-proxy resizes the host's connection table.
        "conntrack": {"maxPerCore": 0},
    });

    if spec.node {
        kubelet["featureGates"] = json!(spec.feature_gates);
    }
    if is_v1beta4 {
        cluster["encryptionAlgorithm"] = json!("ECDSA-P256");
        kubelet["failCgroupV1"] = json!(false);
    }
    if let Some(tag) = &image.etcd_tag {
        cluster["etcd"]["local"]["imageTag"] = json!(tag);
        init["skipPhases"] = json!(["preflight", "addon/coredns"]);
    }
    [init, cluster, kubelet, proxy]
        .map(|document| format!("{document:#}\n"))
        .join("---\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn documents(minor: u16) -> Vec<Value> {
        let spec = ClusterSpec {
            feature_gates: [("A".to_owned(), true)].into(),
            ..ClusterSpec::default()
        };
        let text = config(
            &spec,
            Minor::new(minor),
            &ImageFacts::default(),
            "192.0.2.2",
        );
        text.split("---\n")
            .map(|document| serde_json::from_str(document).unwrap())
            .collect()
    }

    #[test]
    fn flags_take_the_shape_that_the_config_version_wants() {
        assert_eq!(
            documents(30)[1]["apiServer"]["extraArgs"]["feature-gates"],
            "A=true"
        );
        let flags = &documents(36)[1]["apiServer"]["extraArgs"];
        assert!(
            flags
                .as_array()
                .unwrap()
                .contains(&json!({"name": "feature-gates", "value": "A=true"}))
        );
    }

    #[test]
    fn the_official_image_keeps_its_etcd_and_coredns() {
        let documents = documents(34);
        assert_eq!(
            (
                &documents[0]["skipPhases"],
                documents[1]["etcd"]["local"].get("imageTag")
            ),
            (&json!(["preflight"]), None)
        );
    }
}
