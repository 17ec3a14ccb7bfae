//! The configuration that kubeadm gets.

use serde_json::{Value, json};

use super::container::{API_SERVER_PORT, NODE_NAME};
use crate::{
    cluster::{
        egress,
        flags::{self, Flags, SERVICE_RANGE, flags},
    },
    model::Minor,
    scenario::ClusterSpec,
};

pub(super) const POD_RANGE: &str = "10.244.0.0/16";
/// kubeadm mounts it into the API server's pod.
pub(super) const PKI_FOLDER: &str = "/etc/kubernetes/pki";
pub(super) const TOKEN_FILE: &str = "/etc/kubernetes/pki/tokens.csv";

/// How the names begin of the files that the API server's flags name.
pub(super) const FLAG_FILES: &str = "/etc/kubernetes/pki/flag-0-";

/// What a configuration depends on, besides the scenario.
pub(super) struct Surroundings<'a> {
    pub image: &'a ImageFacts,
    /// The node's IP address in its own network.
    pub address: &'a str,
    pub is_rootless: bool,
    pub is_etcd_full: bool,
}

/// What a node image says about itself, in its `/kind` folder.
#[derive(Clone, Debug, Default)]
pub(super) struct ImageFacts {
    /// Such as `v1.34.3`.
    pub version: String,
    /// Set only in skewer's own image, which has patches for that etcd, and no CoreDNS or kindnet.
    pub etcd_tag: Option<String>,
}

/// The version of kubeadm's configuration format.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    V1beta3,
    V1beta4,
}

impl Format {
    /// v1beta4 is there from 1.31. It can ask for ECDSA keys, which saves seconds over RSA.
    fn of(minor: Minor) -> Self {
        if minor >= Minor::new(31) {
            Self::V1beta4
        } else {
            Self::V1beta3
        }
    }

    fn api_version(self) -> &'static str {
        match self {
            Self::V1beta3 => "kubeadm.k8s.io/v1beta3",
            Self::V1beta4 => "kubeadm.k8s.io/v1beta4",
        }
    }

    fn extra_args(self, flags: Flags) -> Value {
        match self {
            Self::V1beta3 => json!(flags),
            Self::V1beta4 => flags
                .into_iter()
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect(),
        }
    }
}

pub(super) fn config(spec: &ClusterSpec, minor: Minor, around: &Surroundings<'_>) -> String {
    let format = Format::of(minor);
    let documents = [
        init_config(format, spec, around),
        cluster_config(format, spec, around),
        kubelet_config(format, spec, around.is_rootless),
        proxy_config(around.is_rootless),
    ];
    documents
        .map(|document| format!("{document:#}\n"))
        .join("---\n")
}

fn init_config(format: Format, spec: &ClusterSpec, around: &Surroundings<'_>) -> Value {
    let address = around.address;
    let mut kubelet_flags = flags([("node-ip", address)]);
    if !spec.node {
        // It only runs the control plane, and so needs no API server. One that has a server and no
        // Node gives up every half minute, and then removes no pod until the server is back.
        kubelet_flags.extend(flags([("kubeconfig", "")]));
    }
    json!({
        "apiVersion": format.api_version(),
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address, "bindPort": API_SERVER_PORT},
        "nodeRegistration": {
            "name": NODE_NAME,
            "criSocket": "unix:///run/containerd/containerd.sock",
            "imagePullPolicy": "Never",
            "taints": [],
            "kubeletExtraArgs": format.extra_args(kubelet_flags),
        },
        "patches": {"directory": "/kind/patches"},
    })
}

