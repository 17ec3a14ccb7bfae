//! A running account of what a program does. It stays small however long the program runs, where
//! the journal's exchanges would not.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use http::StatusCode;
use serde_json::Value;
use tokio::time::Instant;

use super::Exchange;
use crate::{
    model::{ApiVerb, Call, Delta, NetChange, ObjectKey},
    scenario::verbs::Fault,
    support::Locked,
};

const LONG_WAIT: Duration = Duration::from_millis(500);

/// Clones share one account.
#[derive(Clone, Default)]
pub(crate) struct Activity(Arc<Mutex<Account>>);

#[derive(Default)]
struct Account {
    in_flight: usize,
    is_watching: bool,
    leadership: Leadership,
    last_progress: Option<Instant>,
    /// The requests since the last report, with their answers.
    seen: BTreeSet<(String, Option<StatusCode>)>,
    changes: BTreeMap<ObjectKey, Changed>,
    /// By object, what has been done to it.
    churn: BTreeMap<String, BTreeSet<String>>,
    met: Vec<Once<(Arc<Fault>, String)>>,
    /// The requests whose last answer was a refusal.
    refusals: BTreeMap<String, Once<Refusal>>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Leadership {
    #[default]
    NeverHad,
    /// It renews this Lease.
    Held(ObjectKey),
    /// It was started again at this time, and does nothing until its old Lease runs out.
    Lost(ObjectKey, Instant),
}

/// A program retries at its own pace, so only the first report has this.
struct Once<T> {
    value: T,
    is_reported: bool,
}

#[derive(Default)]
pub(crate) struct Changed {
    pub net: NetChange,
    /// A write succeeded, and the server would not say what came of it.
    pub is_unknown: bool,
    pub simulated: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub request: String,
    pub code: StatusCode,
    pub message: String,
}

/// What is new since the last report.
pub(crate) struct Report {
    pub changes: BTreeMap<ObjectKey, Changed>,
    /// Each fault, with the request that met it.
    pub faults: Vec<(Arc<Fault>, String)>,
    pub refusals: Vec<Refusal>,
}

/// Counts as a request in flight until it is dropped.
pub(super) struct InFlight {
    activity: Activity,
    since: Instant,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut account = self.activity.0.locked();
        account.in_flight -= 1;
        // The program could not go on meanwhile, so that was no silence.
        if self.since.elapsed() >= LONG_WAIT {
            account.last_progress = Some(Instant::now());
        }
    }
}

impl Leadership {
    fn after_restart(self) -> Self {
        match self {
            Self::NeverHad => self,
            Self::Held(lease) | Self::Lost(lease, _) => Self::Lost(lease, Instant::now()),
        }
    }
}

impl<T: Clone> Once<T> {
    fn new(value: T) -> Self {
        Self {
            value,
            is_reported: false,
        }
    }

    fn report(&mut self) -> Option<T> {
        let was_reported = std::mem::replace(&mut self.is_reported, true);
        (!was_reported).then(|| self.value.clone())
    }
}

/// Not finding an object, losing a race for it and being told to wait are all in a day's work.
pub(super) fn is_refusal(code: StatusCode) -> bool {
    code.as_u16() >= 400 && ![404, 409, 410, 429].contains(&code.as_u16())
}

fn is_chatter(exchange: &Exchange) -> bool {
    exchange
        .call
        .as_ref()
        .is_some_and(|call| call.object.is_chatter())
}

/// Each Event has a name of its own.
fn subject(exchange: &Exchange) -> String {
    match exchange.call.clone() {
        Some(mut call) if call.object.resource == "events" => {
            call.object.name.clear();
            call.to_string()
        }
        _ => exchange.subject(),
    }
}

impl Activity {
    pub(super) fn begin(&self, exchange: &Exchange) -> Option<InFlight> {
        if is_chatter(exchange) {
            return None;
        }
        self.0.locked().in_flight += 1;
        Some(InFlight {
            activity: self.clone(),
            since: Instant::now(),
        })
    }

