//! The custom resource. Its CRD is in the chart.

use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Database", namespaced)]
#[kube(
    status = "DatabaseStatus",
    schema = "disabled",
    doc = "A database server and its password."
)]
pub struct DatabaseSpec {
    pub replicas: i32,
    /// It can only grow.
    pub gigabytes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DatabaseStatus {
    pub observed_generation: Option<i64>,
    pub ready: bool,
    /// Of the server that runs.
    pub version: String,
}
