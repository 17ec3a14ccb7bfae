//! Where actors' requests wait for their turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};

use super::{Access, Act, Move};
use crate::{
    model::{ApiVerb, ObjectKey},
    proxy::{Exchange, Hold, Permit},
    support::Locked,
};

/// One order's state, shared by the proxy, the `wait` steps and the conductor.
pub(crate) struct Gate {
    pub(super) actors: watch::Sender<Vec<Actor>>,
    holds: Box<dyn Fn(&Access) -> bool + Send + Sync>,
    /// The objects of `controller` steps, by cluster.
    controlled: BTreeSet<(usize, ObjectKey)>,
    /// How many moves there have been of each access that waited here.
    occurrences: Mutex<BTreeMap<Access, u32>>,
}

pub(super) struct Actor {
    pub is_done: bool,
    /// Whether its current step may have several requests out at once.
    pub is_concurrent: bool,
    pub in_flight: usize,
    pub open_watches: usize,
    pub last_heard: Instant,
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
    pub is_restricted: bool,
}

impl Actor {
    fn new() -> Self {
        Self {
            is_done: false,
            is_concurrent: false,
            in_flight: 0,
            open_watches: 0,
            last_heard: Instant::now(),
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
        controlled: BTreeSet<(usize, ObjectKey)>,
        holds: impl Fn(&Access) -> bool + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            actors: watch::Sender::new((0..actors).map(|_| Actor::new()).collect()),
            holds: Box::new(holds),
            controlled,
            occurrences: Mutex::default(),
        })
    }

    pub fn holds(&self, access: &Access) -> bool {
        (self.holds)(access)
    }

    /// What an exchange on this cluster means for the order, if an actor made it.
    pub fn access_of(self: &Arc<Self>, cluster: usize, exchange: &Exchange) -> Option<Access> {
        let caller = exchange.caller.as_ref()?;
        let seat = Seat {
            gate: self.clone(),
            actor: caller.actor?,
            cluster,
            is_restricted: caller.user.is_some(),
        };
        let (act, object) = Act::of(exchange)?;
        Some(seat.access(act, object))
    }

    /// The actors' `wait` steps so far. They read past the proxy, so no journal has them.
    pub fn waits(&self) -> Vec<Access> {
        let occurrences = self.occurrences.locked();
        let waits = occurrences.keys().filter(|access| access.act == Act::Wait);
        waits.cloned().collect()
    }

    pub fn begin_step(&self, actor: usize, is_concurrent: bool) {
        self.update(actor, |state| state.is_concurrent = is_concurrent);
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
        self.gate.next_move(self.access(Act::Wait, object))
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

    fn access(&self, act: Act, object: ObjectKey) -> Access {
        let is_controlled = self.gate.controlled.iter().any(|(cluster, other)| {
            let is_listed = object.is_collection() && object.has_resource_of(other);
            *cluster == self.cluster && (*other == object || is_listed)
        });
        Access {
            actor: self.actor,
            cluster: self.cluster,
            object,
            act,
            is_controlled,
            is_restricted: self.is_restricted,
        }
    }
}

#[async_trait]
impl Hold for Seat {
    /// Holds a request if it is contested. `None` means that the order ended first.
    async fn admit(&self, exchange: &Exchange) -> Option<Permit> {
        let gate = &self.gate;
        let turn = match Act::of(exchange).map(|(act, object)| self.access(act, object)) {
            Some(access) if gate.holds(&access) => {
                self.offer(&gate.next_move(access), None).await?
            }
            _ => gate.turn(self.actor, Activity::Request),
        };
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
        assert_eq!(gate.waits(), [wait.access]);
    }

    #[rstest]
    #[case("PUT /api/v1/namespaces/default/pods/x", Some("b:update:pods/x"))]
    #[case(
        "PUT /api/v1/namespaces/shop/pods/x?dryRun=All",
        Some("b:dry-update:pods/shop/x")
    )]
    #[case("GET /apis?timeout=32s", Some("b:list:discovery"))]
    #[case("GET /openapi/v2", None)]
    #[case("POST /apis/authorization.k8s.io/v1/subjectaccessreviews", None)]
    fn an_exchange_is_this_access(#[case] line: &str, #[case] expected: Option<&str>) {
        let access = gate_holding("").access_of(0, &exchange(1, line));
        assert_eq!(access.map(|it| it.token(&names())).as_deref(), expected);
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
        let gate = Gate::new(1, [(0, kept)].into(), |_| false);
        let access = gate.access_of(cluster, &exchange(0, line)).unwrap();
        assert_eq!(access.is_controlled, expected);
    }
}
