//! The server itself: it takes a request, passes it on, and passes the answer back.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use bytes::Bytes;
use futures::future::{Either, ready};
use http::{Request, Response, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, sync::watch};

use super::{
    ApiVerb, Call, Caller, Controllers, Rules,
    inject::OpenWatch,
    log::Log,
    record::{Record, State, Write, learn_name},
};
use crate::{
    api::{self, Connection, Reply},
    cluster::{Cluster, ClusterError},
    race::Turn,
    support::{
        Locked,
        pki::{self, PkiError},
        serve::{Answer, HangUp, Reuse, Server, whole},
    },
};

/// Far above the API server's own limit of 3 MiB, so that it is the server that refuses.
const MAX_BODY_BYTES: usize = 256 << 20;

pub(crate) struct Proxy {
    pub address: SocketAddr,
    /// To the proxy, with no credentials yet.
    connection: Connection,
    relay: Arc<Relay>,
    _server: Server,
}

pub(super) struct Upstream {
    pub credentials: Arc<crate::cluster::Credentials>,
    pub direct: Connection,
    pub health: Arc<crate::cluster::Health>,
}

struct Relay {
    cluster: Upstream,
    callers: Mutex<HashMap<String, Weak<Caller>>>,
    rules: Rules,
    controllers: Controllers,
    /// How many writes are under way.
    writing: watch::Sender<usize>,
    is_tainted: AtomicBool,
    log: Log,
}

impl Proxy {
    pub async fn start(cluster: &Cluster) -> Result<Self, ClusterError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, authority) = (listener.local_addr()?, &cluster.credentials.authority);
        let connection = Connection::new(address, authority.client_config(None)?);
        let tls = authority.issue("skewer-proxy", &[])?.server_config()?;
        let relay = Arc::new(Relay {
            cluster: Upstream {
                credentials: cluster.credentials.clone(),
                direct: cluster.direct.clone(),
                health: cluster.health.clone(),
            },
            callers: Mutex::default(),
            rules: Rules::default(),
            controllers: Controllers::default(),
            writing: Default::default(),
            is_tainted: false.into(),
            log: Log::default(),
        });
        let handler = relay.clone();
        let server = Server::spawn(listener, tls, Reuse::KeepAlive, move |request| {
            handler.clone().logged(request)
        });
        Ok(Self {
            address,
            connection,
            relay,
            _server: server,
        })
    }

    /// A new caller, whose token works until it is dropped.
    pub fn caller(&self, records: bool) -> Result<Arc<Caller>, PkiError> {
        Ok(self.admit(Caller::new(pki::token()?, records, false)))
    }

    pub fn controller_caller(&self) -> Result<Arc<Caller>, PkiError> {
        Ok(self.admit(Caller::new(pki::token()?, false, true)))
    }

    fn admit(&self, caller: Caller) -> Arc<Caller> {
        let caller = Arc::new(caller);
        let mut callers = self.relay.callers.locked();
        callers.retain(|_, known| known.strong_count() > 0);
        callers.insert(format!("Bearer {}", caller.token), Arc::downgrade(&caller));
        caller
    }

    pub fn controllers(&self) -> &Controllers {
        &self.relay.controllers
    }

    /// Whether something was written that a reset cannot be trusted to undo.
    pub fn is_tainted(&self) -> bool {
        self.relay.is_tainted.load(Ordering::Relaxed)
    }

    /// Returns once no write is under way.
    pub async fn until_idle(&self) {
        self.relay
            .writing
            .subscribe()
            .wait_for(|count| *count == 0)
            .await
            .ok();
    }

    /// The requests since the last call.
    pub fn take_log(&self) -> String {
        self.relay.log.take()
    }

    pub fn rules(&self) -> &Rules {
        &self.relay.rules
    }

    pub fn connection(&self, caller: &Caller, acting_as: Option<&str>) -> Connection {
        let connection = self.connection.with_token(&caller.token);
        match acting_as {
            Some(user) => connection.with_header("impersonate-user", user.to_owned()),
            None => connection,
        }
    }

    pub fn kubeconfig(&self, caller: &Caller, acting_as: Option<&str>) -> String {
        api::kubeconfig(
            self.address,
            &self.relay.cluster.credentials.authority,
            &caller.token,
            acting_as,
        )
    }
}

