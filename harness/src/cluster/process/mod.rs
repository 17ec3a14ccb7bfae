//! The process back end: etcd, kube-apiserver and, if asked for, kube-controller-manager, on loopback.

mod control_plane;
mod layout;
mod server;

pub(super) use control_plane::{ProcessControlPlane, needs};
