//! Requests to an API server, as raw JSON through kube, and the barriers built on them.

pub(crate) mod barriers;
mod connection;
mod kubeconfig;
pub(crate) mod protobuf;
mod reply;
mod request;
mod resource;

pub(crate) use self::{
    connection::{ApiError, Connection, tcp_connector},
    kubeconfig::kubeconfig,
    reply::Reply,
    request::{Request, escape},
    resource::{AGGREGATED_DISCOVERY, CRDS, Resource, group_version_path, split_api_version},
};
