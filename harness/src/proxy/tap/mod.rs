//! A sweep's tap on one program, or on the clients of some steps. It notes all that they ask, and
//! does them one harm.

mod events;
mod preview;
mod sabotage;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, StatusCode};
use tokio::{sync::watch, time::Instant};

use self::events::{Flow, TappedWatch};
pub(crate) use self::{
    preview::Preview,
    sabotage::{Harm, Sabotage, Target},
};
use super::{Caller, Exchange, Origin, upstream::Upstream};
use crate::{
    api::{Etcd, warnings_in},
    model::{ApiVerb, Call, Naming, ObjectKey, Usage, query},
    scenario::verbs::Fault,
    support::{Locked, serve::Answer},
};

pub(crate) struct Tap {
    /// Without one, it is on the programs that steps wait for.
    program: Option<String>,
    mode: TapMode,
    /// How long a request or an event is kept back.
    hold: Duration,
    upstream: Upstream,
    etcd: Etcd,
    flow: watch::Sender<Flow>,
    state: Mutex<State>,
}

pub(crate) enum TapMode {
    /// Keep a [`Sight`] of each request and event.
    Record,
    /// Do the harm that [`Tap::begin_step`] is given.
    Sabotage(Arc<Naming>),
}

#[derive(Default)]
struct State {
    /// `None` before and after the sweep's own steps.
    step: Option<usize>,
    sights: Vec<(usize, Sight)>,
    usage: Usage,
    takes_stale_lists: bool,
    /// With how many requests have matched it.
    armed: Option<(Target, Harm, u32)>,
    is_reached: bool,
    harm_ends: Option<Instant>,
    /// The revision that lists are to show.
    past: Option<i64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Sight {
    Request(Box<Seen>),
    /// A watch of this kind got an event.
    Event(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub asked: Asked,
    pub preview: Preview,
    pub code: Option<StatusCode>,
}

#[derive(Clone, Debug)]
pub(crate) enum Asked {
    Call(Call),
    /// Discovery, OpenAPI and the like, as a method and a path.
    Document(String),
}

/// What a tap has noted by the end of a run.
pub(crate) struct Tapped {
    /// Each with its step.
    pub sights: Vec<(usize, Sight)>,
    /// Whether some list allowed the server to answer with any state, however old.
    pub takes_stale_lists: bool,
}

/// A request that has passed the tap, and whose answer is yet to.
pub(super) struct Passage {
    /// What the request is to meet on its way.
    pub fault: Option<Arc<Fault>>,
    call: Option<Call>,
    /// Where it is among the sights.
    sight: Option<usize>,
    awaits_conflict: bool,
    is_tapped_watch: bool,
}

impl Asked {
    /// A name that the server is to generate ends in a star.
    fn of(exchange: &Exchange) -> Self {
        let Some(mut call) = exchange.call.clone() else {
            return Self::Document(exchange.subject());
        };
        if let Some(prefix) = &call.generate_name {
            call.object.name = format!("{prefix}*");
        }
        Self::Call(call)
    }

    /// As it reads on every run.
    pub fn in_words(&self, naming: &Naming) -> String {
        match self {
            Self::Call(call) => Call {
                object: naming.key(&call.object),
                ..call.clone()
            }
            .to_string(),
            Self::Document(words) => words.clone(),
        }
    }
}

/// Such as `deployments.apps`.
pub(crate) fn kind_of(object: &ObjectKey) -> String {
    ObjectKey {
        namespace: None,
        name: String::new(),
        ..object.clone()
    }
    .to_string()
}

impl Tap {
    pub(super) fn new(
        program: Option<String>,
        mode: TapMode,
        hold: Duration,
        upstream: Upstream,
        etcd: Etcd,
    ) -> Self {
        Self {
            program,
            mode,
            hold,
            upstream,
            etcd,
            flow: watch::Sender::new(Flow::Open),
            state: Mutex::default(),
        }
    }

    pub(super) fn is_on(&self, caller: &Caller) -> bool {
        match (&caller.identity.origin, &self.program) {
            (Origin::Program { name }, Some(program)) => name == program,
            (Origin::Step { verb, .. }, None) => {
                ["helm", "kubectl", "exec"].contains(verb) && self.state.locked().step.is_some()
            }
            _ => false,
        }
    }

    /// Requests from now on belong to this step, and may meet the sabotage.
    pub fn begin_step(&self, step: usize, sabotage: Option<&Sabotage>) {
        self.end_steps();
        let mut state = self.state.locked();
        state.step = Some(step);
        match sabotage.cloned() {
            Some(Sabotage::Request(target, harm)) => state.armed = Some((target, harm, 0)),
            Some(Sabotage::DropEvents(kind)) => drop(self.flow.send_replace(Flow::Dropped(kind))),
            None => {}
        }
    }

    pub fn end_steps(&self) {
        self.stop_dropping();
        let mut state = self.state.locked();
        state.step = None;
        state.armed = None;
    }

    /// Whether it drops events, and has had one to drop.
    pub fn is_dropping(&self) -> bool {
        self.is_reached() && matches!(*self.flow.borrow(), Flow::Dropped(_))
    }

    /// Ends the watches that have missed an event.
    pub fn stop_dropping(&self) {
        if self.is_dropping() {
            // A client backs off before it lists again.
            self.harm_for(self.hold);
        }
        if matches!(*self.flow.borrow(), Flow::Dropped(_)) {
            self.flow.send_replace(Flow::Open);
        }
    }

    /// The next lists that allow it show this revision, and their events are then held for a while.
    pub fn rewind_to(&self, revision: i64) {
        self.state.locked().past = Some(revision);
        self.harm_for(self.hold);
    }

    /// Keeps the lists that were rewound stale for another while.
    pub fn stay_in_the_past(&self) {
        if self.state.locked().past.is_some() {
            let end = self.harm_for(self.hold);
            self.flow.send_modify(|flow| {
                if let Flow::Held { until, .. } = flow {
                    *until = end;
                }
            });
        }
    }

    /// Whether the harm has been done.
    pub fn is_reached(&self) -> bool {
        self.state.locked().is_reached
    }

    /// When the harm ended, or will.
    pub fn harm_ends(&self) -> Option<Instant> {
        if self.is_dropping() {
            return Some(Instant::now());
        }
        self.state.locked().harm_ends
    }

    pub fn take_usage(&self) -> Usage {
        std::mem::take(&mut self.state.locked().usage)
    }

    pub fn take_notes(&self) -> Tapped {
        let mut state = self.state.locked();
        Tapped {
            sights: std::mem::take(&mut state.sights),
            takes_stale_lists: state.takes_stale_lists,
        }
    }

    fn reach(&self) {
        self.state.locked().is_reached = true;
    }

    fn harm_for(&self, length: Duration) -> Instant {
        *self
            .state
            .locked()
            .harm_ends
            .insert(Instant::now() + length)
    }

    /// Gives its place among the sights, if it is kept.
    fn note(&self, sight: Sight) -> Option<usize> {
        let mut state = self.state.locked();
        let (TapMode::Record, Some(step)) = (&self.mode, state.step) else {
            return None;
        };
        state.sights.push((step, sight));
        Some(state.sights.len() - 1)
    }

    pub(super) async fn on_request(
        &self,
        exchange: &Exchange,
        request: &mut Request<Bytes>,
        caller: &Caller,
    ) -> Passage {
        let call = exchange.call.clone();
        let mut passage = Passage {
            fault: None,
            call: call.clone(),
            sight: None,
            awaits_conflict: false,
            is_tapped_watch: false,
        };
        if let Some(call) = &call {
            self.state.locked().usage.add_call(call);
            match call.verb {
                _ if call.object.is_chatter() => return passage,
                ApiVerb::Watch => passage.is_tapped_watch = true,
                ApiVerb::List => self.on_list(call, request),
                _ => {}
            }
        }
        if self.state.locked().step.is_none() {
            return passage;
        }
        let asked = Asked::of(exchange);
        match &self.mode {
            TapMode::Record => {
                let preview = Preview::of(&self.upstream, &asked, request).await;
                passage.sight = self.note(Sight::Request(Box::new(Seen {
                    asked,
                    preview,
                    code: None,
                })));
            }
            TapMode::Sabotage(naming) => {
                if let Some((harm, preview)) = self.harm_due(naming, &asked, request).await {
                    passage.awaits_conflict = harm == Harm::Conflict;
                    passage.fault = self.inflict(harm, &preview, caller).await.map(Arc::new);
                }
            }
        }
        passage
    }

    /// Only `resourceVersion=0` lets a real server answer with an old state.
    fn on_list(&self, call: &Call, request: &mut Request<Bytes>) {
        if query(request.uri(), "resourceVersion").as_deref() != Some("0") {
            return;
        }
        self.state.locked().takes_stale_lists = true;
        let Some(revision) = self.state.locked().past else {
            return;
        };
        let mut kinds = match &*self.flow.borrow() {
            Flow::Held { until, .. } if *until <= Instant::now() => return,
            Flow::Held { kinds, .. } => kinds.clone(),
            Flow::Open | Flow::Dropped(_) => BTreeSet::new(),
        };
        let revision = revision.to_string();
        let exact = [
            ("resourceVersion", Some(&*revision)),
            ("resourceVersionMatch", Some("Exact")),
            ("limit", None),
        ];
        preview::set_query(request, &exact);
        self.reach();
        if kinds.insert(kind_of(&call.object)) {
            self.flow.send_replace(Flow::Held {
                kinds,
                until: self.harm_for(self.hold),
            });
        }
    }

    pub(super) fn on_answer(self: Arc<Self>, passage: Passage, answer: Answer) -> Answer {
        let response = answer?;
        let code = response.status();
        {
            let mut state = self.state.locked();
            state.is_reached |= passage.awaits_conflict && code == StatusCode::CONFLICT;
            if let Some((_, Sight::Request(seen))) =
                passage.sight.and_then(|it| state.sights.get_mut(it))
            {
                seen.code = Some(code);
            }
            if let (Some(call), StatusCode::CREATED) = (&passage.call, code) {
                state.usage.add_creation(call);
            }
            for warning in warnings_in(response.headers()) {
                state.usage.add_warning(warning);
            }
        }
        Ok(match passage.call {
            Some(call) if passage.is_tapped_watch && code == StatusCode::OK => {
                TappedWatch::wrap(self, kind_of(&call.object), response)
            }
            _ => response,
        })
    }
}