impl Relay {
    async fn logged(self: Arc<Self>, request: Request<Incoming>) -> Answer {
        let path = request
            .uri()
            .path_and_query()
            .map_or("/", |path| path.as_str());
        let line = self.log.add(&format!("{} {path}", request.method()));
        self.handle(request)
            .await
            .inspect(|response| line.answered(response.status()))
    }

    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Answer {
        let (mut head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES)
            .collect()
            .await
            .map_err(|_| HangUp)?
            .to_bytes();
        let caller = self.identify(&mut head)?;
        // Answers must be readable here, and on loopback compression only costs time.
        for name in [
            header::ACCEPT_ENCODING,
            header::HOST,
            header::TRANSFER_ENCODING,
        ] {
            head.headers.remove(name);
        }
        let call = Call::parse(&head, &body);
        let turn = match caller.as_ref().and_then(|caller| caller.seat.get()) {
            Some(seat) => Some(
                seat.admit(call.as_ref(), head.uri.path())
                    .await
                    .ok_or(HangUp)?,
            ),
            None => None,
        };
        let is_watch = call
            .as_ref()
            .is_some_and(|call| call.verb == ApiVerb::Watch);
        let response = self.apply_rules(call, head, body, caller).await?;
        // A watch's turn lasts as long as its body.
        Ok(match turn.filter(|_| is_watch) {
            Some(turn) => response.map(|body| keeping(turn, body)),
            None => response,
        })
    }

    async fn apply_rules(
        self: &Arc<Self>,
        call: Option<Call>,
        head: Parts,
        body: Bytes,
        caller: Option<Arc<Caller>>,
    ) -> Answer {
        let path = head.uri.path().to_owned();
        let meets_rules =
            !self.rules.is_empty() && (caller.is_some() || self.is_authenticated(&head).await);
        let Some(rule) = meets_rules
            .then(|| self.rules.meet(call.as_ref(), &path))
            .flatten()
        else {
            return self.pass(call, head, body, caller).await;
        };

        let (fault, subject) = (
            &rule.fault,
            call.as_ref()
                .map_or_else(|| format!("{} {path}", head.method), Call::to_string),
        );
        caller
            .iter()
            .for_each(|caller| caller.note_injection(&rule, &subject));
        let request = self.pass(call, head, body, caller.clone());
        let answer = if fault.after_commit {
            Either::Left(ready(request.await))
        } else {
            Either::Right(request)
        };
        fault.wait().await;
        if fault.replaces_answer() {
            fault.answer(caller.as_deref()).await
        } else {
            answer.await
        }
    }

