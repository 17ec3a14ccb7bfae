//! The parts of Kubernetes' protobuf encoding that can be read without knowing the type.

use bytes::Bytes;
use prost::Message;
use serde_json::{Value, json};

#[derive(Message)]
struct Envelope {
    #[prost(message, optional, tag = "1")]
    type_meta: Option<TypeMeta>,
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Clone, PartialEq, Message)]
struct TypeMeta {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}

/// Every stored type has its metadata as field 1.
#[derive(Message)]
struct Object {
    #[prost(message, optional, tag = "1")]
    metadata: Option<ObjectMeta>,
}

#[derive(Clone, PartialEq, Message)]
struct ObjectMeta {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    generate_name: String,
}

#[derive(Message)]
struct Status {
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
}

fn open(bytes: &[u8]) -> Option<(TypeMeta, Bytes)> {
    let envelope = Envelope::decode(bytes.strip_prefix(b"k8s\0")?).ok()?;
    Some((envelope.type_meta?, envelope.raw))
}

/// An object's `apiVersion`, `kind` and name.
pub(crate) fn stub(bytes: &[u8]) -> Option<Value> {
    let (TypeMeta { api_version, kind }, raw) = open(bytes)?;
    let metadata = Object::decode(raw).ok()?.metadata?;
    Some(json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": metadata.name, "generateName": metadata.generate_name},
    }))
}

pub(crate) fn status(bytes: &[u8]) -> Option<Value> {
    let (_, raw) = open(bytes).filter(|(type_meta, _)| type_meta.kind == "Status")?;
    let Status { message, reason } = Status::decode(raw).ok()?;
    Some(json!({"kind": "Status", "message": message, "reason": reason}))
}
