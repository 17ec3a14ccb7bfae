//! The binaries that scenarios need: where each comes from, and the cache they are kept in.

mod address;
mod apt;
mod archive;
mod cache;
mod download;
mod envtest;
mod error;
mod etcd;
mod local;
mod makers;
mod need;
mod pins;
mod receipt;
mod resolve;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    address::Address,
    cache::Cache,
    download::FetchEvent,
    error::ToolError,
    need::{Component, Need},
    pins::pinned_minors,
    resolve::{ToolSettings, Tools},
};
