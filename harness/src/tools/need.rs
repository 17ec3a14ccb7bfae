//! What can be asked for.

use std::{fmt, str::FromStr};

use serde::Deserialize;

use crate::version::Minor;

/// A client's version. Without a patch number, any patch of the minor will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Release {
    pub major: u16,
    pub minor: u16,
    pub patch: Option<u16>,
}

impl Release {
    const fn new(major: u16, minor: u16, patch: u16) -> Self {
        Self {
            major,
            minor,
            patch: Some(patch),
        }
    }

    pub fn admits(self, other: Self) -> bool {
        self.same_minor(other) && self.patch.is_none_or(|_| self.patch == other.patch)
    }

    pub fn same_minor(self, other: Self) -> bool {
        (self.major, self.minor) == (other.major, other.minor)
    }
}

impl From<Minor> for Release {
    fn from(minor: Minor) -> Self {
        Self {
            major: 1,
            minor: minor.number(),
            patch: None,
        }
    }
}

impl FromStr for Release {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Result<Vec<u16>, _> = text
            .trim_start_matches('v')
            .split('.')
            .map(str::parse)
            .collect();
        match numbers.map_err(drop)?[..] {
            [major, minor] => Ok(Self {
                major,
                minor,
                patch: None,
            }),
            [major, minor, patch] => Ok(Self::new(major, minor, patch)),
            _ => Err(()),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum HelmMajor {
    #[serde(rename = "3")]
    Three,
    #[default]
    #[serde(rename = "4")]
    Four,
}

/// The clients that steps get unless they ask for others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ClientVersions {
    pub kubectl: Release,
    pub helm3: Release,
    pub helm4: Release,
}

impl Default for ClientVersions {
    fn default() -> Self {
        Self {
            kubectl: Release::new(1, 34, 3),
            helm3: Release::new(3, 19, 0),
            helm4: Release::new(4, 2, 0),
        }
    }
}

impl ClientVersions {
    pub fn kubectl(&self, asked: Option<Minor>) -> Need {
        Need::Kubectl {
            release: asked.map_or(self.kubectl, Release::from),
            asked_by_step: asked.is_some(),
        }
    }

    pub fn helm(&self, major: HelmMajor) -> Need {
        Need::Helm(if major == HelmMajor::Three {
            self.helm3
        } else {
            self.helm4
        })
    }
}

/// A part of a cluster. The last five are only for building node images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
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
