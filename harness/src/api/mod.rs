//! Raw requests to an API server and to its etcd.

mod connection;
mod discovery;
mod etcd;
mod etcd_watch;
mod kubeconfig;
mod reply;
mod request;

pub(crate) use self::{
    connection::{ApiError, Connection, kube_client},
    discovery::find_resource,
    etcd::{Etcd, EtcdError},
    etcd_watch::{KeyChange, KeyEvent},
    kubeconfig::{Login, kubeconfig},
    reply::{Reply, warnings_in},
    request::Request,
};
