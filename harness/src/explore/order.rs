//! One order of a race, on real clusters.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use futures::future::join_all;

use super::{
    passes::Rest,
    scope::Scope,
    sequence::{Halt, Progress, Sequence},
    surroundings::{self, Quotas},
    traffic::{self, Traffic},
};
use crate::{
    cluster::ClusterError,
    proxy::Caller,
    record::{Bystander, NamedRecords, OrderRecord, StepRecord},
    scenario::{
        Problem,
        verbs::{ProgramActor, Race, USUAL_SILENCE},
    },
    schedule::{Access, Ending, Gate, Move, Plan, Seat, conduct},
    steps::Pass,
};

/// Which requests wait for their turn.
pub(super) type Holds = Box<dyn Fn(&Access) -> bool + Send + Sync>;

pub(super) struct OrderPlan<'a> {
    pub race: &'a Race,
    pub scope: Scope<'a>,
    /// For each actor to come to its next stop.
    pub limit: Duration,
    /// The one actor that takes part, if not all do.
    pub alone: Option<usize>,
    pub holds: Holds,
    pub plan: Plan<'a>,
    pub quotas: &'a mut Quotas,
}

pub(super) struct Order {
    pub record: OrderRecord,
    pub ending: Ending,
    /// All that the actors did or tried.
    pub accesses: BTreeSet<Access>,
    pub bystanders: BTreeSet<Bystander>,
    pub unmet: Vec<Problem>,
    /// The captures that found nothing although their step succeeded.
    pub missed_captures: Vec<Problem>,
    /// Whether the last of the `then` steps ran.
    pub has_finished_then: bool,
    /// Whether a step could not be finished.
    pub has_halted: bool,
}

/// How far an actor, or the `then` steps, got.
#[derive(Default)]
struct Part {
    progress: Progress,
    halt: Option<Halt>,
}

impl Rest for OrderPlan<'_> {
    type Output = Order;

    async fn play(self, sequence: Sequence<'_>) -> Result<Order, Halt> {
        let Self {
            race, scope, alone, ..
        } = self;
        let pass = sequence.pass;
        self.quotas.learn(pass).await?;
        let surroundings = surroundings::of(pass, self.quotas).await;
        let gate = Gate::new(race.actors.len(), surroundings, self.holds);
        let followers = traffic::follow(pass);
        let seated = SeatedPrograms::new(pass, race, &gate);

        let mut parts: Vec<Part> = race.actors.iter().map(|_| Part::default()).collect();
        let has_programs = !race.programs.is_empty();
        let (moves, ending) = tokio::select! {
            ended = conduct(&gate, self.plan, self.limit) => ended,
            never = act(sequence, race, scope, alone, &gate, &mut parts) => match never {},
            () = pass.until_a_program_crashes(), if has_programs => return Err(Halt::Failed),
        };
        drop(seated);
        gate.close();
        let mut traffic = Traffic::of(pass, race, &gate, followers).await?;
        if alone.is_some() {
            self.quotas.learn(pass).await?;
        }

        let mut order = Order::new(race, &moves, ending);
        for (actor, part) in race.actors.iter().zip(parts) {
            if actor.steps.is_empty() {
                continue;
            }
            let steps = order.take_in(part)?;
            let name = actor.name.clone();
            order.record.actors.push(NamedRecords { name, steps });
        }
        let is_over = matches!(order.ending, Ending::Finished | Ending::Deadlock(_));
        if is_over && alone.is_none() && !order.has_halted {
            traffic
                .read_objects_into(&mut order.record, pass, &gate)
                .await?;
            let mut then = Part::default();
            let run = sequence.run(&race.then, scope.after_actors(), &mut then.progress);
            then.halt = run.await.err();
            order.has_finished_then = then.progress.steps.len() == race.then.len();
            order.record.then = order.take_in(then)?;
        }
        order.record.noise = pass.known_noise();
        order.bystanders = traffic.bystanders;
        order.accesses = traffic.accesses;
        Ok(order)
    }
}

/// The programs that are actors. Their requests pass the gate until this is dropped.
struct SeatedPrograms(Vec<Arc<Caller>>);

impl SeatedPrograms {
    fn new(pass: &Pass<'_>, race: &Race, gate: &Arc<Gate>) -> Self {
        let mut callers = Vec::new();
        for (&actor, ProgramActor { program, silence }) in &race.programs {
            let Some((cluster, caller)) = pass.running_program(program) else {
                gate.mark_done(actor);
                continue;
            };
            gate.mark_program(actor, silence.map_or(USUAL_SILENCE, |it| it.0));
            let gate = gate.clone();
            caller.set_hold(Some(Arc::new(Seat {
                gate,
                actor,
                cluster,
            })));
            callers.push(caller);
        }
        Self(callers)
    }
}

impl Drop for SeatedPrograms {
    fn drop(&mut self) {
        for caller in &self.0 {
            caller.set_hold(None);
        }
    }
}

/// Runs the actors side by side. It is the conductor that says when the order is over.
async fn act(
    sequence: Sequence<'_>,
    race: &Race,
    scope: Scope<'_>,
    alone: Option<usize>,
    gate: &Arc<Gate>,
    parts: &mut [Part],
) -> Infallible {
    let mut actors = Vec::new();
    for (index, (actor, part)) in race.actors.iter().zip(parts).enumerate() {
        if race.programs.contains_key(&index) {
            continue;
        }
        actors.push(async move {
            if alone.is_none_or(|only| only == index) {
                let scope = scope.of_actor(gate, index);
                let run = sequence.run(&actor.steps, scope, &mut part.progress);
                part.halt = run.await.err();
            }
            gate.mark_done(index);
        });
    }
    join_all(actors).await;
    std::future::pending().await
}

impl Order {
    fn new(race: &Race, moves: &[Move], ending: Ending) -> Self {
        let names = race.actor_names();
        let mut deadlock = Vec::new();
        if let Ending::Deadlock(waiting) = &ending {
            for (actor, goal) in waiting {
                deadlock.push((names[*actor].clone(), goal.clone()));
            }
        }
        let record = OrderRecord {
            moves: moves.iter().map(|it| it.access.token(&names)).collect(),
            deadlock,
            ..OrderRecord::default()
        };
        Self {
            record,
            ending,
            accesses: BTreeSet::new(),
            bystanders: BTreeSet::new(),
            unmet: Vec::new(),
            missed_captures: Vec::new(),
            has_finished_then: false,
            has_halted: false,
        }
    }

    /// Takes over a part's problems, and returns its steps.
    fn take_in(&mut self, part: Part) -> Result<Vec<StepRecord>, ClusterError> {
        match part.halt {
            Some(Halt::Environment(error)) => return Err(error),
            Some(Halt::Failed) => self.has_halted = true,
            Some(Halt::GaveUp(missed)) => self.missed_captures.extend(missed),
            None => {}
        }
        self.unmet.extend(part.progress.unmet);
        Ok(part.progress.steps)
    }
}
