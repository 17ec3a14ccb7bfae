//! `openapi`: whether a document is served, and whether a client could use it.

mod lint;
mod protobuf;
mod step;

pub(super) use step::openapi;
