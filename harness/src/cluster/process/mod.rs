//! The process back end: etcd, kube-apiserver and an optional kube-controller-manager, all
//! on loopback.

mod control_plane;
mod layout;
mod server;

pub(super) use control_plane::{ProcessControlPlane, needs};
