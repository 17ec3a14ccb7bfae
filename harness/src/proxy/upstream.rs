//! The proxy's side of the talk with the API server.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use crate::{
    api::{self, Connection, Reply},
    cluster::{ApiServer, Cluster, Credentials, Health, in_turn},
    support::serve::{Answer, HangUp},
};

#[derive(Clone)]
pub(super) struct Upstream {
    pub credentials: Arc<Credentials>,
    pub direct: Connection,
    pub health: Arc<Health>,
    servers: Arc<[ApiServer]>,
}

pub(super) fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()
}

impl Upstream {
    pub fn of(cluster: &Cluster) -> Self {
        Self {
            credentials: cluster.credentials.clone(),
            direct: cluster.direct.clone(),
            health: cluster.health.clone(),
            servers: cluster.servers.clone(),
        }
    }

    /// For a caller's request number `turn`.
    pub fn among(&self, chosen: &[usize], turn: usize) -> Self {
        let mut upstream = self.clone();
        if let Some(index) = in_turn(chosen, turn, |it| self.servers[it].is_up()) {
            upstream.direct = self.servers[index].direct.clone();
        }
        upstream
    }

    /// Whether the server takes the credentials in these headers.
    pub async fn authenticates(&self, headers: &HeaderMap) -> bool {
        let Some(credentials) = authorization(headers) else {
            return false;
        };
        let probe = api::Request::get("/api").header("authorization", credentials);
        let reply = self.direct.send(probe).await;
        reply.is_ok_and(|reply| reply.is_success())
    }

    /// Passes the answer on as it comes.
    pub async fn stream(&self, mut request: Request<Bytes>) -> Answer {
        let client_side = request.extensions_mut().remove::<OnUpgrade>();
        let mut response = self.forward(request).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS
            && let Some(client_side) = client_side
        {
            tokio::spawn(tunnel(client_side, hyper::upgrade::on(&mut response)));
        }
        Ok(response.map(|body| body.map_err(|_| HangUp).boxed_unsync()))
    }

    /// The whole answer, if there is one.
    pub async fn fetch(&self, request: Request<Bytes>) -> Option<Reply> {
        Reply::read(self.forward(request).await.ok()?).await.ok()
    }

    async fn forward(
        &self,
        request: Request<Bytes>,
    ) -> Result<Response<kube::client::Body>, HangUp> {
        let response = self.direct.forward(request.map(Into::into)).await;
        response.map_err(|_| HangUp)
    }
}

/// Carries `kubectl exec` and `port-forward`, which leave HTTP behind.
async fn tunnel(client_side: OnUpgrade, server_side: OnUpgrade) {
    if let Ok((client, server)) = tokio::try_join!(client_side, server_side) {
        tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server))
            .await
            .ok();
    }
}
