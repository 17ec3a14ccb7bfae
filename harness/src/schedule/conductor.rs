//! Runs one order: waits until every actor stands still, lets one move go, and again.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout_at};

use super::{
    Act, Gate, Move, Search,
    gate::{Actor, Pending},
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
    Given {
        tokens: &'a [String],
        actors: &'a [String],
    },
}

#[derive(Debug, PartialEq)]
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

/// Returns the moves made, and how the order ended. Each actor has `limit` to come to its next
/// stop.
pub(crate) async fn conduct(
    gate: &Arc<Gate>,
    mut plan: Plan<'_>,
    limit: Duration,
) -> (Vec<Move>, Ending) {
    let mut made = Vec::new();
    while made.len() < MAX_MOVES {
        let deadline = Instant::now() + limit;
        let enabled = next_moves(gate, &plan, deadline, !made.is_empty()).await;
        match enabled.and_then(|enabled| plan.choose(enabled, made.len())) {
            Ok(chosen) => {
                gate.release(&chosen);
                made.push(chosen);
            }
            Err(ending) => return (made, ending),
        }
    }
    (made, Ending::Endless)
}

impl Plan<'_> {
    /// What was enabled at this point in an earlier run.
    fn expected(&self) -> Option<&[Move]> {
        match self {
            Self::Search(search) => search.expected(),
            Self::Alone | Self::Given { .. } => None,
        }
    }

    /// Whether a held request of this actor's may soon have another beside it.
    fn may_send_more(&self, actor: usize) -> bool {
        match self {
            Self::Alone => false,
            Self::Given { .. } => true,
            Self::Search(search) if search.expected().is_some() => false,
            Self::Search(search) => {
                let accesses = search.contested().iter().filter(|it| it.actor == actor);
                let mut objects = accesses.map(|access| &access.object);
                let first = objects.next();
                objects.any(|other| Some(other) != first)
            }
        }
    }

    /// `position` is the number of moves so far.
    fn choose(&mut self, enabled: Vec<Move>, position: usize) -> Result<Move, Ending> {
        let chosen = match self {
            Self::Alone => enabled.into_iter().next(),
            Self::Search(search) => {
                let chosen = search.choose(enabled.clone()).ok_or(Ending::Redundant)?;
                enabled.contains(&chosen).then_some(chosen)
            }
            Self::Given { tokens, actors } => {
                let is_next = |it: &Move| tokens.get(position) == Some(&it.access.token(actors));
                enabled.into_iter().find(is_next)
            }
        };
        chosen.ok_or(Ending::Diverged)
    }
}

/// The moves that can go once every actor stands still, or how the order has ended.
async fn next_moves(
    gate: &Gate,
    plan: &Plan<'_>,
    deadline: Instant,
    mut are_waits_stale: bool,
) -> Result<Vec<Move>, Ending> {
    let mut changes = gate.actors.subscribe();
    loop {
        let mut stale_waits = Vec::new();
        let mut look_again_at = deadline;
        {
            let actors = changes.borrow_and_update();
            let now = Instant::now();
            match all_still_from(&actors, plan) {
                Some(time) if time <= now => {
                    if std::mem::take(&mut are_waits_stale) {
                        stale_waits = pending_waits(&actors);
                    }
                    if stale_waits.is_empty()
                        && let Some(result) = at_standstill(&actors, plan)
                    {
                        return result;
                    }
                }
                Some(time) => look_again_at = time.min(deadline),
                None => {}
            }
            if now >= deadline {
                return Err(out_of_time(&actors));
            }
        }
        // The last move may have made a wait's condition true, or false again.
        for wait in &stale_waits {
            gate.recheck(wait);
        }
        timeout_at(look_again_at, changes.changed()).await.ok();
    }
}

impl Actor {
    /// From when it counts as standing still, unless it is heard from.
    fn still_from(&self, may_send_more: bool) -> Option<Instant> {
        let is_held = !self.pending.is_empty();
        let silence = if self.is_done {
            Duration::ZERO
        } else if self.in_flight > 0 {
            return None;
        } else if is_held && self.is_concurrent && may_send_more {
            CONCURRENT_SILENCE
        } else if is_held {
            Duration::ZERO
        } else if self.open_watches > 0 {
            WATCHING_SILENCE
        } else {
            return None;
        };
        Some(self.last_heard + silence)
    }

    /// A program reacts to what anyone did, so its silence counts from `last_heard_of_all`.
    fn program_still_from(
        &self,
        reaction_time: Duration,
        last_heard_of_all: Instant,
    ) -> Option<Instant> {
        (self.in_flight == 0).then_some(last_heard_of_all + reaction_time)
    }

    /// A program that has been silent is taken to be finished, unless it `is_expected` to go on.
    fn may_yet_act(&self, is_expected: bool) -> bool {
        if self.reaction_time.is_some() {
            return is_expected;
        }
        !self.is_done && (self.is_concurrent || self.pending.is_empty())
    }
}

