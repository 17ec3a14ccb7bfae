//! A request's way through the proxy: who sent it, when it may go, which fault it meets.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use tokio::sync::watch;

use super::{
    Caller, Exchange, Journal, ObjectState, Origin, Permit, Rule, Rules, Write,
    cutter::Cutter,
    exchange::Answered,
    inject,
    journal::Entry,
    lasting::outlasts_reset,
    upstream::{Upstream, authorization},
};
use crate::{
    api::Reply,
    model::{ApiVerb, Call, Json, object_in},
    support::{
        Locked,
        serve::{Answer, Body, HangUp, whole},
    },
};

/// Far above the API server's own limit of 3 MiB, so that it is the server that refuses.
const MAX_BODY_BYTES: usize = 256 << 20;

/// Acts on each write after it is stored and before it is answered.
#[async_trait]
pub(crate) trait Reactor: Send + Sync {
    async fn react(&self);
}

pub(super) struct Relay {
    pub upstream: Upstream,
    pub journal: Journal,
    pub rules: Rules,
    reactor: Arc<dyn Reactor>,
    /// By their Authorization header.
    callers: Mutex<HashMap<String, Weak<Caller>>>,
    writes_under_way: watch::Sender<usize>,
    saw_lasting_write: AtomicBool,
}

/// A request that has been read whole.
struct Arrival {
    request: Request<Bytes>,
    call: Option<Call>,
    caller: Option<Arc<Caller>>,
    entry: Entry,
}

impl Relay {
    pub fn new(upstream: Upstream, reactor: Arc<dyn Reactor>) -> Self {
        Self {
            upstream,
            journal: Journal::default(),
            rules: Rules::default(),
            reactor,
            callers: Mutex::default(),
            writes_under_way: watch::Sender::default(),
            saw_lasting_write: AtomicBool::new(false),
        }
    }

    pub fn register(&self, caller: &Arc<Caller>) {
        let mut callers = self.callers.locked();
        callers.retain(|_, known| known.strong_count() > 0);
        callers.insert(format!("Bearer {}", caller.token), Arc::downgrade(caller));
    }

    pub fn saw_lasting_write(&self) -> bool {
        self.saw_lasting_write.load(Ordering::Relaxed)
    }

    pub async fn until_idle(&self) {
        let mut count = self.writes_under_way.subscribe();
        count.wait_for(|count| *count == 0).await.ok();
    }

    pub async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Answer {
        let arrival = self.receive(request).await?;
        let entry = arrival.entry.clone();
        let answer = self.admit(arrival).await;
        let code = answer.as_ref().ok().map(Response::status);
        entry.update(|exchange| {
            let after = exchange.arrived.elapsed().unwrap_or_default();
            exchange.answer = code.map(|code| Answered { code, after });
            tracing::debug!(
                caller = exchange.caller.as_ref().map(|it| it.origin.to_string()),
                code = code.map(|code| code.as_u16()),
                ?after,
                "{} {}",
                exchange.method,
                exchange.target
            );
        });
        answer
    }

    async fn receive(&self, request: Request<Incoming>) -> Result<Arrival, HangUp> {
        let (mut head, body) = request.into_parts();
        let caller = self.identify(&mut head.headers)?;
        let identity = caller.as_ref().map(|caller| caller.identity.clone());
        let entry = self.journal.add(Exchange::new(identity, &head));

        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let body = body.map_err(|_| HangUp)?.to_bytes();
        // Answers must be readable here, and on loopback compression only costs time.
        for name in [
            header::ACCEPT_ENCODING,
            header::HOST,
            header::TRANSFER_ENCODING,
        ] {
            head.headers.remove(name);
        }
        let call = Call::parse(&head, &body);
        entry.update(|exchange| exchange.call = call.clone());
        Ok(Arrival {
            request: Request::from_parts(head, body),
            call,
            caller,
            entry,
        })
    }

    /// Swaps a caller's token for the administrator's. Any other credentials are the server's to
    /// judge.
    fn identify(&self, headers: &mut HeaderMap) -> Result<Option<Arc<Caller>>, HangUp> {
        let caller = authorization(headers).and_then(|it| self.callers.locked().get(it)?.upgrade());
        if caller.is_some() {
            let token = format!("Bearer {}", self.upstream.credentials.token);
            headers.insert(header::AUTHORIZATION, token.parse().map_err(|_| HangUp)?);
        }
        Ok(caller)
    }

    /// Waits for the caller's hold, if it has one.
    async fn admit(self: Arc<Self>, arrival: Arrival) -> Answer {
        let Some(hold) = arrival.caller.as_ref().and_then(|it| it.hold.as_ref()) else {
            return self.apply_rules(arrival).await;
        };
        let permit = hold.admit(&arrival.entry.exchange()).await.ok_or(HangUp)?;
        let is_watch = arrival
            .call
            .as_ref()
            .is_some_and(|it| it.verb == ApiVerb::Watch);
        let response = self.apply_rules(arrival).await?;
        if is_watch {
            return Ok(response.map(|body| keeping(permit, body)));
        }
        Ok(response)
    }

