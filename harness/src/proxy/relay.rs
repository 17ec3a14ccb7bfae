//! A request's way through the proxy: who sent it, when it may go, which fault it meets.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use tokio::sync::watch;

use super::{
    Caller, Exchange, Journal, Origin, Permit, Rule, Rules, Sightings,
    activity::is_refusal,
    cutter::Cutter,
    exchange::Answered,
    framing::Framing,
    impersonate, inject,
    journal::Entry,
    lasting::outlasts_reset,
    observe::{self, ObjectLocks},
    sightings,
    tap::Tap,
    upstream::{Upstream, authorization},
};
use crate::{
    api::Reply,
    model::{ADMINISTRATOR, ApiVerb, Call, Json, subject_of_token},
    scenario::verbs::Fault,
    support::{
        Locked,
        serve::{Answer, Body, HangUp, whole},
    },
};

/// Far above the API server's own limit of 3 MiB, so that it is the server that refuses.
const MAX_BODY_BYTES: usize = 256 << 20;

/// Names the caller of a built-in step, whose request may have other credentials.
pub(super) const CALLER_HEADER: &str = "skewer-caller";

/// Acts on each write after it is stored and before it is answered.
#[async_trait]
pub(crate) trait Reactor: Send + Sync {
    /// Says what it made of the object, if that is a simulated workload.
    async fn react(&self, call: &Call, by: Option<&Origin>) -> Option<String>;
}

pub(super) struct Relay {
    pub upstream: Upstream,
    pub journal: Journal,
    pub rules: Rules,
    pub sightings: Mutex<Sightings>,
    pub tap: Mutex<Weak<Tap>>,
    reactor: Arc<dyn Reactor>,
    /// By their tokens.
    callers: Mutex<HashMap<String, Weak<Caller>>>,
    writes_under_way: watch::Sender<usize>,
    object_locks: ObjectLocks,
    lasting_writes: AtomicUsize,
}

/// A request that has been read whole.
struct Arrival {
    request: Request<Bytes>,
    call: Option<Call>,
    caller: Option<Arc<Caller>>,
    /// If not, it has the administrator's token in place of its caller's.
    has_own_credentials: bool,
    /// The server that is to answer it.
    upstream: Upstream,
    entry: Entry,
}

impl Relay {
    pub fn new(upstream: Upstream, reactor: Arc<dyn Reactor>) -> Self {
        Self {
            upstream,
            journal: Journal::default(),
            rules: Rules::default(),
            sightings: Mutex::default(),
            reactor,
            callers: Mutex::default(),
            writes_under_way: watch::Sender::default(),
            object_locks: ObjectLocks::default(),
            lasting_writes: AtomicUsize::new(0),
            tap: Mutex::default(),
        }
    }

    pub fn register(&self, caller: &Arc<Caller>) {
        let mut callers = self.callers.locked();
        callers.retain(|_, known| known.strong_count() > 0);
        callers.insert(caller.token.clone(), Arc::downgrade(caller));
    }

    /// Whether there is a caller that runs beside steps: in the background, in a race or outside.
    pub fn has_concurrent_callers(&self) -> bool {
        let callers = self.callers.locked();
        let mut living = callers.values().filter_map(Weak::upgrade);
        living.any(|caller| match caller.identity.origin {
            Origin::Step { .. } => caller.identity.actor.is_some(),
            Origin::Controller { .. } => false,
            Origin::Background { .. } | Origin::Program { .. } => true,
            Origin::Outside | Origin::Observer => true,
        })
    }

    fn has_started_programs(&self) -> bool {
        let callers = self.callers.locked();
        let mut living = callers.values().filter_map(Weak::upgrade);
        living.any(|caller| caller.is_started_program())
    }

    pub fn lasting_writes(&self) -> usize {
        self.lasting_writes.load(Ordering::Relaxed)
    }

    pub async fn until_idle(&self) {
        let mut count = self.writes_under_way.subscribe();
        count.wait_for(|count| *count == 0).await.ok();
    }

    /// `owner` is the program at whose address the request came in.
    pub async fn handle(
        self: Arc<Self>,
        owner: Option<Arc<Caller>>,
        request: Request<Incoming>,
    ) -> Answer {
        let arrival = self.receive(owner, request).await?;
        let entry = arrival.entry.clone();
        let activity = arrival.caller.as_ref().and_then(|it| it.activity.clone());
        let _in_flight = activity.as_ref().and_then(|it| it.begin(&entry.exchange()));
        let mut answer = self.admit(arrival).await;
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
        if let Some(activity) = activity {
            let exchange = entry.exchange();
            let mut refusal = None;
            if let Ok(response) = &mut answer
                && is_refusal(response.status())
                && exchange.faults.iter().all(|fault| fault.status.is_none())
            {
                refusal = Some(message_of(response).await?);
            }
            activity.note_answer(&exchange, refusal);
        }
        answer
    }

