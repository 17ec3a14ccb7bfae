//! Raw requests to an API server and to its etcd.

mod connection;
mod discovery;
mod etcd;
mod kubeconfig;
mod reply;
mod request;

pub(crate) use self::{
    connection::{ApiError, Connection, kube_client},
    discovery::find_resource,
    etcd::{Etcd, EtcdError},
    kubeconfig::{Login, kubeconfig},
    reply::Reply,
    request::Request,
};