    /// A stranger meets no rule: they could use it up, or learn of it. The server will refuse them.
    async fn is_authenticated(&self, head: &Parts) -> bool {
        let Some(credentials) = head
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok())
        else {
            return false;
        };
        let probe = api::Request::get("/api").header("authorization", credentials);
        self.cluster
            .direct
            .send(probe)
            .await
            .is_ok_and(|reply| reply.is_success())
    }

    /// A write runs to its end even if the client goes away, so that a reset can wait for it.
    async fn write(
        self: Arc<Self>,
        call: Call,
        head: Parts,
        body: Bytes,
        caller: Option<Arc<Caller>>,
    ) -> Answer {
        self.is_tainted
            .fetch_or(call.outlasts_reset(), Ordering::Relaxed);
        self.writing.send_modify(|count| *count += 1);
        let write = tokio::spawn(async move {
            let answer = match caller.as_ref().and_then(|caller| caller.record.as_ref()) {
                Some(record) => self.record(call, head, body, record).await,
                None => self.stream(head, body).await,
            };
            if !caller.is_some_and(|caller| caller.is_controller)
                && self.cluster.health.can_read_objects()
            {
                self.controllers.react(&self.cluster.direct).await.ok();
            }
            self.writing.send_modify(|count| *count -= 1);
            answer
        });
        write.await.unwrap_or(Err(HangUp))
    }

    async fn pass(
        self: &Arc<Self>,
        call: Option<Call>,
        head: Parts,
        body: Bytes,
        caller: Option<Arc<Caller>>,
    ) -> Answer {
        match call {
            Some(call) if call.is_write() => self.clone().write(call, head, body, caller).await,
            Some(call) if call.verb == ApiVerb::Watch => {
                let path = head.uri.path().to_owned();
                let response = self.stream(head, body).await?;
                if response.status() != StatusCode::OK {
                    return Ok(response);
                }
                let is_json = response
                    .headers()
                    .get(header::CONTENT_TYPE)
                    .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
                Ok(response.map(|events| {
                    OpenWatch {
                        events,
                        is_json,
                        call,
                        path,
                        caller,
                        rules: self.rules.subscribe(),
                    }
                    .cuttable()
                }))
            }
            Some(_) => self.stream(head, body).await,
            None => {
                // Such as the log level under /debug, which is not in etcd.
                self.is_tainted
                    .fetch_or(!head.method.is_safe(), Ordering::Relaxed);
                self.stream(head, body).await
            }
        }
    }

    /// Swaps a caller's token for the administrator's. Any other credentials are the server's to judge.
    fn identify(&self, head: &mut Parts) -> Result<Option<Arc<Caller>>, HangUp> {
        let presented = head
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        let caller = presented.and_then(|token| self.callers.locked().get(token)?.upgrade());
        if caller.is_some() {
            let token = format!("Bearer {}", self.cluster.credentials.token);
            head.headers
                .insert(header::AUTHORIZATION, token.parse().map_err(|_| HangUp)?);
        }
        Ok(caller)
    }

    async fn forward(
        &self,
        head: Parts,
        body: Bytes,
    ) -> Result<Response<kube::client::Body>, HangUp> {
        self.cluster
            .direct
            .forward(Request::from_parts(head, body.into()))
            .await
            .map_err(|_| HangUp)
    }

    async fn stream(&self, mut head: Parts, body: Bytes) -> Answer {
        let client_side = head.extensions.remove::<OnUpgrade>();
        let mut response = self.forward(head, body).await?;
        if let Some(client_side) =
            client_side.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS)
        {
            tokio::spawn(tunnel(client_side, hyper::upgrade::on(&mut response)));
        }
        Ok(response.map(|body| body.map_err(|_| HangUp).boxed_unsync()))
    }

    async fn record(
        &self,
        mut call: Call,
        head: Parts,
        body: Bytes,
        record: &Mutex<Record>,
    ) -> Answer {
        let is_first = !record.locked().knows(&call.object);
        let before = if is_first {
            State::probe(&self.cluster, &call).await
        } else {
            State::Absent
        };
        let reply = match self.forward(head, body).await {
            Ok(response) => Reply::read(response).await.ok(),
            Err(HangUp) => None,
        };
        let mut after = None;
        if let Some(reply) = reply.as_ref().filter(|reply| reply.is_success()) {
            learn_name(&mut call, reply);
            after = Some(State::after(&self.cluster, &call, reply).await);
        }
        record.locked().add(
            Write {
                call,
                reply: reply.clone(),
            },
            before,
            after,
        );
        reply.map(response_of).ok_or(HangUp)
    }
}

fn keeping(turn: Turn, body: crate::support::serve::Body) -> crate::support::serve::Body {
    let keep = move |frame| {
        let _alive = &turn;
        frame
    };
    body.map_frame(keep).boxed_unsync()
}

fn response_of(reply: Reply) -> Response<crate::support::serve::Body> {
    let mut response = Response::new(whole(reply.body));
    (*response.status_mut(), *response.headers_mut()) = (reply.code, reply.headers);
    response.headers_mut().remove(header::TRANSFER_ENCODING);
    response
}

/// Carries `kubectl exec` and `port-forward`, which leave HTTP behind.
async fn tunnel(client_side: OnUpgrade, server_side: OnUpgrade) {
    if let Ok((client, server)) = tokio::try_join!(client_side, server_side) {
        tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server))
            .await
            .ok();
    }
}