    async fn receive(
        &self,
        owner: Option<Arc<Caller>>,
        request: Request<Incoming>,
    ) -> Result<Arrival, HangUp> {
        let (mut head, body) = request.into_parts();
        let by_token = self.swap_token(&mut head.headers)?;
        let has_own_credentials = by_token.is_none();
        let named = head.headers.remove(CALLER_HEADER);
        let by_header = named.and_then(|token| self.caller_with(token.to_str().ok()?));
        let caller = by_token.or(by_header).or(owner);
        let upstream = match &caller {
            Some(caller) => self
                .upstream
                .among(&caller.identity.servers, caller.note_request()),
            None => self.upstream.clone(),
        };
        let identity = caller.as_ref().map(|caller| caller.identity.clone());
        let has_user = identity.as_ref().is_some_and(|it| it.user.is_some());
        let signed_in_as = if has_own_credentials {
            authorization(&head.headers).and_then(subject_of_token)
        } else {
            let user = identity.as_ref().and_then(|it| it.user.clone());
            Some(user.unwrap_or_else(|| ADMINISTRATOR.to_owned()))
        };
        let entry = self.journal.add(Exchange {
            user: impersonate::asked_user(&head.headers).or(signed_in_as),
            is_restricted: has_own_credentials
                || has_user
                || impersonate::is_asked_for(&head.headers),
            ..Exchange::new(identity, &head)
        });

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
        // No transcript has what a client outside the scenario does.
        let is_outside = caller
            .as_ref()
            .is_some_and(|it| matches!(it.identity.origin, Origin::Outside | Origin::Observer));
        if let Some(call) = &call
            && !is_outside
        {
            sightings::note(&self.sightings, call, &body, &upstream).await;
        }
        Ok(Arrival {
            request: Request::from_parts(head, body),
            call,
            caller,
            has_own_credentials,
            upstream,
            entry,
        })
    }

    fn caller_with(&self, token: &str) -> Option<Arc<Caller>> {
        self.callers.locked().get(token)?.upgrade()
    }

    /// Swaps a caller's token for the administrator's. Any other credentials are the server's to
    /// judge.
    fn swap_token(&self, headers: &mut HeaderMap) -> Result<Option<Arc<Caller>>, HangUp> {
        let caller =
            authorization(headers).and_then(|it| self.caller_with(it.strip_prefix("Bearer ")?));
        if caller.is_some() {
            let token = format!("Bearer {}", self.upstream.credentials.token);
            headers.insert(header::AUTHORIZATION, token.parse().map_err(|_| HangUp)?);
        }
        Ok(caller)
    }

