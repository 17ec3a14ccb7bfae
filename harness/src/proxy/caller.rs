//! One step, program or controller, as the proxy knows it.

use std::{
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;

use super::{Activity, Exchange, Follower, Journal};
use crate::{
    model::ObjectKey,
    scenario::verbs::Signal,
    support::{Group, Locked},
};

/// Who made a request.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub origin: Origin,
    /// The user that it acts as, if not the administrator.
    pub user: Option<String>,
    /// In a race, the index of its actor.
    pub actor: Option<usize>,
    /// The positions of the API servers that get its requests in turn. With none, any will do.
    pub servers: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    /// A step, or the program that a step waits for.
    Step {
        verb: &'static str,
        line: usize,
    },
    /// A program that outlives the step on this line.
    Background {
        line: usize,
    },
    /// A program that `start` has started.
    Program {
        name: String,
    },
    Controller {
        manager: String,
    },
    /// A Rust test, or a person looking at a kept cluster.
    Outside,
    /// A Rust test that arranges or inspects objects. It meets no fault.
    Observer,
}

/// Decides when a caller's requests may go on.
#[async_trait]
pub(crate) trait Hold: Send + Sync {
    /// `None` hangs up on the request.
    async fn admit(&self, exchange: &Exchange) -> Option<Permit>;
}

/// It is dropped once the request is answered, or the watch has ended.
pub(crate) type Permit = Box<dyn Send>;

/// The proxy tells callers apart by a token of their own, which works until the caller is dropped.
pub(crate) struct Caller {
    pub(super) token: String,
    pub identity: Arc<Identity>,
    /// For a program that outlives its step.
    pub activity: Option<Activity>,
    hold: Mutex<Option<Arc<dyn Hold>>>,
    /// For a step: its writes, and the requests that met a fault.
    effects: Option<Follower>,
    process: Mutex<Option<Group>>,
    signals: Mutex<Signals>,
    requests: AtomicUsize,
}

/// What faults have sent to a program.
#[derive(Default)]
struct Signals {
    sent: Vec<Signal>,
    /// It was asked to stop, and has made no request since.
    is_stopping: bool,
    /// A sweep is about to kill it, and wants it started again.
    is_to_restart: bool,
}

fn number_of(signal: Signal) -> rustix::process::Signal {
    match signal {
        Signal::Kill => rustix::process::Signal::KILL,
        Signal::Term => rustix::process::Signal::TERM,
        Signal::Int => rustix::process::Signal::INT,
        Signal::Hup => rustix::process::Signal::HUP,
    }
}

/// The exit status of a program that dies of the signal.
pub(crate) fn death_by(signal: Signal) -> i32 {
    128 + number_of(signal).as_raw()
}

impl Identity {
    pub fn of(origin: Origin) -> Self {
        Self {
            origin,
            user: None,
            actor: None,
            servers: Vec::new(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step { verb, line } => write!(f, "{verb} on line {line}"),
            Self::Background { line } => write!(f, "the background program of line {line}"),
            Self::Program { name } => write!(f, "the program {name}"),
            Self::Controller { manager } => write!(f, "the controller {manager}"),
            Self::Outside | Self::Observer => f.write_str("a client outside the scenario"),
        }
    }
}

impl Caller {
    pub(super) fn new(
        token: String,
        identity: Identity,
        hold: Option<Box<dyn Hold>>,
        journal: &Journal,
    ) -> Self {
        let identity = Arc::new(identity);
        let own = identity.clone();
        let is_own_effect = move |exchange: &Exchange| {
            let is_own = exchange
                .caller
                .as_ref()
                .is_some_and(|it| Arc::ptr_eq(it, &own));
            is_own && (exchange.write.is_some() || !exchange.faults.is_empty())
        };
        let is_step = matches!(identity.origin, Origin::Step { .. });
        let outlives_its_step = matches!(
            identity.origin,
            Origin::Background { .. } | Origin::Program { .. }
        );
        Self {
            token,
            identity,
            activity: outlives_its_step.then(Activity::default),
            hold: Mutex::new(hold.map(Arc::from)),
            effects: is_step.then(|| journal.follow(is_own_effect)),
            process: Mutex::default(),
            signals: Mutex::default(),
            requests: AtomicUsize::new(0),
        }
    }

    /// A step's writes, and its requests that met a fault, since the last call.
    pub fn take_effects(&self) -> Vec<Exchange> {
        self.effects
            .as_ref()
            .map(Follower::take)
            .unwrap_or_default()
    }

    pub(super) fn hold(&self) -> Option<Arc<dyn Hold>> {
        self.hold.locked().clone()
    }

    pub fn set_hold(&self, hold: Option<Arc<dyn Hold>>) {
        *self.hold.locked() = hold;
    }

    pub(super) fn is_started_program(&self) -> bool {
        matches!(self.identity.origin, Origin::Program { .. })
    }

    pub(super) fn is_step(&self) -> bool {
        self.effects.is_some()
    }

    /// Whether the effects that it has yet to take have a write to this object.
    pub(super) fn has_written(&self, object: &ObjectKey) -> bool {
        let is_to_object = |exchange: &Exchange| {
            let write = exchange.write.as_ref();
            write.is_some_and(|write| write.call.object == *object)
        };
        self.effects.as_ref().is_some_and(|it| it.any(is_to_object))
    }

    /// Names the program that a fault's `signal` goes to.
    pub fn set_process(&self, group: Group) {
        *self.process.locked() = Some(group);
        *self.signals.locked() = Signals::default();
    }

    /// Says whether there was a program to signal.
    pub fn signal(&self, signal: Signal) -> bool {
        let Some(group) = self.process.locked().clone() else {
            return false;
        };
        let mut signals = self.signals.locked();
        signals.sent.push(signal);
        signals.is_stopping = matches!(signal, Signal::Term | Signal::Int);
        group.signal(number_of(signal));
        true
    }

    /// Has the program started again once it has died of a KILL.
    pub fn restart_after_kill(&self) {
        self.signals.locked().is_to_restart = true;
    }

    pub fn is_to_restart_after(&self, status: i32) -> bool {
        self.signals.locked().is_to_restart && status == death_by(Signal::Kill)
    }

    /// Says how many it has made before.
    pub(super) fn note_request(&self) -> usize {
        self.signals.locked().is_stopping = false;
        self.requests.fetch_add(1, Ordering::Relaxed)
    }

    /// Whether a fault's signal explains this exit status: the program died of it, or stopped when
    /// it was asked to. One that carried on has only itself to blame.
    pub fn exit_was_injected(&self, status: i32) -> bool {
        let signals = self.signals.locked();
        let died_of = |signal: &Signal| status == death_by(*signal);
        signals.is_stopping || signals.sent.iter().any(died_of)
    }
}