fn all_still_from(actors: &[Actor], plan: &Plan<'_>) -> Option<Instant> {
    let mut latest = None;
    let last_heard = actors.iter().map(|actor| actor.last_heard).max()?;
    for (index, actor) in actors.iter().enumerate() {
        let still_from = match actor.reaction_time {
            Some(reaction_time) => actor.program_still_from(reaction_time, last_heard),
            None => actor.still_from(plan.may_send_more(index)),
        };
        latest = latest.max(Some(still_from?));
    }
    latest
}

/// The moves that are held, without those whose client has gone away.
fn pending(actors: &[Actor]) -> impl Iterator<Item = (&Move, &Pending)> {
    let all = actors.iter().flat_map(|actor| &actor.pending);
    all.filter(|(_, pending)| !pending.wake.is_closed())
}

fn pending_waits(actors: &[Actor]) -> Vec<Move> {
    let moves = pending(actors).map(|(offered, _)| offered);
    moves
        .filter(|offered| offered.access.act == Act::Wait)
        .cloned()
        .collect()
}

/// `None` while an actor may still send what is missing.
fn at_standstill(actors: &[Actor], plan: &Plan<'_>) -> Option<Result<Vec<Move>, Ending>> {
    let mut enabled = Vec::new();
    let mut blocked = Vec::new();
    for (offered, pending) in pending(actors) {
        match &pending.blocked_on {
            Some(goal) => blocked.push((offered.access.actor, goal.clone())),
            None => enabled.push(offered.clone()),
        }
    }
    let is_complete = match plan.expected() {
        Some(expected) => expected.iter().all(|offered| enabled.contains(offered)),
        None => !enabled.is_empty(),
    };
    if is_complete {
        return Some(Ok(enabled));
    }
    // Alone, a program that sits on a watch is waiting for an actor that will not come.
    if !matches!(plan, Plan::Alone)
        && actors
            .iter()
            .any(|it| it.may_yet_act(plan.expected().is_some()))
    {
        return None;
    }
    Some(Err(match plan.expected() {
        Some(_) => Ending::Diverged,
        None if blocked.is_empty() => Ending::Finished,
        None => Ending::Deadlock(blocked),
    }))
}

