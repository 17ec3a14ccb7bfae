//! Runs one order: waits until every actor stands still, lets one move go, and again.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout_at};

use super::{
    Act, Gate, Move, Search,
    gate::{Actor, Board},
};

/// A program gives no sign of having sent all that it sends at once, nor of having dealt with a
/// watch event. It is taken to have when it has been silent this long. This is waited out only the
/// first time a point is reached; later runs wait for the very requests seen then.
const CONCURRENT_SILENCE: Duration = Duration::from_millis(150);
const WATCHING_SILENCE: Duration = Duration::from_millis(500);

/// An actor that polls for another would otherwise be given its next turn for ever.
const MAX_MOVES: usize = 300;

/// Who chooses the moves.
pub(crate) enum Plan<'a> {
    /// The first that can go, for a run with one actor.
    Alone,
    Search(&'a mut Search),
    /// These tokens, in order, with the actors' names.
    Given(&'a [String], &'a [&'a str]),
}

pub(crate) enum Ending {
    Finished,
    /// The actors that still wait, and for what.
    Deadlock(Vec<(usize, String)>),
    /// Another run covers every way on.
    Redundant,
    /// The move that should have come next did not.
    Diverged,
    Endless,
    /// These actors neither stopped at the gate nor finished.
    TimedOut(Vec<usize>),
}

impl Actor {
    /// From when it counts as standing still, unless it is heard from.
    fn still_from(&self, may_send_more: bool) -> Option<Instant> {
        match (self.is_done, self.in_flight, self.pending.is_empty()) {
            (true, ..) => Some(self.last_heard),
            (_, 0, false) if self.is_concurrent && may_send_more => {
                Some(self.last_heard + CONCURRENT_SILENCE)
            }
            (_, 0, false) => Some(self.last_heard),
            (_, 0, true) if self.open_watches > 0 => Some(self.last_heard + WATCHING_SILENCE),
            _ => None,
        }
    }
}

impl Board {
    fn pending(&self) -> impl Iterator<Item = (&Move, Option<&String>)> {
        let all = self.actors.iter().flat_map(|actor| &actor.pending);
        all.filter(|(_, pending)| !pending.wake.is_closed())
            .map(|(offered, pending)| (offered, pending.blocked_on.as_ref()))
    }
}

/// Returns the moves made, and how the order ended. Each actor has `limit` to come to its next stop.
pub(crate) async fn conduct(
    gate: &Arc<Gate>,
    mut plan: Plan<'_>,
    limit: Duration,
) -> (Vec<Move>, Ending) {
    let mut made = Vec::<Move>::new();
    while made.len() < MAX_MOVES {
        let (deadline, expected) = (
            Instant::now() + limit,
            if let Plan::Search(search) = &plan {
                search.expected().map(<[_]>::to_vec)
            } else {
                None
            },
        );
        let has_several_objects = |actor: usize| match &plan {
            Plan::Search(search) => {
                let mut objects = search
                    .contested()
                    .iter()
                    .filter(|access| access.actor == actor)
                    .map(|access| &access.object);
                objects
                    .next()
                    .is_some_and(|first| objects.any(|other| other != first))
            }
            Plan::Alone => false,
            Plan::Given(..) => true,
        };
        let may_send_more = |actor: usize| expected.is_none() && has_several_objects(actor);
        let point = Point {
            expected: expected.as_deref(),
            is_first: made.is_empty(),
            is_alone: matches!(plan, Plan::Alone),
        };
        let enabled = match settle(gate, deadline, point, &may_send_more).await {
            Ok(enabled) => enabled,
            Err(ending) => return (made, ending),
        };
        let chosen = match &mut plan {
            Plan::Alone => enabled.first().cloned(),
            Plan::Search(search) => search.choose(enabled.clone()),
            Plan::Given(tokens, actors) => enabled
                .iter()
                .find(|offered| tokens.get(made.len()) == Some(&offered.access.token(actors)))
                .cloned(),
        };
        match chosen {
            Some(chosen) if enabled.contains(&chosen) => {
                gate.wake(&chosen, true);
                made.push(chosen);
            }
            None if matches!(plan, Plan::Search(_)) => return (made, Ending::Redundant),
            _ => return (made, Ending::Diverged),
        }
    }
    (made, Ending::Endless)
}

/// Where an order stands.
struct Point<'a> {
    /// What was enabled here in an earlier run.
    expected: Option<&'a [Move]>,
    is_first: bool,
    /// Alone, a program that sits on a watch is waiting for an actor that will not come.
    is_alone: bool,
}

/// The moves that can go once every actor stands still, or how the order has ended.
async fn settle(
    gate: &Arc<Gate>,
    deadline: Instant,
    point: Point<'_>,
    may_send_more: &(dyn Fn(usize) -> bool + Sync),
) -> Result<Vec<Move>, Ending> {
    let (mut boards, mut are_waits_stale) = (gate.board.subscribe(), !point.is_first);
    loop {
        let (waits, look_again_at) = {
            let board = boards.borrow_and_update();
            let still_from: Vec<_> = board
                .actors
                .iter()
                .enumerate()
                .map(|(index, actor)| actor.still_from(may_send_more(index)))
                .collect();
            let all_still_from = still_from
                .iter()
                .copied()
                .collect::<Option<Vec<_>>>()
                .and_then(|times| times.into_iter().max());
            let (mut waits, now) = (Vec::new(), Instant::now());
            if all_still_from.is_some_and(|time| time <= now) {
                let enabled: Vec<Move> = board
                    .pending()
                    .filter(|(_, blocked)| blocked.is_none())
                    .map(|(offered, _)| offered.clone())
                    .collect();
                let may_yet_act = board.actors.iter().any(|actor| {
                    !actor.is_done && (actor.is_concurrent || actor.pending.is_empty())
                });
                if std::mem::take(&mut are_waits_stale) {
                    waits.extend(
                        board
                            .pending()
                            .map(|(offered, _)| offered.clone())
                            .filter(|offered| offered.access.act == Act::Wait),
                    );
                }
                match point.expected {
                    _ if !waits.is_empty() => {}
                    Some(expected) if expected.iter().all(|offered| enabled.contains(offered)) => {
                        return Ok(enabled);
                    }
                    None if !enabled.is_empty() => return Ok(enabled),
                    _ if may_yet_act && !point.is_alone => {}
                    Some(_) => return Err(Ending::Diverged),
                    None => {
                        let blocked: Vec<_> = board
                            .pending()
                            .filter_map(|(offered, goal)| {
                                Some((offered.access.actor, goal?.clone()))
                            })
                            .collect();
                        return Err(if blocked.is_empty() {
                            Ending::Finished
                        } else {
                            Ending::Deadlock(blocked)
                        });
                    }
                }
            }
            if now >= deadline {
                let running = board
                    .actors
                    .iter()
                    .enumerate()
                    .filter(|(_, actor)| !actor.is_done && actor.pending.is_empty());
                let running: Vec<_> = running.map(|(index, _)| index).collect();
                return Err(if running.is_empty() {
                    Ending::Diverged
                } else {
                    Ending::TimedOut(running)
                });
            }
            (
                waits,
                all_still_from
                    .filter(|time| *time > now)
                    .unwrap_or(deadline),
            )
        };
        // The last move may have made a wait's condition true, or false again.
        waits.iter().for_each(|wait| gate.wake(wait, false));
        timeout_at(look_again_at.min(deadline), boards.changed())
            .await
            .ok();
    }
}
