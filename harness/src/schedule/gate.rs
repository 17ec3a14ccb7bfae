//! Where actors' requests wait for their turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};

use super::{Access, Act, Move, Subject, Surroundings};
use crate::{
    model::{ApiVerb, ObjectKey, split_api_version},
    proxy::{Exchange, Hold, Permit},
    support::Locked,
};

/// One order's state, shared by the proxy, the `wait` steps and the conductor.
pub(crate) struct Gate {
    pub(super) actors: watch::Sender<Vec<Actor>>,
    holds: Box<dyn Fn(&Access) -> bool + Send + Sync>,
    /// By cluster.
    surroundings: Vec<Surroundings>,
    /// What built-in steps read past the proxy, so that no journal has it.
    direct_reads: Mutex<BTreeSet<Access>>,
    guesses: Mutex<Vec<Guess>>,
    /// How many moves there have been of each access that waited here.
    occurrences: Mutex<BTreeMap<Access, u32>>,
}

/// A step took a likely URL for a kind that was not there. That is a read of discovery, but it
/// matters only if the kind turns out to have another URL.
#[derive(Clone)]
pub(crate) struct Guess {
    pub access: Access,
    pub api_version: String,
    pub kind: String,
}

pub(super) struct Actor {
    pub is_done: bool,
    /// Whether its current step may have several requests out at once.
    pub is_concurrent: bool,
    pub in_flight: usize,
    pub open_watches: usize,
    pub last_heard: Instant,
    /// For a started program, which is never done: how long it may take to react to a move.
    pub reaction_time: Option<Duration>,
    pub pending: BTreeMap<Move, Pending>,
}

pub(super) struct Pending {
    /// For a wait whose condition does not hold: what it waits for.
    pub blocked_on: Option<String>,
    /// A turn to take, or `None` to look at the condition again.
    pub wake: oneshot::Sender<Option<Turn>>,
}

/// Counts as activity of its actor until it is dropped.
pub(crate) struct Turn {
    gate: Arc<Gate>,
    actor: usize,
    activity: Activity,
}

#[derive(Clone, Copy)]
enum Activity {
    Request,
    Watch,
}

/// A step's place at the gate, on one cluster.
#[derive(Clone)]
pub(crate) struct Seat {
    pub gate: Arc<Gate>,
    pub actor: usize,
    pub cluster: usize,
}

impl Actor {
    fn new() -> Self {
        Self {
            is_done: false,
            is_concurrent: false,
            in_flight: 0,
            open_watches: 0,
            last_heard: Instant::now(),
            reaction_time: None,
            pending: BTreeMap::new(),
        }
    }

    fn count_of(&mut self, activity: Activity) -> &mut usize {
        match activity {
            Activity::Request => &mut self.in_flight,
            Activity::Watch => &mut self.open_watches,
        }
    }
}

