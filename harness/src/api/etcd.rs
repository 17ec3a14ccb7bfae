//! The few calls that skewer makes to etcd itself. The usual client crate needs `protoc` to build.

use std::{collections::BTreeMap, net::SocketAddr};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use prost::Message;

use super::connection::tcp_connector;
use crate::support::causes;

const REGISTRY: &str = "/registry/";

#[derive(Debug, thiserror::Error)]
#[error("etcd did not answer {method}: {cause}")]
pub(crate) struct EtcdError {
    method: &'static str,
    cause: String,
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
struct RangeResponse {
    #[prost(message, optional, tag = "1")]
    header: Option<Header>,
    #[prost(message, repeated, tag = "2")]
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(int64, tag = "3")]
    revision: i64,
}

#[derive(Clone, PartialEq, Message)]
struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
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

#[derive(Message)]
struct Compaction {
    #[prost(int64, tag = "1")]
    revision: i64,
}

impl Etcd {
    pub fn new(address: SocketAddr, tls: rustls::ClientConfig) -> Self {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_only()
            .enable_http2();
        let client = Client::builder(TokioExecutor::new())
            .http2_only(true)
            .build(connector.wrap_connector(tcp_connector()));
        Self { client, address }
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>, EtcdError> {
        let response: RangeResponse = self.call("Range", Range::of(key)).await?;
        Ok(response.entries.into_iter().next().map(|entry| entry.value))
    }

    pub async fn delete(&self, key: &str) -> Result<(), EtcdError> {
        self.call("DeleteRange", Range::of(key)).await
    }

    /// Gives a key a new revision and the same value. Says whether there is such a key.
    pub async fn touch(&self, key: &str) -> Result<bool, EtcdError> {
        match self
            .call(
                "Put",
                Put {
                    key: key.to_owned(),
                    value: Bytes::new(),
                    keeps_value: true,
                },
            )
            .await
        {
            Err(error) if error.cause.contains("key not found") => Ok(false),
            result => result.map(|()| true),
        }
    }

    /// Every Kubernetes object, by its key without the `/registry/` in front.
    pub async fn registry(&self) -> Result<BTreeMap<String, Bytes>, EtcdError> {
        let all: RangeResponse = self
            .call(
                "Range",
                Range {
                    key: REGISTRY.to_owned(),
                    end: "/registry0".to_owned(),
                },
            )
            .await?;
        let name = |key: &[u8]| String::from_utf8_lossy(&key[REGISTRY.len()..]).into_owned();
        Ok(all
            .entries
            .into_iter()
            .map(|entry| (name(&entry.key), entry.value))
            .collect())
    }

    /// Sets such keys, or with `None` deletes them.
    pub async fn write_registry(&self, writes: &[(&str, Option<Bytes>)]) -> Result<(), EtcdError> {
        let operation = |(key, value): &(&str, Option<Bytes>)| match (
            format!("{REGISTRY}{key}"),
            value.clone(),
        ) {
            (key, Some(value)) => Operation {
                put: Some(Put {
                    key,
                    value,
                    keeps_value: false,
                }),
                delete: None,
            },
            (key, None) => Operation {
                put: None,
                delete: Some(Range::of(key)),
            },
        };
        // etcd limits a transaction to 128 operations and 1.5 MiB, so each value goes by itself.
        for batch in writes
            .chunk_by(|a, b| a.1.is_none() && b.1.is_none())
            .flat_map(|run| run.chunks(128))
            .collect::<Vec<_>>()
        {
            self.call::<()>(
                "Txn",
                Transaction {
                    operations: batch.iter().map(operation).collect(),
                },
            )
            .await?;
        }
        Ok(())
    }

    /// Discards all history before now.
    pub async fn compact(&self) -> Result<(), EtcdError> {
        let now: RangeResponse = self.call("Range", Range::of("/")).await?;
        match self
            .call(
                "Compact",
                Compaction {
                    revision: now.header.unwrap_or_default().revision,
                },
            )
            .await
        {
            Err(error) if error.cause.contains("has been compacted") => Ok(()),
            result => result,
        }
    }

    async fn call<T: Message + Default>(
        &self,
        method: &'static str,
        message: impl Message,
    ) -> Result<T, EtcdError> {
        let failed = |error: &(dyn std::error::Error + 'static)| EtcdError {
            method,
            cause: causes(error),
        };
        // A gRPC message follows a compression flag and its length.
        let length = (message.encoded_len() as u32).to_be_bytes();
        let frame = [&[0][..], &length, &message.encode_to_vec()].concat();
        let request =
            http::Request::post(format!("https://{}/etcdserverpb.KV/{method}", self.address))
                .header("content-type", "application/grpc")
                .header("te", "trailers")
                .body(Full::from(frame))
                .map_err(|error| failed(&error))?;
        let (head, body) = self
            .client
            .request(request)
            .await
            .map_err(|error| failed(&error))?
            .into_parts();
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
        T::decode(frame.slice(frame.len().min(5)..)).map_err(|error| failed(&error))
    }
}
