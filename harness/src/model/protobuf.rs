//! The parts of Kubernetes' protobuf encoding that skewer needs, which is no type in full.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use serde_json::{Value, json};

use super::Json;

const MAGIC: &[u8] = b"k8s\0";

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
    #[prost(string, tag = "2")]
    status: String,
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(int32, tag = "6")]
    code: i32,
}

#[derive(Message)]
struct WatchEvent {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(message, optional, tag = "2")]
    object: Option<RawExtension>,
}

#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "vec", tag = "1")]
    raw: Vec<u8>,
}

#[derive(Message)]
struct Secret {
    #[prost(btree_map = "string, bytes", tag = "2")]
    data: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = "4")]
    string_data: BTreeMap<String, Vec<u8>>,
}

#[derive(Message)]
struct Service {
    #[prost(message, optional, tag = "2")]
    spec: Option<ServiceSpec>,
}

#[derive(Clone, PartialEq, Message)]
struct ServiceSpec {
    #[prost(message, repeated, tag = "1")]
    ports: Vec<ServicePort>,
    #[prost(string, tag = "3")]
    cluster_ip: String,
    #[prost(int32, tag = "12")]
    health_check_node_port: i32,
    #[prost(string, repeated, tag = "18")]
    cluster_ips: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
struct ServicePort {
    #[prost(int32, tag = "5")]
    node_port: i32,
}

fn open_as<T: Message + Default>(kind: &str, bytes: &[u8]) -> Option<T> {
    let (_, raw) = open(bytes).filter(|(type_meta, _)| type_meta.kind == kind)?;
    T::decode(raw).ok()
}

fn open(bytes: &[u8]) -> Option<(TypeMeta, Bytes)> {
    let envelope = Envelope::decode(bytes.strip_prefix(MAGIC)?).ok()?;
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
    let Status {
        message, reason, ..
    } = open_as("Status", bytes)?;
    Some(json!({"kind": "Status", "message": message, "reason": reason}))
}

/// The watch event that carries this Status.
pub(crate) fn error_event(status: &Value) -> Vec<u8> {
    let text = |key: &str| status[key].text().to_owned();
    let fields = Status {
        status: text("status"),
        message: text("message"),
        reason: text("reason"),
        code: status["code"].as_i64().unwrap_or_default() as i32,
    };
    let envelope = Envelope {
        type_meta: Some(TypeMeta {
            api_version: text("apiVersion"),
            kind: text("kind"),
        }),
        raw: fields.encode_to_vec().into(),
    };
    let raw = [MAGIC, &envelope.encode_to_vec()].concat();
    let event = WatchEvent {
        r#type: "ERROR".to_owned(),
        object: Some(RawExtension { raw }),
    };
    event.encode_to_vec()
}

pub(super) fn secret_values(bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let Secret { data, string_data } = open_as("Secret", bytes)?;
    Some(
        data.into_values()
            .chain(string_data.into_values())
            .collect(),
    )
}

pub(super) fn service_picks_an_address(bytes: &[u8]) -> Option<bool> {
    let spec = open_as::<Service>("Service", bytes)?.spec?;
    let has_port =
        spec.health_check_node_port != 0 || spec.ports.iter().any(|port| port.node_port != 0);
    let mut addresses = spec.cluster_ips.iter().chain([&spec.cluster_ip]);
    Some(has_port || addresses.any(|it| !it.is_empty() && it != "None"))
}
