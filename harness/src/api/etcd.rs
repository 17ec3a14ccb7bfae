//! The few calls that skewer makes to etcd itself. The usual client crate needs `protoc` to build.

use std::{collections::BTreeMap, net::SocketAddr};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use prost::Message;

use super::connection::tcp_connector;
use crate::{model::Release, support::causes};

pub(super) const REGISTRY: &str = "/registry/";
/// The first key after all that start with [`REGISTRY`], since `0` follows `/`.
const REGISTRY_END: &str = "/registry0";
/// Where an API server's compactor tells every server which revision it has compacted.
const COMPACTED_REVISION: &str = "compact_rev_key";
/// A gRPC message follows a compression flag of one byte and a length of four.
pub(super) const FRAME_HEADER: usize = 5;

/// A key without the `/registry/` in front, and its new value, or `None` to delete it.
type Write<'a> = (&'a str, Option<Bytes>);

#[derive(Debug, thiserror::Error)]
#[error("etcd did not answer {method}: {cause}")]
pub(crate) struct EtcdError {
    method: &'static str,
    cause: String,
}

impl EtcdError {
    pub(super) fn of(method: &'static str, error: &(dyn std::error::Error + 'static)) -> Self {
        Self {
            method,
            cause: causes(error),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Etcd {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    address: SocketAddr,
}

/// Both `RangeRequest` and `DeleteRangeRequest` begin like this.
#[derive(Clone, PartialEq, Message)]
struct Range {
    #[prost(string, tag = "1")]
    key: String,
    /// Empty for one key.
    #[prost(string, tag = "2")]
    end: String,
}

impl Range {
    fn of(key: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            end: String::new(),
        }
    }
}

#[derive(Message)]
struct KeysRequest {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    end: String,
    #[prost(bool, tag = "8")]
    keys_only: bool,
}

#[derive(Message)]
struct RangeResponse {
    #[prost(message, optional, tag = "1")]
    header: Option<Header>,
    #[prost(message, repeated, tag = "2")]
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(uint64, tag = "2")]
    member: u64,
    #[prost(int64, tag = "3")]
    revision: i64,
}

#[derive(Clone, PartialEq, Message)]
struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(int64, tag = "3")]
    revision: i64,
    #[prost(bytes = "bytes", tag = "5")]
    value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
struct Put {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
    #[prost(bool, tag = "5")]
    keeps_value: bool,
}

#[derive(Message)]
struct Transaction {
    #[prost(message, repeated, tag = "2")]
    operations: Vec<Operation>,
}

#[derive(Clone, PartialEq, Message)]
struct Operation {
    #[prost(message, optional, tag = "2")]
    put: Option<Put>,
    #[prost(message, optional, tag = "3")]
    delete: Option<Range>,
}

impl Operation {
    fn of((key, value): &Write<'_>) -> Self {
        let key = format!("{REGISTRY}{key}");
        match value {
            Some(value) => Self {
                put: Some(Put {
                    key,
                    value: value.clone(),
                    keeps_value: false,
                }),
                delete: None,
            },
            None => Self {
                put: None,
                delete: Some(Range::of(key)),
            },
        }
    }
}

#[derive(Message)]
struct Compaction {
    #[prost(int64, tag = "1")]
    revision: i64,
}

#[derive(Message)]
struct AlarmRequest {
    #[prost(int32, tag = "1")]
    action: i32,
    #[prost(uint64, tag = "2")]
    member: u64,
    #[prost(int32, tag = "3")]
    alarm: i32,
}

#[derive(Message)]
struct StatusResponse {
    #[prost(string, tag = "2")]
    version: String,
}