fn cluster_config(format: Format, spec: &ClusterSpec, around: &Surroundings<'_>) -> Value {
    let image = around.image;
    let mut api_server_flags = flags([("token-auth-file", TOKEN_FILE)]);
    api_server_flags.extend(egress::api_server_flags(spec, PKI_FOLDER));
    api_server_flags.extend(flags::api_server(spec, FLAG_FILES));
    let mut config = json!({
        "apiVersion": format.api_version(),
        "kind": "ClusterConfiguration",
        "kubernetesVersion": image.version,
        "networking": {"podSubnet": POD_RANGE, "serviceSubnet": SERVICE_RANGE},
        "etcd": {"local": {"extraArgs": format.extra_args(flags::etcd(around.is_etcd_full))}},
        "apiServer": {
            "certSANs": ["localhost", "127.0.0.1"],
            "extraArgs": format.extra_args(api_server_flags),
        },
        "controllerManager": {"extraArgs": format.extra_args(flags::controller_manager(spec))},
        "scheduler": {"extraArgs": format.extra_args(flags::scheduler(spec))},
    });
    if format == Format::V1beta4 {
        config["encryptionAlgorithm"] = json!("ECDSA-P256");
    }
    if let Some(tag) = &image.etcd_tag {
        config["etcd"]["local"]["imageTag"] = json!(tag);
    }
    config
}

fn kubelet_config(format: Format, spec: &ClusterSpec, is_rootless: bool) -> Value {
    let mut config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "systemd",
        "cgroupRoot": "/kubelet",
        "failSwapOn": false,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {
            "nodefs.available": "0%",
            "nodefs.inodesFree": "0%",
            "imagefs.available": "0%",
        },
        // A rotated log would lose lines for `logs`.
        "containerLogMaxSize": "10Gi",

    });
    if spec.node {
        config["featureGates"] = json!(spec.feature_gates);
    } else {
        // With no API server to ask about its callers, it takes none.
        config["enableServer"] = json!(false);
        config["authentication"] = json!({"webhook": {"enabled": false}});
        config["authorization"] = json!({"mode": "AlwaysAllow"});
    }
    if is_rootless {
        config["featureGates"]["KubeletInUserNamespace"] = json!(true);
    }
    if format == Format::V1beta4 {
        config["failCgroupV1"] = json!(false);
    }
    config
}

fn proxy_config(is_rootless: bool) -> Value {
    // Otherwise kube-proxy resizes the host's connection table.
    let mut conntrack = json!({"maxPerCore": 0});
    if is_rootless {
        // It may not set these either, and leaves them alone at zero.
        conntrack["tcpEstablishedTimeout"] = json!("0s");
        conntrack["tcpCloseWaitTimeout"] = json!("0s");
    }
    json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "conntrack": conntrack,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn documents(minor: u16, is_rootless: bool) -> Vec<Value> {
        let spec = ClusterSpec {
            feature_gates: [("A".to_owned(), true)].into(),
            ..ClusterSpec::default()
        };
        let text = config(
            &spec,
            Minor::new(minor),
            &Surroundings {
                image: &ImageFacts::default(),
                address: "192.0.2.2",
                is_rootless,
                is_etcd_full: false,
            },
        );
        text.split("---\n")
            .map(|document| serde_json::from_str(document).unwrap())
            .collect()
    }

    #[test]
    fn only_a_rootless_node_leaves_the_hosts_settings_alone() {
        for is_rootless in [true, false] {
            let all = documents(34, is_rootless);
            assert_eq!(
                all[2]["featureGates"]["KubeletInUserNamespace"] == true,
                is_rootless
            );
            assert_eq!(
                all[3]["conntrack"]["tcpCloseWaitTimeout"] == "0s",
                is_rootless
            );
        }
    }

    #[test]
    fn a_kubelet_without_a_node_has_neither_a_server_nor_callers() {
        let all = documents(30, false);
        let flags = &all[0]["nodeRegistration"]["kubeletExtraArgs"];
        assert_eq!(flags["kubeconfig"], "");
        assert_eq!(all[2]["enableServer"], false);
    }

    #[test]
    fn flags_take_the_shape_that_the_config_version_wants() {
        assert_eq!(
            documents(30, false)[1]["apiServer"]["extraArgs"]["feature-gates"],
            "A=true"
        );
        let flags = &documents(36, false)[1]["apiServer"]["extraArgs"];
        assert!(
            flags
                .as_array()
                .unwrap()
                .contains(&json!({"name": "feature-gates", "value": "A=true"}))
        );
    }

    #[test]
    fn the_official_image_keeps_its_etcd() {
        let documents = documents(34, false);
        assert_eq!(documents[1]["etcd"]["local"].get("imageTag"), None);
    }
}
