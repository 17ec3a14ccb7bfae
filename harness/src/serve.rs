//! A small HTTPS server, for the proxy and the fixtures.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

/// Closes the connection instead of answering.
#[derive(Debug, thiserror::Error)]
#[error("hung up")]
pub(crate) struct HangUp;

pub(crate) type Body = UnsyncBoxBody<Bytes, HangUp>;
pub(crate) type Answer = Result<Response<Body>, HangUp>;

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// Dropping it closes the listener and every connection.
pub(crate) struct Server {
    _task: AbortOnDropHandle<()>,
}

impl Server {
    /// Speaks HTTP/1.1 only, so that hanging up on one request disturbs no other.
    pub fn spawn<H, F>(listener: TcpListener, tls: rustls::ServerConfig, handler: H) -> Self
    where
        H: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        F: Future<Output = Answer> + Send + 'static,
    {
        let acceptor = TlsAcceptor::from(Arc::new(tls));
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // Out of file descriptors, most likely: let some connections end.
                    crate::sync::Poll::new().pause().await;
                    continue;
                };
                while connections.try_join_next().is_some() {}
                let (acceptor, handler) = (acceptor.clone(), handler.clone());
                connections.spawn(async move {
                    stream.set_nodelay(true).ok();
                    if let Ok(stream) = acceptor.accept(stream).await {
                        let connection =
                            http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(handler));
                        connection.with_upgrades().await.ok();
                    }
                });
            }
        });
        Self { _task: AbortOnDropHandle::new(task) }
    }
}
