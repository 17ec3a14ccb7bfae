//! One order of a race, on real clusters.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::future::join_all;
use serde_json::Value;

use super::{
    Session,
    sequence::{self, Halt, Log, Scope},
};
use crate::{
    cluster::ClusterError,
    race::{Access, Act, Ending, Gate, Move, Plan, conduct},
    scenario::{Span, verbs::Race},
    support::Locked,
    transcript::{Entry, Masks, Outcome, describe_object},
};

const ACTOR_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Order {
    pub moves: Vec<Move>,
    pub ending: Ending,
    pub seen: Vec<Access>,
    /// One for each actor, then one for `then`.
    pub logs: Vec<Log>,
    /// Whether a step could not be finished.
    pub has_halted: bool,
    /// What orders are grouped by.
    pub outcome: Entry,
    pub masks: Masks,
    /// Each fault, and whether it fired.
    pub faults: Vec<(Span, bool)>,
}

/// Which actors take part, and which of their requests are held.
pub(super) struct Cast {
    pub only: Option<usize>,
    pub holds: Arc<dyn Fn(&Access) -> bool + Send + Sync>,
}

pub(super) async fn run(
    session: &Session<'_>,
    race: &Race,
    scope: Scope<'_>,
    cast: Cast,
    plan: Plan<'_>,
) -> Result<Order, Halt> {
    let mut controlled = BTreeSet::new();
    for (index, stage) in session.stages.iter().enumerate() {
        controlled.extend(
            stage
                .proxy
                .controllers()
                .objects()
                .await
                .into_iter()
                .map(|object| (index, object)),
        );
    }
    let holds = cast.holds.clone();
    let gate = Gate::new(race.actors.len(), controlled, move |access| holds(access));
    let mut logs = vec![Log::default(); race.actors.len()];
    let (moves, ending, has_halted) = {
        let gate = &gate;
        let halts = std::sync::Mutex::new(Vec::new());
        let halted = &halts;
        let act = race.actors.iter().zip(&mut logs).enumerate().map(
            |(index, ((_, steps), log))| async move {
                if cast.only.is_none_or(|only| only == index)
                    && let Err(halt) =
                        sequence::run(session, steps, scope.racing(Some((gate, index))), log).await
                {
                    halted.locked().push(halt);
                }
                gate.mark_done(index);
            },
        );
        let actors = async {
            join_all(act.collect::<Vec<_>>()).await;
            std::future::pending().await
        };
        let (moves, ending) = tokio::select! {
            ended = conduct(gate, plan, scope.timeout().unwrap_or(ACTOR_LIMIT)) => ended,
            never = actors => never,
        };
        gate.close();
        let mut has_halted = false;
        for halt in std::mem::take(&mut *halted.locked()) {
            match halt {
                Halt::Environment(error) => return Err(error.into()),
                Halt::Failed => has_halted = true,
                Halt::GaveUp => {}
            }
        }
        (moves, ending, has_halted)
    };

    let mut order = Order {
        moves,
        ending,
        seen: gate.seen(),
        logs,
        has_halted,
        outcome: Entry::new(),
        masks: Masks::default(),
        faults: Vec::new(),
    };
    if cast.only.is_none()
        && !has_halted
        && matches!(order.ending, Ending::Finished | Ending::Deadlock(_))
    {
        let objects = contested_objects(session, &gate, &order.seen, &*cast.holds).await?;
        let mut then = Log::default();
        match sequence::run(session, &race.then, scope.racing(None), &mut then).await {
            Err(Halt::Environment(error)) => return Err(error.into()),
            result => order.has_halted = matches!(result, Err(Halt::Failed)),
        }
        order.masks = session.masks().clone();
        order.outcome = describe(race, &order, objects, &then);
        order.logs.push(then);
    }
    Ok(order)
}

/// The state that each contested object ended in.
async fn contested_objects(
    session: &Session<'_>,
    gate: &Gate,
    seen: &[Access],
    holds: &(dyn Fn(&Access) -> bool + Send + Sync),
) -> Result<Entry, ClusterError> {
    let mut objects = Entry::new();
    for ((cluster, key), path) in gate.written() {
        let accesses = || {
            seen.iter()
                .filter(|access| access.cluster == cluster && access.object == key)
        };
        // An object that others only wait for is a signal, not a prize.
        let is_signal = accesses().any(|access| access.act == Act::Wait)
            && accesses()
                .filter(|access| access.act != Act::Wait)
                .map(|access| access.actor)
                .collect::<BTreeSet<_>>()
                .len()
                == 1;
        if is_signal || !accesses().any(holds) {
            continue;
        }
        let object = session.stages[cluster]
            .cluster
            .direct
            .look(path)
            .await
            .map_err(ClusterError::Reach)?;
        let state = object.map_or("absent".into(), |mut object| {
            // How many writes it took is the order, not its outcome.
            object["metadata"]["generation"] = 1.into();
            Value::from(describe_object(&object, &session.masks()))
        });
        let place = if session.stages.len() > 1 {
            format!(" on {}", session.scenario.clusters[cluster].name)
        } else {
            String::new()
        };
        objects.insert(session.masks().text(&format!("{key}{place}")), state);
    }
    Ok(objects)
}

fn describe(race: &Race, order: &Order, objects: Entry, then: &Log) -> Entry {
    // Whether a success was 200 or 201 is the order too.
    let result = |outcome: &Outcome| -> Value {
        if outcome.succeeded() {
            return format!("{} → ok", order.masks.text(&outcome.asked)).into();
        }
        Outcome {
            details: Entry::new(),
            ..outcome.clone()
        }
        .entry(&order.masks)
        .into()
    };
    let results = race.actors.iter().zip(&order.logs).map(|((name, _), log)| {
        (
            name.clone(),
            log.outcomes.iter().map(result).collect::<Value>(),
        )
    });
    let mut entry = Entry::from_iter([("actors".to_owned(), results.collect())]);
    if let Ending::Deadlock(waiting) = &order.ending {
        entry.insert(
            "deadlock".into(),
            waiting
                .iter()
                .map(|(actor, goal)| (race.actors[*actor].0.clone(), order.masks.text(goal)))
                .collect(),
        );
    }
    if !objects.is_empty() {
        entry.insert("objects".into(), objects.into());
    }
    if !then.entries.is_empty() {
        entry.insert(
            "then".into(),
            then.entries.iter().cloned().map(Value::from).collect(),
        );
    }
    entry
}
