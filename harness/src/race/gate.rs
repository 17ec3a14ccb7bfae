//! Where actors' requests wait for their turn.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};

use super::{Access, Act, Move, access::DISCOVERY};
use crate::model::{ApiVerb, Call, ObjectKey};

/// One order's state, shared by the proxy, the `wait` steps and the conductor.
pub(crate) struct Gate {
    pub(super) board: watch::Sender<Board>,
    holds: Box<dyn Fn(&Access) -> bool + Send + Sync>,
    /// The objects of `controller` steps, by cluster.
    controlled: BTreeSet<(usize, ObjectKey)>,
}

#[derive(Default)]
pub(super) struct Board {
    pub actors: Vec<Actor>,
    /// How often each access was made.
    seen: BTreeMap<Access, u32>,
    /// A URL for each object that was written.
    written: BTreeMap<(usize, ObjectKey), String>,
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
    is_watch: bool,
}

/// An actor's place at the gate, on one cluster.
#[derive(Clone)]
pub(crate) struct Seat {
    pub gate: Arc<Gate>,
    pub actor: usize,
    pub cluster: usize,
    pub is_restricted: bool,
}

impl Gate {
    pub fn new(
        actors: usize,
        controlled: BTreeSet<(usize, ObjectKey)>,
        holds: impl Fn(&Access) -> bool + Send + Sync + 'static,
    ) -> Arc<Self> {
        let actor = |_| Actor {
            is_done: false,
            is_concurrent: false,
            in_flight: 0,
            open_watches: 0,
            last_heard: Instant::now(),
            pending: BTreeMap::new(),
        };
        let board = Board {
            actors: (0..actors).map(actor).collect(),
            ..Board::default()
        };
        Arc::new(Self {
            board: watch::Sender::new(board),
            holds: Box::new(holds),
            controlled,
        })
    }

    fn update<T: Default>(&self, actor: usize, change: impl FnOnce(&mut Actor) -> T) -> T {
        let mut result = T::default();
        self.board.send_modify(|board| {
            board.actors[actor].last_heard = Instant::now();
            result = change(&mut board.actors[actor]);
        });
        result
    }

    pub fn mark_done(&self, actor: usize) {
        self.update(actor, |state| state.is_done = true);
    }

    pub fn seen(&self) -> Vec<Access> {
        self.board.borrow().seen.keys().cloned().collect()
    }

    pub fn written(&self) -> BTreeMap<(usize, ObjectKey), String> {
        self.board.borrow().written.clone()
    }

    fn turn(self: &Arc<Self>, actor: usize, is_watch: bool) -> Turn {
        self.update(actor, |state| {
            *(if is_watch {
                &mut state.open_watches
            } else {
                &mut state.in_flight
            }) += 1
        });
        Turn {
            gate: self.clone(),
            actor,
            is_watch,
        }
    }

    /// Lets a pending move go, or with `go` false has a wait look again.
    pub(super) fn wake(self: &Arc<Self>, pending: &Move, go: bool) {
        let turn = go.then(|| self.turn(pending.access.actor, false));
        if let Some(pending) =
            self.update(pending.access.actor, |state| state.pending.remove(pending))
        {
            pending.wake.send(turn).ok();
        }
    }

    /// Hangs up on all that is still held.
    pub fn close(&self) {
        self.board.send_modify(|board| {
            board
                .actors
                .iter_mut()
                .for_each(|actor| actor.pending.clear())
        });
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.gate.update(self.actor, |state| {
            *(if self.is_watch {
                &mut state.open_watches
            } else {
                &mut state.in_flight
            }) -= 1
        });
    }
}

impl Seat {
    pub fn begin_step(&self, is_concurrent: bool) {
        self.gate
            .update(self.actor, |state| state.is_concurrent = is_concurrent);
    }

    pub fn announce(&self, act: Act, object: ObjectKey) -> Move {
        let is_listed = |other: &ObjectKey| {
            object.name.is_empty()
                && (&other.group, &other.resource) == (&object.group, &object.resource)
        };
        let is_controlled = self.gate.controlled.iter().any(|(cluster, other)| {
            *cluster == self.cluster && (*other == object || is_listed(other))
        });
        let (access, mut occurrence) = (
            Access {
                actor: self.actor,
                cluster: self.cluster,
                object,
                act,
                is_controlled,
                is_restricted: self.is_restricted,
            },
            0,
        );
        self.gate.board.send_modify(|board| {
            let count = board.seen.entry(access.clone()).or_default();
            (occurrence, *count) = (*count, *count + 1);
        });
        Move { access, occurrence }
    }

    /// Waits to be woken. `None` is either "look again" or the end of the order.
    pub async fn offer(&self, offered: &Move, blocked_on: Option<String>) -> Option<Turn> {
        let (wake, woken) = oneshot::channel();
        self.gate.update(self.actor, |state| {
            state
                .pending
                .insert(offered.clone(), Pending { blocked_on, wake })
                .is_some()
        });
        woken.await.ok().flatten()
    }

    /// Holds a request if it is contested. `None` means that the order ended first.
    pub async fn admit(&self, call: Option<&Call>, path: &str) -> Option<Turn> {
        let Some(call) = call.filter(|call| call.is_write() || !call.verb.writes()) else {
            if path != "/apis" {
                return Some(self.gate.turn(self.actor, false));
            }
            let groups = ObjectKey {
                resource: DISCOVERY.to_owned(),
                ..ObjectKey::default()
            };
            return self
                .take_turn(&self.announce(Act::Request(ApiVerb::List), groups))
                .await;
        };
        let request = self.announce(
            if call.dry_run {
                Act::DryRun(call.verb)
            } else {
                Act::Request(call.verb)
            },
            call.object.clone(),
        );
        if request.access.writes() && !call.object.name.is_empty() {
            // The least URL, so that the version an object is shown at does not depend on the order.
            self.gate.board.send_modify(|board| {
                let path = board
                    .written
                    .entry((self.cluster, call.object.clone()))
                    .or_insert_with(|| call.object_path());
                *path = call.object_path().min(path.clone());
            });
        }
        let turn = self.take_turn(&request).await?;
        // Opening a watch is a read like any other, but nothing waits for the watch to end.
        Some(if call.verb == ApiVerb::Watch {
            self.gate.turn(self.actor, true)
        } else {
            turn
        })
    }

    async fn take_turn(&self, request: &Move) -> Option<Turn> {
        if (self.gate.holds)(&request.access) {
            self.offer(request, None).await
        } else {
            Some(self.gate.turn(self.actor, false))
        }
    }
}