    /// `refusal` is the server's message, if it refused.
    pub(super) fn note_answer(&self, exchange: &Exchange, refusal: Option<String>) {
        let code = exchange.answer.map(|answer| answer.code);
        let request = subject(exchange);
        let mut account = self.0.locked();
        let is_watch = exchange
            .call
            .as_ref()
            .is_some_and(|it| it.verb == ApiVerb::Watch);
        account.is_watching |= is_watch && code == Some(StatusCode::OK);
        if let Some(call) = &exchange.call
            && (&*call.object.group, &*call.object.resource) == ("coordination.k8s.io", "leases")
            && call.is_write()
            && call.verb != ApiVerb::Delete
            && code.is_some_and(|it| it.is_success())
        {
            if !matches!(account.leadership, Leadership::Held(_)) {
                account.last_progress = Some(Instant::now());
            }
            account.leadership = Leadership::Held(call.object.clone());
        }
        // A program that asks something new is at work, though it has yet to change anything.
        if !is_chatter(exchange) && account.seen.insert((request.clone(), code)) {
            account.last_progress = Some(Instant::now());
        }
        match (code, refusal) {
            (Some(code), Some(message)) => {
                let refusal = Refusal {
                    request: request.clone(),
                    code,
                    message,
                };
                // Each try at a generated name has another in its message.
                let is_named = exchange
                    .call
                    .as_ref()
                    .is_none_or(|it| it.generate_name.is_none() && !it.object.is_chatter());
                let is_new = |it: &Once<Refusal>| {
                    it.value.code != code || (is_named && it.value.message != refusal.message)
                };
                if account.refusals.get(&request).is_none_or(is_new) {
                    account.refusals.insert(request, Once::new(refusal));
                }
            }
            (Some(_), None) if exchange.faults.is_empty() => {
                drop(account.refusals.remove(&request))
            }
            _ => {}
        }
    }

    pub(super) fn note_fault(&self, exchange: &Exchange, fault: &Arc<Fault>) {
        let request = subject(exchange);
        let mut account = self.0.locked();
        // Each retry brings the program nearer to the end of such a fault.
        if fault.matcher.times.is_some() {
            account.last_progress = Some(Instant::now());
        }
        let is_same = |it: &Once<(Arc<Fault>, String)>| {
            Arc::ptr_eq(&it.value.0, fault) && it.value.1 == request
        };
        if !account.met.iter().any(is_same) {
            account.met.push(Once::new((fault.clone(), request)));
        }
    }

    pub(super) fn note_write(&self, call: &Call, before: Option<Value>, after: Option<Value>) {
        let mut account = self.0.locked();
        let changed = account.changes.entry(call.object.clone()).or_default();
        let what = match changed.net.add(call, before, after) {
            None => return,
            Some(Delta::Created) => vec!["creates it".to_owned()],
            Some(Delta::Deleted) => vec!["deletes it".to_owned()],
            Some(Delta::Fields(paths)) => paths.iter().map(|it| format!("changes {it}")).collect(),
        };
        account.note_churn(call, what);
    }

    pub(super) fn note_unknown_write(&self, call: &Call) {
        let mut account = self.0.locked();
        account
            .changes
            .entry(call.object.clone())
            .or_default()
            .is_unknown = true;
        account.note_churn(call, vec!["writes it".to_owned()]);
    }

    pub(super) fn note_simulation(&self, object: &ObjectKey, state: String) {
        if let Some(changed) = self.0.locked().changes.get_mut(object) {
            changed.simulated = Some(state);
        }
    }

    /// The program starts anew, with the same account.
    pub fn note_restart(&self) {
        let mut account = self.0.locked();
        account.is_watching = false;
        account.leadership = account.leadership.clone().after_restart();
        account.seen.clear();
        account.last_progress = Some(Instant::now());
    }

    pub fn is_watching(&self) -> bool {
        self.0.locked().is_watching
    }

    /// The program takes the place of another, as a new release does.
    pub fn succeed(&self, earlier: &Self) {
        let inherited = earlier.leadership().after_restart();
        let mut account = self.0.locked();
        if account.leadership == Leadership::NeverHad {
            account.leadership = inherited;
        }
    }

    pub fn leadership(&self) -> Leadership {
        self.0.locked().leadership.clone()
    }

    pub fn has_requests_in_flight(&self) -> bool {
        self.0.locked().in_flight > 0
    }

    /// When it last changed something, or asked something new.
    pub fn last_progress(&self) -> Option<Instant> {
        self.0.locked().last_progress
    }

    /// By object, what it has done since the last call.
    pub fn take_churn(&self) -> BTreeMap<String, BTreeSet<String>> {
        std::mem::take(&mut self.0.locked().churn)
    }

    /// The requests whose last answer was a refusal, reported or not.
    pub fn refusals(&self) -> Vec<Refusal> {
        let account = self.0.locked();
        account
            .refusals
            .values()
            .map(|it| it.value.clone())
            .collect()
    }

    pub fn report(&self) -> Report {
        let mut account = self.0.locked();
        account.seen.clear();
        Report {
            changes: std::mem::take(&mut account.changes),
            faults: account.met.iter_mut().filter_map(Once::report).collect(),
            refusals: account
                .refusals
                .values_mut()
                .filter_map(Once::report)
                .collect(),
        }
    }
}

impl Account {
    fn note_churn(&mut self, call: &Call, what: Vec<String>) {
        self.last_progress = Some(Instant::now());
        let mut object = call.object.clone();
        if let Some(prefix) = &call.generate_name {
            object.name = format!("{prefix}*");
        }
        self.churn
            .entry(object.to_string())
            .or_default()
            .extend(what);
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} → {} {}",
            self.request,
            self.code.as_u16(),
            self.message
        )
    }
}
