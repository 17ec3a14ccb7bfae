//! One order of a race, on real clusters.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;

use super::{
    passes::Rest,
    scope::Scope,
    sequence::{Halt, Progress, Sequence},
};
use crate::{
    cluster::ClusterError,
    model::ObjectKey,
    proxy::{Exchange, Follower},
    record::{FinalObject, NamedRecords, OrderRecord, StepRecord},
    scenario::{Problem, verbs::Race},
    schedule::{Access, Act, Ending, Gate, Move, Plan, conduct},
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
}

pub(super) struct Order {
    pub record: OrderRecord,
    pub ending: Ending,
    /// All that the actors did or tried.
    pub accesses: BTreeSet<Access>,
    pub unmet: Vec<Problem>,
    /// Whether a step could not be finished.
    pub has_halted: bool,
}

/// How far an actor, or the `then` steps, got.
#[derive(Default)]
struct Part {
    progress: Progress,
    halt: Option<Halt>,
}

/// What the actors did, as the journals and the gate have it.
#[derive(Default)]
struct Traffic {
    accesses: BTreeSet<Access>,
    /// A URL for each object that was written, by cluster.
    written: BTreeMap<(usize, ObjectKey), String>,
}

impl Rest for OrderPlan<'_> {
    type Output = Order;

    async fn play(self, sequence: Sequence<'_>) -> Result<Order, Halt> {
        let Self {
            race, scope, alone, ..
        } = self;
        let pass = sequence.pass;
        let gate = Gate::new(
            race.actors.len(),
            controlled_objects(pass).await,
            self.holds,
        );
        let followers = follow_actors(pass);

        let mut parts: Vec<Part> = race.actors.iter().map(|_| Part::default()).collect();
        let (moves, ending) = tokio::select! {
            ended = conduct(&gate, self.plan, self.limit) => ended,
            never = act(sequence, race, scope, alone, &gate, &mut parts) => match never {},
        };
        gate.close();
        let traffic = Traffic::of(&gate, &followers);

        let mut order = Order::new(race, &moves, ending);
        for (actor, part) in race.actors.iter().zip(parts) {
            let steps = order.take_in(part)?;
            let name = actor.name.clone();
            order.record.actors.push(NamedRecords { name, steps });
        }
        let is_over = matches!(order.ending, Ending::Finished | Ending::Deadlock(_));
        if is_over && alone.is_none() && !order.has_halted {
            order.record.objects = traffic.final_objects(pass, &gate).await?;
            let mut then = Part::default();
            let run = sequence.run(&race.then, scope.after_actors(), &mut then.progress);
            then.halt = run.await.err();
            order.record.then = order.take_in(then)?;
        }
        order.record.noise = pass.noise.so_far();
        order.accesses = traffic.accesses;
        Ok(order)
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

async fn controlled_objects(pass: &Pass<'_>) -> BTreeSet<(usize, ObjectKey)> {
    let mut controlled = BTreeSet::new();
    for (cluster, testbed) in pass.testbeds.iter().enumerate() {
        for object in testbed.controllers.objects().await {
            controlled.insert((cluster, object));
        }
    }
    controlled
}

/// One for each cluster.
fn follow_actors(pass: &Pass<'_>) -> Vec<Follower> {
    let is_an_actors = |it: &Exchange| it.caller.as_ref().is_some_and(|it| it.actor.is_some());
    let journals = pass.testbeds.iter().map(|it| it.proxy.journal());
    journals.map(|it| it.follow(is_an_actors)).collect()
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
            unmet: Vec::new(),
            has_halted: false,
        }
    }

    /// Takes over a part's problems, and returns its steps.
    fn take_in(&mut self, part: Part) -> Result<Vec<StepRecord>, ClusterError> {
        match part.halt {
            Some(Halt::Environment(error)) => return Err(error),
            Some(Halt::Failed) => self.has_halted = true,
            Some(Halt::GaveUp) | None => {}
        }
        self.unmet.extend(part.progress.unmet);
        Ok(part.progress.steps)
    }
}

impl Traffic {
    fn of(gate: &Arc<Gate>, followers: &[Follower]) -> Self {
        let mut traffic = Self::default();
        traffic.accesses.extend(gate.waits());
        for (cluster, follower) in followers.iter().enumerate() {
            for exchange in follower.take() {
                if let Some(access) = gate.access_of(cluster, &exchange) {
                    traffic.add(access, &exchange);
                }
            }
        }
        traffic
    }

    fn add(&mut self, access: Access, exchange: &Exchange) {
        if let Some(call) = &exchange.call
            && access.writes()
            && !call.object.is_collection()
        {
            // The least URL, so that the version an object is shown at does not depend on the
            // order.
            let path = call.object_path();
            let key = (access.cluster, call.object.clone());
            let least = self.written.entry(key).or_insert_with(|| path.clone());
            if path < *least {
                *least = path;
            }
        }
        self.accesses.insert(access);
    }

    /// The state that each contested object ended in.
    async fn final_objects(
        &self,
        pass: &Pass<'_>,
        gate: &Gate,
    ) -> Result<Vec<FinalObject>, ClusterError> {
        let clusters = &pass.scenario.clusters;
        let mut objects = Vec::new();
        for ((cluster, key), path) in &self.written {
            let is_to_it = |access: &&Access| access.cluster == *cluster && access.object == *key;
            let accesses: Vec<&Access> = self.accesses.iter().filter(is_to_it).collect();
            if is_only_waited_for(&accesses) || !accesses.iter().any(|it| gate.holds(it)) {
                continue;
            }
            let object = pass.testbeds[*cluster].cluster.direct.look(path).await;
            objects.push(FinalObject {
                key: key.clone(),
                cluster: (clusters.len() > 1).then(|| clusters[*cluster].name.clone()),
                object: object.map_err(ClusterError::Reach)?,
            });
        }
        Ok(objects)
    }
}

/// Whether one actor uses an object and the others only wait for it. No order changes how such an
/// object ends, so it is left out of the outcome.
fn is_only_waited_for(accesses: &[&Access]) -> bool {
    let requests = accesses.iter().filter(|access| access.act != Act::Wait);
    let users: BTreeSet<usize> = requests.map(|access| access.actor).collect();
    users.len() == 1 && accesses.iter().any(|access| access.act == Act::Wait)
}