    /// Waits for the caller's hold, if it has one.
    async fn admit(self: Arc<Self>, arrival: Arrival) -> Answer {
        let Some(hold) = arrival.caller.as_ref().and_then(|it| it.hold()) else {
            return self.pass_tap(arrival).await;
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

    async fn pass_tap(self: Arc<Self>, mut arrival: Arrival) -> Answer {
        let tap = self.tap.locked().upgrade();
        let (tap, caller) = match (tap, arrival.caller.clone()) {
            (Some(tap), Some(caller)) if tap.is_on(&caller) => (tap, caller),
            _ => return self.apply_rules(arrival).await,
        };
        let exchange = arrival.entry.exchange();
        let passage = Box::pin(tap.on_request(&exchange, &mut arrival.request, &caller)).await;
        let answer = match &passage.fault {
            Some(fault) => Box::pin(self.apply_fault(fault, arrival)).await,
            None => self.apply_rules(arrival).await,
        };
        tap.on_answer(passage, answer)
    }

    async fn apply_rules(self: Arc<Self>, arrival: Arrival) -> Answer {
        match self.rule_for(&arrival).await {
            Some(rule) => Box::pin(self.apply_fault(&rule.fault, arrival)).await,
            None => self.pass(arrival).await,
        }
    }

    async fn apply_fault(self: Arc<Self>, fault: &Arc<Fault>, arrival: Arrival) -> Answer {
        let caller = arrival.caller.clone();
        arrival
            .entry
            .meet(fault, caller.as_ref().and_then(|it| it.activity.as_ref()));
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
        if arrival.has_own_credentials && !arrival.upstream.authenticates(request.headers()).await {
            return None;
        }
        self.rules.meet(&arrival.entry.exchange())
    }

    async fn pass(self: Arc<Self>, mut arrival: Arrival) -> Answer {
        if let Some(caller) = &arrival.caller
            && let Some(user) = &caller.identity.user
            && !arrival.has_own_credentials
        {
            let headers = arrival.request.headers_mut();
            if let Err(answer) = impersonate::enforce(user, headers, &arrival.upstream.direct).await
            {
                return *answer;
            }
        }
        match arrival.call.take() {
            Some(call) if call.is_write() => self.write(call, arrival).await,
            Some(call) if call.verb == ApiVerb::Watch => self.watch(arrival).await,
            Some(_) => arrival.upstream.stream(arrival.request).await,
            None => {
                // Such as the log level under /debug, which is not in etcd.
                if !arrival.request.method().is_safe() {
                    self.lasting_writes.fetch_add(1, Ordering::Relaxed);
                }
                arrival.upstream.stream(arrival.request).await
            }
        }
    }

    async fn watch(&self, arrival: Arrival) -> Answer {
        let response = arrival.upstream.stream(arrival.request).await?;
        if response.status() != StatusCode::OK {
            return Ok(response);
        }
        let content_type = response.headers().get(header::CONTENT_TYPE);
        let framing = Framing::of(content_type.map_or(b"", |it| it.as_bytes()));
        let activity = arrival.caller.and_then(|it| it.activity.clone());
        let cutter = Cutter::new(framing, arrival.entry, activity, &self.rules);
        Ok(response.map(|events| cutter.wrap(events)))
    }

    /// A write runs to its end even if the client goes away, so that a reset can wait for it.
    async fn write(self: Arc<Self>, call: Call, arrival: Arrival) -> Answer {
        if outlasts_reset(&call) {
            self.lasting_writes.fetch_add(1, Ordering::Relaxed);
        }
        self.writes_under_way.send_modify(|count| *count += 1);
        let write = tokio::spawn(async move {
            let Arrival {
                request,
                caller,
                upstream,
                entry,
                ..
            } = arrival;
            let activity = caller.as_ref().and_then(|it| it.activity.as_ref());
            let _in_flight = activity.and_then(|it| it.begin(&entry.exchange()));
            let answer = self
                .store(&upstream, call.clone(), request, caller.as_deref(), &entry)
                .await;
            self.react(call, caller.as_deref(), &entry).await;
            self.writes_under_way.send_modify(|count| *count -= 1);
            answer
        });
        write.await.unwrap_or(Err(HangUp))
    }

    async fn react(&self, call: Call, caller: Option<&Caller>, entry: &Entry) {
        // A finished write has the name that the server generated.
        let call = entry.exchange().write.map_or(call, |write| write.call);
        let origin = caller.map(|caller| &caller.identity.origin);
        let Some(state) = self.reactor.react(&call, origin).await else {
            return;
        };
        if let Some(activity) = caller.and_then(|it| it.activity.as_ref()) {
            activity.note_simulation(&call.object, state.clone());
        }
        entry.update(|exchange| {
            if let Some(write) = &mut exchange.write {
                write.simulated = Some(state);
            }
        });
    }

    async fn store(
        &self,
        upstream: &Upstream,
        call: Call,
        request: Request<Bytes>,
        caller: Option<&Caller>,
        entry: &Entry,
    ) -> Answer {
        let mut _lock = None;
        if self.has_started_programs() {
            _lock = self.object_locks.lock(&call.object).await;
        }

        let reply = match caller {
            Some(step) if step.is_step() => {
                observe::of_step(upstream, call, request, step, entry).await
            }
            Some(
                program @ Caller {
                    activity: Some(activity),
                    ..
                },
            ) if program.is_started_program() => {
                observe::of_program(upstream, call, request, activity, entry).await
            }
            _ => return upstream.stream(request).await,
        };
        reply.map(response_of).ok_or(HangUp)
    }
}

/// Reads the body of a refusal, and puts it back.
async fn message_of(response: &mut Response<Body>) -> Result<String, HangUp> {
    let reply = Reply {
        code: response.status(),
        headers: HeaderMap::new(),
        body: response.body_mut().collect().await?.to_bytes(),
    };
    *response.body_mut() = whole(reply.body.clone());
    Ok(match reply.status() {
        Some(status) => status["message"].text().to_owned(),
        None => reply.text().trim().to_owned(),
    })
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
