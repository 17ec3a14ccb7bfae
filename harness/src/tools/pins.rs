//! The conda-forge and Debian packages that this release of skewer is pinned to.

use std::path::PathBuf;

use rattler_conda_types::{Channel, ChannelConfig};

use super::{
    Address, Component, Need,
    cache::{Package, Transport},
    download::Checksum,
};
use crate::model::{Minor, Release, USUAL_ETCD};

/// In the format of `sha256sum`. A released line is never removed: projects pin these versions.
const LINUX_64: &str = include_str!("linux-64.sha256");

/// Debian 13's etcd: the platform, Debian's name for its architecture, and the SHA-256.
const DEBIAN_ETCD: [(&str, &str, &str); 2] = [
    (
        "linux-amd64",
        "amd64",
        "0875921bb0d023f2af9b8e15cdfbe417a03e65731345fb832c40f9c2dd72967b",
    ),
    (
        "linux-arm64",
        "arm64",
        "5e21469a4f59f1cb2ed7af9c6eb9dda7d9734809c011cfa8a39b34f82a161a32",
    ),
];
const DEBIAN_ETCD_REVISION: u8 = 4;

struct Pin {
    file: &'static str,
    sha256: &'static str,
    release: Release,
}

fn pins(package: &str) -> impl Iterator<Item = Pin> {
    LINUX_64.lines().filter_map(move |line| {
        let (sha256, file) = line.split_once("  ")?;
        let (release, _build) = file
            .strip_prefix(package)?
            .strip_prefix('-')?
            .split_once('-')?;
        Some(Pin {
            file,
            sha256,
            release: release.parse().ok()?,
        })
    })
}

/// The package that has the binary, and the binaries that are worth unpacking with it.
fn home_of(need: Need) -> (&'static str, &'static [&'static str]) {
    use Component::*;
    match need {
        Need::Server(Etcd, _) => ("etcd", &["etcd"]),
        Need::Server(KubeApiserver | KubeControllerManager, _) => (
            "kubernetes-server",
            &["kube-apiserver", "kube-controller-manager"],
        ),
        Need::Server(KubeScheduler, _) => ("kubernetes-server", &["kube-scheduler"]),
        Need::Server(Kubeadm | Kubelet | KubeProxy, _) => {
            ("kubernetes-node", &["kubelet", "kubeadm", "kube-proxy"])
        }
        Need::Server(Kubectl, _) | Need::Kubectl { .. } => ("kubernetes-client", &["kubectl"]),
        Need::Helm(_) => ("kubernetes-helm", &["helm"]),
    }
}

/// The minors that `--k8s all` means, oldest first.
pub(crate) fn pinned_minors() -> Vec<Minor> {
    pins("kubernetes-server")
        .map(|pin| Minor::new(pin.release.minor))
        .collect()
}

pub(super) fn releases(need: Need) -> Vec<Release> {
    match need {
        Need::Server(..) => pinned_minors().into_iter().map(Release::from).collect(),
        _ => pins(home_of(need).0).map(|pin| pin.release).collect(),
    }
}

pub(super) fn package(need: Need, mirror: Option<&Address>) -> Option<Package> {
    let (name, binaries) = home_of(need);
    let pin = match need {
        // The last resort, for every pinned server.
        Need::Server(Component::Etcd, minor) if pinned_minors().contains(&minor) => {
            pins(name).next()?
        }
        Need::Server(Component::Etcd, _) => return None,
        _ => pins(name).find(|pin| need.release().admits(pin.release))?,
    };
    let channel = mirror.cloned().unwrap_or_else(conda_forge_url);
    Some(Package {
        name: format!("{}-{}", binaries[0], pin.release),
        url: channel.join(&format!("linux-64/{}", pin.file)),
        checksum: Checksum::Sha256(pin.sha256.to_owned()),
        transport: Transport::Http,
        binaries,
    })
}

pub(super) fn debian_etcd_entry() -> String {
    format!("etcd-{USUAL_ETCD}")
}

/// Debian's etcd, as this mirror would have it.
pub(super) fn debian_etcd(platform: &str, mirror: &Address) -> Option<Package> {
    let (_, architecture, sha256) = DEBIAN_ETCD.iter().find(|pin| pin.0 == platform)?;
    let file = format!("etcd-server_{USUAL_ETCD}-{DEBIAN_ETCD_REVISION}_{architecture}.deb");
    Some(Package {
        name: debian_etcd_entry(),
        url: mirror.join(&format!("pool/main/e/etcd/{file}")),
        checksum: Checksum::Sha256((*sha256).to_owned()),
        transport: Transport::Apt,
        binaries: &["etcd"],
    })
}

fn conda_forge_url() -> Address {
    let config = ChannelConfig::default_with_root_dir(PathBuf::from("/"));
    let channel = Channel::from_name("conda-forge", &config);
    Address::new(channel.base_url.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ClientVersions, HelmMajor};

    #[test]
    fn the_default_clients_and_every_part_of_every_minor_are_pinned() {
        use clap::ValueEnum;
        let clients = ClientVersions::default();
        let mut needs = vec![
            clients.kubectl(None),
            clients.helm(HelmMajor::Three),
            clients.helm(HelmMajor::Four),
        ];
        for minor in pinned_minors() {
            for &part in Component::value_variants() {
                needs.push(Need::Server(part, minor));
            }
        }
        assert_eq!(needs.len(), 3 + 8 * 8);
        for need in needs {
            assert!(
                package(need, None)
                    .is_some_and(|package| package.binaries.contains(&need.binary())),
                "{need}"
            );
        }
    }
}
