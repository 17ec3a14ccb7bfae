//! The kind back end: a node container, started by testcontainers and set up by kubeadm.

mod addons;
mod addresses;
mod container;
mod control_plane;
mod docker;
mod host;
mod images;
mod kubeadm;
mod node;
mod owned;
mod scripts;

pub(super) use self::control_plane::KindControlPlane;
pub(crate) use self::{
    docker::DockerError,
    host::{advice, nodes_that_inotify_allows},
    images::Images,
    owned::sweep,
};
