//! The binaries that a run can need, each with its version.

use std::fmt;

use crate::model::{ClientVersions, HelmMajor, Minor, Release};

impl ClientVersions {
    pub fn kubectl(&self, asked: Option<Minor>) -> Need {
        Need::Kubectl {
            release: asked.map_or(self.kubectl, Release::from),
            asked_by_step: asked.is_some(),
        }
    }

    pub fn helm(&self, major: HelmMajor) -> Need {
        match major {
            HelmMajor::Three => Need::Helm(self.helm3),
            HelmMajor::Four => Need::Helm(self.helm4),
        }
    }
}

/// A part of a cluster. The last five are only for building node images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Component {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    KubeProxy,
    Kubeadm,
    Kubelet,
    Kubectl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Need {
    /// A component for a cluster of this minor.
    Server(Component, Minor),
    Kubectl {
        release: Release,
        asked_by_step: bool,
    },
    Helm(Release),
}

impl Need {
    /// The binary's file name.
    pub fn binary(self) -> &'static str {
        match self {
            Self::Server(Component::Etcd, _) => "etcd",
            Self::Server(Component::KubeApiserver, _) => "kube-apiserver",
            Self::Server(Component::KubeControllerManager, _) => "kube-controller-manager",
            Self::Server(Component::KubeScheduler, _) => "kube-scheduler",
            Self::Server(Component::KubeProxy, _) => "kube-proxy",
            Self::Server(Component::Kubeadm, _) => "kubeadm",
            Self::Server(Component::Kubelet, _) => "kubelet",
            Self::Server(Component::Kubectl, _) | Self::Kubectl { .. } => "kubectl",
            Self::Helm(_) => "helm",
        }
    }

    pub fn release(self) -> Release {
        match self {
            Self::Server(_, minor) => minor.into(),
            Self::Kubectl { release, .. } | Self::Helm(release) => release,
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(Component::Etcd, minor) => write!(f, "etcd for Kubernetes {minor}"),
            _ => write!(f, "{} {}", self.binary(), self.release()),
        }
    }
}