impl Gate {
    pub fn new(
        actors: usize,
        surroundings: Vec<Surroundings>,
        holds: impl Fn(&Access) -> bool + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            actors: watch::Sender::new((0..actors).map(|_| Actor::new()).collect()),
            holds: Box::new(holds),
            surroundings,
            direct_reads: Mutex::default(),
            guesses: Mutex::default(),
            occurrences: Mutex::default(),
        })
    }

    pub fn holds(&self, access: &Access) -> bool {
        (self.holds)(access)
    }

    /// What an exchange on this cluster means for the order.
    pub fn access_of(&self, actor: usize, cluster: usize, exchange: &Exchange) -> Access {
        Access {
            is_restricted: exchange.is_restricted,
            shares: self.surroundings[cluster].shared_by(exchange),
            ..self.direct_access(actor, cluster, Subject::of(exchange))
        }
    }

    /// Past the proxy a step is the administrator, and meets no fault.
    fn direct_access(&self, actor: usize, cluster: usize, subject: Subject) -> Access {
        Access {
            actor,
            cluster,
            is_controlled: self.surroundings[cluster].controls(&subject.object),
            object: subject.object,
            act: subject.act,
            is_restricted: false,
            shares: BTreeSet::new(),
        }
    }

    pub fn direct_reads(&self) -> BTreeSet<Access> {
        self.direct_reads.locked().clone()
    }

    pub fn guesses(&self) -> Vec<Guess> {
        self.guesses.locked().clone()
    }

    pub fn begin_step(&self, actor: usize, is_concurrent: bool) {
        self.update(actor, |state| state.is_concurrent = is_concurrent);
    }

    pub fn mark_program(&self, actor: usize, reaction_time: Duration) {
        self.update(actor, |state| {
            state.is_concurrent = true;
            state.reaction_time = Some(reaction_time);
        });
    }

    pub fn mark_done(&self, actor: usize) {
        self.update(actor, |state| state.is_done = true);
    }

    /// Lets a pending move go.
    pub(super) fn release(self: &Arc<Self>, pending: &Move) {
        let turn = self.turn(pending.access.actor, Activity::Request);
        self.wake(pending, Some(turn));
    }

    /// Has a pending wait look at its condition again.
    pub(super) fn recheck(&self, wait: &Move) {
        self.wake(wait, None);
    }

    /// Hangs up on all that is still held.
    pub fn close(&self) {
        self.actors.send_modify(|actors| {
            for actor in actors {
                actor.pending.clear();
            }
        });
    }

    fn wake(&self, pending: &Move, turn: Option<Turn>) {
        let mut removed = None;
        self.update(pending.access.actor, |state| {
            removed = state.pending.remove(pending)
        });
        if let Some(removed) = removed {
            removed.wake.send(turn).ok();
        }
    }

    fn update(&self, actor: usize, change: impl FnOnce(&mut Actor)) {
        self.actors.send_modify(|actors| {
            actors[actor].last_heard = Instant::now();
            change(&mut actors[actor]);
        });
    }

    fn turn(self: &Arc<Self>, actor: usize, activity: Activity) -> Turn {
        self.update(actor, |state| *state.count_of(activity) += 1);
        Turn {
            gate: self.clone(),
            actor,
            activity,
        }
    }

    fn next_move(&self, access: Access) -> Move {
        let mut occurrences = self.occurrences.locked();
        let count = occurrences.entry(access.clone()).or_default();
        let occurrence = *count;
        *count += 1;
        Move { access, occurrence }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.gate
            .update(self.actor, |state| *state.count_of(self.activity) -= 1);
    }
}

impl Seat {
    /// The move of a `wait` step for this object.
    pub fn wait_for(&self, object: ObjectKey) -> Move {
        let act = Act::Wait;
        self.gate
            .next_move(self.direct_read(Subject { act, object }))
    }

    /// For a read past the proxy, which lasts until the turn is dropped.
    pub async fn turn_to_read(&self, subject: Subject) -> Option<Turn> {
        self.turn_for(self.direct_read(subject)).await
    }

    /// A turn to look for an unknown kind again, if an earlier order showed a guess to be wrong.
    pub async fn turn_to_guess(&self, api_version: &str, kind: &str) -> Option<Turn> {
        let (group, _) = split_api_version(api_version);
        let subject = Subject::discovery_of(group);
        let access = self.gate.direct_access(self.actor, self.cluster, subject);
        self.gate.guesses.locked().push(Guess {
            access: access.clone(),
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
        });
        if !self.gate.holds(&access) {
            return None;
        }
        self.turn_for(access).await
    }

    /// Waits to be woken. `None` is either "look again" or the end of the order.
    pub async fn offer(&self, offered: &Move, blocked_on: Option<String>) -> Option<Turn> {
        let (wake, woken) = oneshot::channel();
        self.gate.update(self.actor, |state| {
            state
                .pending
                .insert(offered.clone(), Pending { blocked_on, wake });
        });
        woken.await.ok().flatten()
    }

    fn direct_read(&self, subject: Subject) -> Access {
        let access = self.gate.direct_access(self.actor, self.cluster, subject);
        self.gate.direct_reads.locked().insert(access.clone());
        access
    }

    /// Waits if the access is contested. `None` means that the order ended first.
    async fn turn_for(&self, access: Access) -> Option<Turn> {
        if self.gate.holds(&access) {
            return self.offer(&self.gate.next_move(access), None).await;
        }
        Some(self.gate.turn(self.actor, Activity::Request))
    }
}

