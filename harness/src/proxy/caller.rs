//! One step or program, as the proxy knows it.

use std::sync::{
    Mutex, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use super::{ObjectWrites, Rule, record::Record};
use crate::{
    race::Seat,
    scenario::verbs::Signal,
    support::{Group, Locked},
};

/// The proxy tells callers apart by a token of their own, which it swaps for the administrator's.
#[derive(Default)]
pub(crate) struct Caller {
    pub token: String,
    /// The program behind it, if it is one.
    pub process: OnceLock<Group>,
    /// Set for an actor in a race.
    pub seat: OnceLock<Seat>,
    /// A controller's own writes must not wait for the controllers.
    pub(super) is_controller: bool,
    was_signalled: AtomicBool,
    /// `None` for a program that runs in the background, whose requests have no place in a transcript.
    pub(super) record: Option<Mutex<Record>>,
}

impl Caller {
    pub(super) fn new(token: String, records: bool, is_controller: bool) -> Self {
        Self {
            token,
            is_controller,
            record: records.then(Mutex::default),
            ..Self::default()
        }
    }

    /// What was written since the last call.
    pub fn take_writes(&self) -> Vec<ObjectWrites> {
        self.record
            .as_ref()
            .map(|record| std::mem::take(&mut record.locked().objects))
            .unwrap_or_default()
    }

    /// The faults that it met since the last call.
    pub fn take_injections(&self) -> Vec<String> {
        self.record
            .as_ref()
            .map(|record| std::mem::take(&mut record.locked().injections))
            .unwrap_or_default()
    }

    pub(super) fn note_injection(&self, rule: &Rule, request: &str) {
        if let Some(record) = &self.record {
            record.locked().injections.push(format!(
                "{} on {request}: {}",
                rule.fault.name(),
                rule.fault.effect()
            ));
        }
    }

    /// Says whether there was a program to signal.
    pub(super) fn signal(&self, signal: Signal) -> bool {
        let Some(group) = self.process.get() else {
            return false;
        };
        self.was_signalled.store(true, Ordering::Relaxed);
        group.signal(match signal {
            Signal::Kill => rustix::process::Signal::KILL,
            Signal::Term => rustix::process::Signal::TERM,
            Signal::Int => rustix::process::Signal::INT,
            Signal::Hup => rustix::process::Signal::HUP,
        });
        true
    }

    pub fn was_signalled(&self) -> bool {
        self.was_signalled.load(Ordering::Relaxed)
    }
}