fn out_of_time(actors: &[Actor]) -> Ending {
    let is_running = |&index: &usize| {
        let actor = &actors[index];
        let is_idle_program = actor.reaction_time.is_some()
            && actor.in_flight == 0
            && actor.last_heard.elapsed() > WATCHING_SILENCE;
        !actor.is_done && actor.pending.is_empty() && !is_idle_program
    };
    let running: Vec<usize> = (0..actors.len()).filter(is_running).collect();
    if running.is_empty() {
        Ending::Diverged
    } else {
        Ending::TimedOut(running)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use futures::future::join_all;
    use rstest::rstest;
    use tokio::time::sleep;

    use super::*;
    use crate::{
        model::ObjectKey,
        proxy::Hold,
        schedule::{
            Next,
            testing::{exchange, gate_holding, names, seat},
        },
        support::Locked,
    };

    const LIMIT: Duration = Duration::from_secs(30);

    /// What an actor does. The clock is paused in these tests, so no time really passes.
    #[derive(Clone, Copy)]
    enum Op {
        Write(&'static str),
        /// One program sends both, the second a little later.
        WriteBoth(&'static str, &'static str),
        WaitFor(&'static str),
        Poll(&'static str),
        Hang,
    }

    struct Order {
        gate: Arc<Gate>,
        /// The writes that got through, as `ACTOR:NAME`.
        written: Mutex<Vec<String>>,
    }

    impl Order {
        async fn write(&self, actor: usize, name: &str) {
            let request = exchange(actor, &format!("PUT /api/v1/nodes/{name}"));
            let _permit = seat(&self.gate, actor).admit(&request).await.unwrap();
            // A conductor that did not wait for the answer would let another write overtake.
            sleep(Duration::from_millis(20 / (actor as u64 + 1))).await;
            self.written
                .locked()
                .push(format!("{}:{name}", names()[actor]));
        }

        async fn wait_for(&self, actor: usize, name: &str) {
            let seat = seat(&self.gate, actor);
            let wait = seat.wait_for(ObjectKey::at(&format!("/api/v1/nodes/{name}")).unwrap());
            loop {
                let exists = self.written.locked().iter().any(|it| it.ends_with(name));
                let blocked_on = (!exists).then(|| name.to_owned());
                if seat.offer(&wait, blocked_on).await.is_some() {
                    return;
                }
            }
        }

        async fn act(&self, actor: usize, ops: &[Op]) {
            for op in ops {
                self.gate.begin_step(actor, matches!(op, Op::WriteBoth(..)));
                match *op {
                    Op::Write(name) => self.write(actor, name).await,
                    Op::WriteBoth(first, second) => {
                        let later = async {
                            sleep(CONCURRENT_SILENCE / 2).await;
                            self.write(actor, second).await;
                        };
                        tokio::join!(self.write(actor, first), later);
                    }
                    Op::WaitFor(name) => self.wait_for(actor, name).await,
                    Op::Poll(name) => loop {
                        self.write(actor, name).await;
                    },
                    Op::Hang => std::future::pending().await,
                }
            }
            self.gate.mark_done(actor);
        }
    }

    /// The writes in the order in which they got through, the moves, and how the order ended.
    async fn run(programs: [&[Op]; 2], plan: Plan<'_>) -> (String, Vec<Move>, Ending) {
        let order = Order {
            gate: gate_holding("x"),
            written: Mutex::default(),
        };
        let actors = async {
            join_all([0, 1].map(|actor| order.act(actor, programs[actor]))).await;
            std::future::pending().await
        };
        let (moves, ending) = tokio::select! {
            ended = conduct(&order.gate, plan, LIMIT) => ended,
            never = actors => never,
        };
        let written = order.written.locked().join(" ");
        (written, moves, ending)
    }

    async fn follow(programs: [&[Op]; 2], order: &str) -> (String, Ending) {
        let tokens: Vec<String> = order.split(',').map(str::to_owned).collect();
        let plan = Plan::Given {
            tokens: &tokens,
            actors: &names(),
        };
        let (written, _, ending) = run(programs, plan).await;
        (written, ending)
    }

    #[rstest]
    #[case("a:update:nodes/x,b:update:nodes/x", "a:x b:x", Ending::Finished)]
    #[case("b:update:nodes/x,a:update:nodes/x", "b:x a:x", Ending::Finished)]
    #[case("b:update:nodes/x,b:update:nodes/x", "b:x", Ending::Diverged)]
    #[tokio::test(start_paused = true)]
    async fn a_given_order_is_enforced(
        #[case] order: &str,
        #[case] written: &str,
        #[case] ending: Ending,
    ) {
        let result = follow([&[Op::Write("x")]; 2], order).await;
        assert_eq!(result, (written.to_owned(), ending));
    }

    #[tokio::test(start_paused = true)]
    async fn a_programs_later_request_can_go_first() {
        let programs: [&[Op]; 2] = [&[Op::WriteBoth("x1", "x2")], &[]];
        let result = follow(programs, "a:update:nodes/x2,a:update:nodes/x1").await;
        assert_eq!(result, ("a:x2 a:x1".to_owned(), Ending::Finished));
    }

    #[tokio::test(start_paused = true)]
    async fn a_search_runs_each_order_of_the_contested_writes_once() {
        let programs: [&[Op]; 2] = [
            &[Op::Write("x"), Op::Write("x")],
            &[Op::Write("own"), Op::Write("x")],
        ];
        let mut search = Search::new(100, 1);
        let mut orders = Vec::new();
        loop {
            let (written, moves, ending) = run(programs, Plan::Search(&mut search)).await;
            assert_eq!(ending, Ending::Finished);
            orders.push(written);
            match search.finish_run(moves.into_iter().map(|made| made.access)) {
                Next::StartOver => orders.clear(),
                Next::Another => {}
                Next::Done => break,
            }
        }
        assert_eq!(
            orders,
            [
                "b:own a:x a:x b:x",
                "b:own a:x b:x a:x",
                "b:own b:x a:x a:x"
            ]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_looks_again_after_each_move() {
        let programs: [&[Op]; 2] = [&[Op::WaitFor("x1"), Op::Write("x2")], &[Op::Write("x1")]];
        let (written, _, ending) = run(programs, Plan::Search(&mut Search::new(1, 1))).await;
        assert_eq!((written.as_str(), ending), ("b:x1 a:x2", Ending::Finished));
    }

    #[rstest]
    #[case::deadlock([&[Op::WaitFor("p")][..], &[Op::WaitFor("q")]], 0, Ending::Deadlock(vec![(0, "p".into()), (1, "q".into())]))]
    #[case::hang([&[Op::Write("x")][..], &[Op::Hang]], 0, Ending::TimedOut(vec![1]))]
    #[case::polling([&[Op::Poll("x")][..], &[Op::Write("x")]], MAX_MOVES, Ending::Endless)]
    #[tokio::test(start_paused = true)]
    async fn an_order_that_cannot_finish_says_why(
        #[case] programs: [&[Op]; 2],
        #[case] moves: usize,
        #[case] expected: Ending,
    ) {
        let (_, made, ending) = run(programs, Plan::Search(&mut Search::new(1, 1))).await;
        assert_eq!((made.len(), ending), (moves, expected));
    }
}