    async fn apply_rules(self: Arc<Self>, arrival: Arrival) -> Answer {
        let Some(rule) = self.rule_for(&arrival).await else {
            return self.pass(arrival).await;
        };
        let fault = &rule.fault;
        arrival.entry.update(|it| it.faults.push(fault.clone()));
        let caller = arrival.caller.clone();
        if fault.after_commit {
            let answer = self.pass(arrival).await;
            return inject::apply(fault, caller.as_deref(), async { answer }).await;
        }
        inject::apply(fault, caller.as_deref(), self.pass(arrival)).await
    }

    async fn rule_for(&self, arrival: &Arrival) -> Option<Arc<Rule>> {
        if self.rules.is_empty() {
            return None;
        }
        // A client that the server will refuse must not use a rule up, or learn of it.
        let request = &arrival.request;
        if arrival.caller.is_none() && !self.upstream.authenticates(request.headers()).await {
            return None;
        }
        self.rules.meet(arrival.call.as_ref(), request.uri().path())
    }

    async fn pass(self: Arc<Self>, mut arrival: Arrival) -> Answer {
        match arrival.call.take() {
            Some(call) if call.is_write() => self.write(call, arrival).await,
            Some(call) if call.verb == ApiVerb::Watch => self.watch(call, arrival).await,
            Some(_) => self.upstream.stream(arrival.request).await,
            None => {
                // Such as the log level under /debug, which is not in etcd.
                if !arrival.request.method().is_safe() {
                    self.saw_lasting_write.store(true, Ordering::Relaxed);
                }
                self.upstream.stream(arrival.request).await
            }
        }
    }

    async fn watch(&self, call: Call, arrival: Arrival) -> Answer {
        let path = arrival.request.uri().path().to_owned();
        let response = self.upstream.stream(arrival.request).await?;
        if response.status() != StatusCode::OK {
            return Ok(response);
        }
        let content_type = response.headers().get(header::CONTENT_TYPE);
        let is_json = content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
        let cutter = Cutter::new(call, path, is_json, arrival.entry, &self.rules);
        Ok(response.map(|events| cutter.wrap(events)))
    }

    /// A write runs to its end even if the client goes away, so that a reset can wait for it.
    async fn write(self: Arc<Self>, call: Call, arrival: Arrival) -> Answer {
        if outlasts_reset(&call) {
            self.saw_lasting_write.store(true, Ordering::Relaxed);
        }
        self.writes_under_way.send_modify(|count| *count += 1);
        let write = tokio::spawn(async move {
            let Arrival {
                request,
                caller,
                entry,
                ..
            } = arrival;
            let answer = match &caller {
                Some(step) if step.is_step() => {
                    self.observe_write(call, request, step, &entry).await
                }
                _ => self.upstream.stream(request).await,
            };
            // A controller writes while it reacts, so it would be waiting for itself.
            let origin = caller.as_ref().map(|caller| &caller.identity.origin);
            if !matches!(origin, Some(Origin::Controller { .. })) {
                self.reactor.react().await;
            }
            self.writes_under_way.send_modify(|count| *count -= 1);
            answer
        });
        write.await.unwrap_or(Err(HangUp))
    }

    /// Passes a write on, and enters its object before and after it into the journal.
    async fn observe_write(
        &self,
        mut call: Call,
        request: Request<Bytes>,
        caller: &Caller,
        entry: &Entry,
    ) -> Answer {
        let mut before = None;
        if !caller.has_written(&call.object) {
            before = Some(ObjectState::look_up(&self.upstream, &call).await);
        }
        let reply = self.upstream.fetch(request).await;
        let mut after = None;
        if let Some(reply) = &reply
            && reply.is_success()
        {
            if call.verb == ApiVerb::Create && call.object.is_collection() {
                let created = object_in(&reply.body).unwrap_or_default();
                call.object.name = created.name().to_owned();
            }
            after = Some(ObjectState::after(&self.upstream, &call, reply).await);
        }
        let write = Write {
            call,
            code: reply.as_ref().map(|reply| reply.code),
            warnings: reply.as_ref().map(Reply::warnings).unwrap_or_default(),
            finished: Instant::now(),
            before,
            after,
        };
        entry.update(|exchange| exchange.write = Some(write));
        reply.map(response_of).ok_or(HangUp)
    }
}

/// The same body, which drops `permit` when it ends.
fn keeping(permit: Permit, body: Body) -> Body {
    let keep = move |frame| {
        let _alive = &permit;
        frame
    };
    body.map_frame(keep).boxed_unsync()
}

fn response_of(reply: Reply) -> Response<Body> {
    let mut response = Response::new(whole(reply.body));
    *response.status_mut() = reply.code;
    *response.headers_mut() = reply.headers;
    response.headers_mut().remove(header::TRANSFER_ENCODING);
    response
}