#[async_trait]
impl Hold for Seat {
    async fn admit(&self, exchange: &Exchange) -> Option<Permit> {
        let gate = &self.gate;
        // A program renews its Lease whatever happens, and would never stand still.
        let is_chatter = exchange
            .call
            .as_ref()
            .is_some_and(|it| it.object.is_chatter());
        if is_chatter && exchange.program().is_some() {
            return Some(Box::new(()));
        }
        let turn = self
            .turn_for(gate.access_of(self.actor, self.cluster, exchange))
            .await?;
        // Opening a watch is a read like any other, but nothing waits for the watch to end.
        if exchange
            .call
            .as_ref()
            .is_some_and(|it| it.verb == ApiVerb::Watch)
        {
            return Some(Box::new(gate.turn(self.actor, Activity::Watch)));
        }
        Some(Box::new(turn))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use rstest::rstest;

    use super::*;
    use crate::schedule::testing::{exchange, gate_holding, names, seat};

    fn pending(gate: &Gate) -> Vec<Move> {
        gate.actors.borrow()[0].pending.keys().cloned().collect()
    }

    /// The first actor's requests in flight, and its open watches.
    fn activity(gate: &Gate) -> (usize, usize) {
        let actor = &gate.actors.borrow()[0];
        (actor.in_flight, actor.open_watches)
    }

    #[test]
    fn an_uncontested_request_passes_and_counts_until_it_is_answered() {
        let gate = gate_holding("shared");
        let request = exchange(0, "PUT /api/v1/nodes/own");
        let permit = seat(&gate, 0).admit(&request).now_or_never().flatten();
        assert!(permit.is_some());
        assert_eq!(activity(&gate), (1, 0));
        drop(permit);
        assert_eq!(activity(&gate), (0, 0));
    }

    #[test]
    fn equal_requests_are_numbered_and_released_one_at_a_time() {
        let gate = gate_holding("shared");
        let seat = seat(&gate, 0);
        let request = exchange(0, "PUT /api/v1/nodes/shared");
        let [mut first, mut second] = [seat.admit(&request), seat.admit(&request)];
        assert!((&mut first).now_or_never().is_none() && (&mut second).now_or_never().is_none());
        let moves = pending(&gate);
        assert_eq!([moves[0].occurrence, moves[1].occurrence], [0, 1]);

        gate.release(&moves[1]);
        // It counts from its release, or the conductor could take the actor for idle.
        assert_eq!(activity(&gate), (1, 0));
        assert!(matches!(second.now_or_never(), Some(Some(_))));
        assert!((&mut first).now_or_never().is_none());

        gate.close();
        assert!(matches!(first.now_or_never(), Some(None)));
    }

    #[test]
    fn an_open_watch_is_not_a_request_in_flight() {
        let gate = gate_holding("shared");
        let request = exchange(0, "GET /api/v1/nodes?watch=true");
        let permit = seat(&gate, 0).admit(&request).now_or_never().flatten();
        assert_eq!(activity(&gate), (0, 1));
        drop(permit);
        assert_eq!(activity(&gate), (0, 0));
    }

    #[test]
    fn a_wait_that_is_told_to_look_again_gets_no_turn() {
        let gate = gate_holding("shared");
        let seat = seat(&gate, 0);
        let wait = seat.wait_for(ObjectKey::at("/api/v1/nodes/own").unwrap());
        let mut offer = seat.offer(&wait, Some("a node".into())).boxed();
        assert!((&mut offer).now_or_never().is_none());
        gate.recheck(&wait);
        assert!(matches!(offer.now_or_never(), Some(None)));
        assert_eq!(gate.direct_reads(), [wait.access].into());
    }

    #[rstest]
    #[case("PUT /api/v1/namespaces/default/pods/x", "b:update:pods/x")]
    #[case(
        "PUT /api/v1/namespaces/shop/pods/x?dryRun=All",
        "b:dry-update:pods/shop/x"
    )]
    #[case("GET /apis?timeout=32s", "b:list:discovery")]
    #[case("GET /apis/apps/v1", "b:get:discovery/apps")]
    #[case("GET /openapi/v2", "b:list:openapi")]
    #[case(
        "POST /apis/authorization.k8s.io/v1/subjectaccessreviews",
        "b:ask:subjectaccessreviews"
    )]
    fn an_exchange_is_this_access(#[case] line: &str, #[case] expected: &str) {
        let access = gate_holding("").access_of(1, 0, &exchange(1, line));
        assert_eq!(access.token(&names()), expected);
    }

    #[rstest]
    #[case(0, "GET /api/v1/nodes/kept", true)]
    #[case(0, "GET /api/v1/nodes", true)]
    #[case(0, "GET /api/v1/nodes/other", false)]
    #[case(1, "GET /api/v1/nodes/kept", false)]
    fn a_controllers_object_and_its_lists_are_controlled(
        #[case] cluster: usize,
        #[case] line: &str,
        #[case] expected: bool,
    ) {
        let kept = ObjectKey::at("/api/v1/nodes/kept").unwrap();
        let first = Surroundings {
            controlled: vec![kept],
            ..Surroundings::default()
        };
        let gate = Gate::new(1, vec![first, Surroundings::default()], |_| false);
        let access = gate.access_of(0, cluster, &exchange(0, line));
        assert_eq!(access.is_controlled, expected);
    }
}
