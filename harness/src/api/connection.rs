//! A client for one server that never retries, follows no redirect and reads no proxy setting.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::client::{Body, ConfigExt};
use serde_json::Value;
use tower::{BoxError, ServiceBuilder};

use super::{EtcdError, Reply, Request};
use crate::support::{Locked, causes};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("this cannot be sent: {0}")]
    Build(#[from] http::Error),
    #[error("the server did not answer: {0}")]
    Send(String),
    #[error("skewer's own request {request} got {code}: {message}")]
    Probe {
        request: String,
        code: http::StatusCode,
        message: String,
    },
    #[error(transparent)]
    Etcd(#[from] EtcdError),
}

#[derive(Clone)]
pub(crate) struct Connection {
    client: kube::Client,
    /// Its clones share it.
    address: Arc<Mutex<SocketAddr>>,
    /// Sent unless the request has its own.
    headers: Vec<(&'static str, String)>,
}

pub(super) fn tcp_connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

fn https_client(tls: rustls::ClientConfig) -> Client<HttpsConnector<HttpConnector>, Body> {
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_only()
        .enable_http1()
        .wrap_connector(tcp_connector());
    Client::builder(TokioExecutor::new()).build(connector)
}

/// A client for the server and the user in `config`. `kube::Client::try_from` would add retries and
/// install a TLS provider for the whole process.
pub(crate) fn kube_client(
    config: &kube::Config,
    tls: rustls::ClientConfig,
) -> kube::Result<kube::Client> {
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .map_err(BoxError::from)
        .service(https_client(tls));
    Ok(kube::Client::new(service, &config.default_namespace))
}

impl Connection {
    /// Builds the client from parts: `kube::Config` would bring retries, which hide faults.
    pub fn new(address: SocketAddr, tls: rustls::ClientConfig) -> Self {
        let headers = vec![
            ("user-agent", "skewer".to_owned()),
            ("accept", "application/json".to_owned()),
        ];
        Self {
            client: kube::Client::new(https_client(tls), "default"),
            address: Arc::new(Mutex::new(address)),
            headers,
        }
    }

    pub fn address(&self) -> SocketAddr {
        *self.address.locked()
    }

    /// The same credentials, for another server.
    pub fn to(&self, address: SocketAddr) -> Self {
        Self {
            address: Arc::new(Mutex::new(address)),
            ..self.clone()
        }
    }

    /// Sends what comes after, through this connection and its clones, to another server.
    pub fn redirect(&self, address: SocketAddr) {
        *self.address.locked() = address;
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", format!("Bearer {token}"))
    }

    pub fn with_header(&self, name: &'static str, value: String) -> Self {
        let mut copy = self.clone();
        copy.headers.push((name, value));
        copy
    }

    /// Sends a request to this server, changing only its scheme and host.
    pub async fn forward(
        &self,
        mut request: http::Request<Body>,
    ) -> Result<http::Response<Body>, ApiError> {
        let path = request
            .uri()
            .path_and_query()
            .map_or("/", |path| path.as_str());
        *request.uri_mut() = http::Uri::builder()
            .scheme("https")
            .authority(self.address().to_string())
            .path_and_query(path)
            .build()?;
        self.client
            .send(request)
            .await
            .map_err(|error| ApiError::Send(causes(&error)))
    }

    /// Sends a request and returns as soon as the answer's headers are in.
    pub async fn open(&self, request: Request) -> Result<http::Response<Body>, ApiError> {
        let mut builder = http::Request::builder()
            .method(request.method)
            .uri(request.path);
        for (name, value) in &self.headers {
            let is_overridden = request
                .headers
                .iter()
                .any(|(own, _)| own.eq_ignore_ascii_case(name));
            if !is_overridden {
                builder = builder.header(*name, value);
            }
        }
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        self.forward(builder.body(Body::from(request.body))?).await
    }

    pub async fn send(&self, request: Request) -> Result<Reply, ApiError> {
        Reply::read(self.open(request).await?).await
    }

    /// The JSON answer to a request of skewer's own, which must succeed.
    pub async fn demand(&self, request: Request) -> Result<Value, ApiError> {
        let asked = format!("{} {}", request.method, request.path);
        let reply = self.send(request).await?;
        if reply.is_success()
            && let Some(body) = reply.json()
        {
            return Ok(body);
        }
        let status = reply.status().unwrap_or_default();
        let message = match status["message"].as_str() {
            Some(message) => message.to_owned(),
            None => reply.text(),
        };
        Err(ApiError::Probe {
            request: asked,
            code: reply.code,
            message,
        })
    }

    /// What is at `path`, or `None` if the server refuses for any reason.
    pub async fn look(&self, path: impl Into<String>) -> Result<Option<Value>, ApiError> {
        let reply = self.send(Request::get(path)).await?;
        if !reply.is_success() {
            return Ok(None);
        }
        Ok(reply.json())
    }
}

impl Reply {
    pub async fn read(response: http::Response<Body>) -> Result<Self, ApiError> {
        let (head, body) = response.into_parts();
        let body = body
            .collect()
            .await
            .map_err(|error| ApiError::Send(causes(&error)))?;
        Ok(Self {
            code: head.status,
            headers: head.headers,
            body: body.to_bytes(),
        })
    }
}
