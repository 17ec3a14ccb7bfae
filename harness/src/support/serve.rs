//! A small HTTPS server, for the proxy and the fixtures.

use std::{net::Shutdown, sync::Arc};

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::support::Poll;

/// Closes the connection instead of answering.
#[derive(Debug, thiserror::Error)]
#[error("hung up")]
pub(crate) struct HangUp;

pub(crate) type Body = UnsyncBoxBody<Bytes, HangUp>;
pub(crate) type Answer = Result<Response<Body>, HangUp>;

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

pub(crate) fn typed_response(code: StatusCode, content_type: &str, body: String) -> Response<Body> {
    let mut response = Response::new(whole(body));
    *response.status_mut() = code;
    if let Ok(value) = content_type.parse() {
        response.headers_mut().insert(header::CONTENT_TYPE, value);
    }
    response
}

pub(crate) fn json_response(code: StatusCode, body: &Value) -> Response<Body> {
    typed_response(code, "application/json", body.to_string())
}

/// A failure as a Kubernetes Status. By default a 500 has no reason, like an error from etcd.
pub(crate) fn status_object(code: StatusCode, reason: Option<&str>, message: &str) -> Value {
    let usual = match code.as_u16() {
        410 => "Expired".to_owned(),
        422 => "Invalid".to_owned(),
        500 => String::new(),
        504 => "Timeout".to_owned(),
        _ => code.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let reason = reason.unwrap_or(&usual);
    json!({
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "message": message,
        "reason": reason,
        "code": code.as_u16(),
    })
}

/// Whether a connection may carry more than one request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reuse {
    KeepAlive,
    Never,
}

/// Dropping it closes the listener and every connection.
pub(crate) struct Server {
    task: AbortOnDropHandle<()>,
    listener: Arc<TcpListener>,
}

impl Server {
    /// Speaks HTTP/1.1 only, so that hanging up on one request disturbs no other.
    pub fn spawn<H, F>(
        listener: TcpListener,
        tls: rustls::ServerConfig,
        reuse: Reuse,
        handler: H,
    ) -> Self
    where
        H: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        F: Future<Output = Answer> + Send + 'static,
    {
        let acceptor = TlsAcceptor::from(Arc::new(tls));
        let listener = Arc::new(listener);
        let task = tokio::spawn(accept_connections(
            listener.clone(),
            acceptor,
            reuse,
            handler,
        ));
        Self {
            task: AbortOnDropHandle::new(task),
            listener,
        }
    }

    /// Returns once the port is free.
    pub async fn stop(self) {
        self.task.abort();
        self.task.await.ok();
        // Closing is not enough: a process that another thread has forked holds a copy of the
        // socket until its exec.
        socket2::SockRef::from(&*self.listener)
            .shutdown(Shutdown::Read)
            .ok();
    }
}

/// Never returns. Dropping it closes every connection.
async fn accept_connections<H, F>(
    listener: Arc<TcpListener>,
    acceptor: TlsAcceptor,
    reuse: Reuse,
    handler: H,
) where
    H: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    F: Future<Output = Answer> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely: let some connections end.
            Poll::new().pause().await;
            continue;
        };
        // The set keeps a finished task until it is joined.
        while connections.try_join_next().is_some() {}
        connections.spawn(serve_connection(
            stream,
            acceptor.clone(),
            reuse,
            handler.clone(),
        ));
    }
}

async fn serve_connection<H, F>(stream: TcpStream, acceptor: TlsAcceptor, reuse: Reuse, handler: H)
where
    H: Fn(Request<Incoming>) -> F + Send + 'static,
    F: Future<Output = Answer> + Send + 'static,
{
    stream.set_nodelay(true).ok();
    let Ok(stream) = acceptor.accept(stream).await else {
        return;
    };
    let connection = http1::Builder::new()
        .keep_alive(reuse == Reuse::KeepAlive)
        .serve_connection(TokioIo::new(stream), service_fn(handler));
    connection.with_upgrades().await.ok();
}