impl Etcd {
    pub fn new(address: SocketAddr, tls: rustls::ClientConfig) -> Self {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_only()
            .enable_http2()
            .wrap_connector(tcp_connector());
        let client = Client::builder(TokioExecutor::new())
            .http2_only(true)
            .build(connector);
        Self { client, address }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>, EtcdError> {
        let response: RangeResponse = self.call("KV/Range", Range::of(key)).await?;
        Ok(response.entries.into_iter().next().map(|entry| entry.value))
    }

    pub async fn delete(&self, key: &str) -> Result<(), EtcdError> {
        self.call("KV/DeleteRange", Range::of(key)).await
    }

    /// Gives a key a new revision and the same value. Says whether there is such a key.
    pub async fn touch(&self, key: &str) -> Result<bool, EtcdError> {
        let put = Put {
            key: key.to_owned(),
            value: Bytes::new(),
            keeps_value: true,
        };
        match self.call("KV/Put", put).await {
            Err(error) if error.cause.contains("key not found") => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Gives the object that has this resourceVersion a new one, as a write by anyone would.
    pub async fn touch_version(&self, resource_version: i64) -> Result<(), EtcdError> {
        let revisions = self.revisions().await?;
        if let Some((key, _)) = revisions.iter().find(|(_, it)| **it == resource_version) {
            self.touch(&format!("{REGISTRY}{key}")).await?;
        }
        Ok(())
    }

    /// Every Kubernetes object, by its key without the `/registry/` in front.
    pub async fn registry(&self) -> Result<BTreeMap<String, Bytes>, EtcdError> {
        let range = Range {
            key: REGISTRY.to_owned(),
            end: REGISTRY_END.to_owned(),
        };
        let response: RangeResponse = self.call("KV/Range", range).await?;
        let mut objects = BTreeMap::new();
        for entry in response.entries {
            let key = String::from_utf8_lossy(&entry.key[REGISTRY.len()..]);
            objects.insert(key.into_owned(), entry.value);
        }
        Ok(objects)
    }

    /// It goes up with every write.
    pub async fn revision(&self) -> Result<i64, EtcdError> {
        let now: RangeResponse = self.call("KV/Range", Range::of("/")).await?;
        Ok(now.header.unwrap_or_default().revision)
    }

    /// When each object was last written, by its key as [`Self::registry`] names it.
    pub async fn revisions(&self) -> Result<BTreeMap<String, i64>, EtcdError> {
        let request = KeysRequest {
            key: REGISTRY.to_owned(),
            end: REGISTRY_END.to_owned(),
            keys_only: true,
        };
        let response: RangeResponse = self.call("KV/Range", request).await?;
        let revision = |entry: Entry| {
            let key = String::from_utf8_lossy(&entry.key[REGISTRY.len()..]);
            (key.into_owned(), entry.revision)
        };
        Ok(response.entries.into_iter().map(revision).collect())
    }

    /// Sets or deletes keys, named as [`Self::registry`] names them.
    pub async fn write_registry(&self, writes: &[Write<'_>]) -> Result<(), EtcdError> {
        for transaction in transactions(writes) {
            self.call::<()>("KV/Txn", transaction).await?;
        }
        Ok(())
    }

    /// Discards all history up to now, as the API server's own compactor does, and returns the
    /// oldest revision that is left.
    pub async fn compact(&self) -> Result<i64, EtcdError> {
        // The announcement makes this revision, so the newest that a client can hold goes too.
        let revision = self.revision().await? + 1;
        let announcement = Put {
            key: COMPACTED_REVISION.to_owned(),
            value: revision.to_string().into(),
            keeps_value: false,
        };
        self.call::<()>("KV/Put", announcement).await?;
        match self.call("KV/Compact", Compaction { revision }).await {
            Err(error) if error.cause.contains("has been compacted") => Ok(revision),
            result => result.map(|()| revision),
        }
    }

    /// Writes a key of no importance, at which an etcd that is over its quota raises its alarm. Says
    /// whether it refused for that reason.
    pub async fn is_out_of_space(&self) -> Result<bool, EtcdError> {
        let put = Put {
            key: "skewer-probe".to_owned(),
            value: Bytes::new(),
            keeps_value: false,
        };
        match self.call("KV/Put", put).await {
            Err(error) if error.cause.contains("database space exceeded") => Ok(true),
            result => result.map(|()| false),
        }
    }

    /// Ends the NOSPACE alarm, as `etcdctl alarm disarm` does.
    pub async fn disarm(&self) -> Result<(), EtcdError> {
        const DEACTIVATE: i32 = 2;
        const NO_SPACE: i32 = 1;
        let now: RangeResponse = self.call("KV/Range", Range::of("/")).await?;
        let member = now.header.unwrap_or_default().member;
        let request = AlarmRequest {
            action: DEACTIVATE,
            member,
            alarm: NO_SPACE,
        };
        self.call("Maintenance/Alarm", request).await
    }

    /// `None` for a pre-release.
    pub async fn release(&self) -> Result<Option<Release>, EtcdError> {
        let status: StatusResponse = self.call("Maintenance/Status", ()).await?;
        Ok(status.version.parse().ok())
    }

    /// Returns as soon as the answer's headers are in.
    pub(super) async fn open(
        &self,
        method: &'static str,
        message: impl Message,
    ) -> Result<http::Response<Incoming>, EtcdError> {
        let url = format!("https://{}/etcdserverpb.{method}", self.address);
        let request = http::Request::post(url)
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(Full::from(framed(&message)))
            .map_err(|error| EtcdError::of(method, &error))?;
        self.client
            .request(request)
            .await
            .map_err(|error| EtcdError::of(method, &error))
    }

    async fn call<T: Message + Default>(
        &self,
        method: &'static str,
        message: impl Message,
    ) -> Result<T, EtcdError> {
        let failed = |error: &(dyn std::error::Error + 'static)| EtcdError::of(method, error);
        let (head, body) = self.open(method, message).await?.into_parts();
        let body = body.collect().await.map_err(|error| failed(&error))?;
        let status = body.trailers().unwrap_or(&head.headers);
        if status.get("grpc-status").is_none_or(|code| code != "0") {
            let message = status
                .get("grpc-message")
                .and_then(|message| message.to_str().ok());
            return Err(EtcdError {
                method,
                cause: message.unwrap_or(head.status.as_str()).to_owned(),
            });
        }
        let frame = body.to_bytes();
        let message = frame.slice(frame.len().min(FRAME_HEADER)..);
        T::decode(message).map_err(|error| failed(&error))
    }
}

/// A message in an uncompressed gRPC frame.
fn framed(message: &impl Message) -> Vec<u8> {
    let mut frame = vec![0];
    frame.extend((message.encoded_len() as u32).to_be_bytes());
    frame.extend(message.encode_to_vec());
    frame
}

/// etcd limits a transaction to 128 operations and 1.5 MiB, so only deletions share one.
fn transactions(writes: &[Write<'_>]) -> Vec<Transaction> {
    let both_delete = |(_, first): &Write, (_, second): &Write| first.is_none() && second.is_none();
    writes
        .chunk_by(both_delete)
        .flat_map(|run| run.chunks(128))
        .map(|batch| Transaction {
            operations: batch.iter().map(Operation::of).collect(),
        })
        .collect()
}
