//! Where a sweep strikes, as the runs without a fault show it. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use http::StatusCode;
use indexmap::IndexMap;
use ring::digest::{SHA256, digest};

use super::{reference::Reference, state::State};
use crate::{
    model::{ApiVerb, Naming, ObjectKey},
    proxy::tap::{Asked, Harm, Sabotage, Seen, Sight, Target, kind_of},
    record::{PointRecord, PointResult, Site},
    scenario::verbs::FaultKind,
};

#[derive(Clone, Debug)]
pub(super) struct Point {
    pub name: String,
    pub fault: Option<FaultKind>,
    /// The index of its step.
    pub step: usize,
    pub aim: Aim,
    /// Whether every run without a fault had it.
    pub is_steady: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Aim {
    /// During the step.
    Sabotage(Sabotage),
    /// After the step: back to before one of the object's deletions, counted from 0.
    TimeTravel(ObjectKey, usize),
    /// After the step: do nothing until the patience ends, to see that the reference was final.
    Linger,
    /// Nothing, and yet a run went another way.
    Chance,
}

impl Point {
    pub fn new(step: usize, aim: Aim) -> Self {
        let number = step + 1;
        let (fault, name) = match &aim {
            Aim::Sabotage(Sabotage::Request(target, harm)) => {
                let (fault, detail) = match harm {
                    Harm::Crash => (FaultKind::Crash, String::new()),
                    Harm::LoseAnswer => (FaultKind::LostAnswer, String::new()),
                    Harm::Fail => (FaultKind::Error, " 500".to_owned()),
                    Harm::Throttle => (FaultKind::Error, " 429".to_owned()),
                    Harm::Conflict => (FaultKind::Error, " 409".to_owned()),
                    Harm::Delay => (FaultKind::Delay, String::new()),
                    Harm::HoldEvents(kind) => (FaultKind::StaleWatch, format!(" of {kind}")),
                };
                (
                    Some(fault),
                    format!("{fault}{detail} in step {number} at {target}"),
                )
            }
            Aim::Sabotage(Sabotage::DropEvents(kind)) => (
                Some(FaultKind::MissedEvents),
                format!("missedEvents of {kind} in step {number}"),
            ),
            Aim::TimeTravel(object, earlier) => {
                let nth = if *earlier == 0 {
                    String::new()
                } else {
                    format!(" #{}", earlier + 1)
                };
                let name = format!(
                    "timeTravel after step {number} to before the deletion of {object}{nth}"
                );
                (Some(FaultKind::TimeTravel), name)
            }
            Aim::Chance => (
                None,
                format!("no fault, but chance, by the end of step {number}"),
            ),
            Aim::Linger => (
                None,
                format!("no fault, but a long wait after step {number}"),
            ),
        };
        Self {
            name,
            fault,
            step,
            aim,
            is_steady: true,
        }
    }

    fn site(&self) -> Site {
        let (occasion, variant) = match &self.aim {
            Aim::Sabotage(Sabotage::Request(target, harm)) => {
                let variant = match harm {
                    Harm::Fail => Some("500"),
                    Harm::Throttle => Some("429"),
                    Harm::Conflict => Some("409"),
                    Harm::HoldEvents(kind) => Some(kind.as_str()),
                    Harm::Crash | Harm::LoseAnswer | Harm::Delay => None,
                };
                (target.to_string(), variant)
            }
            Aim::Sabotage(Sabotage::DropEvents(kind)) => (format!("watch {kind}"), None),
            Aim::TimeTravel(object, 0) => (format!("deletion of {object}"), None),
            Aim::TimeTravel(object, earlier) => {
                (format!("deletion of {object} #{}", earlier + 1), None)
            }
            Aim::Linger => ("a long wait afterwards".to_owned(), None),
            Aim::Chance => ("chance".to_owned(), None),
        };
        Site {
            step: self.step + 1,
            occasion,
            variant: variant.map(str::to_owned),
        }
    }

    pub fn record(&self, result: PointResult) -> PointRecord {
        PointRecord {
            name: self.name.clone(),
            fault: self.fault,
            site: self.site(),
            is_steady: self.is_steady,
            result,
            duration: Duration::ZERO,
        }
    }
}

/// The points of all the runs, in the order in which they first came.
pub(super) fn of(reference: &Reference, faults: &[FaultKind]) -> Vec<Point> {
    let mut points = IndexMap::<String, (Point, BTreeSet<usize>)>::new();
    for (index, run) in reference.runs.iter().enumerate() {
        let mut own = Vec::new();
        for stretch in run.tapped.sights.chunk_by(|a, b| a.0 == b.0) {
            let sights: Vec<&Sight> = stretch.iter().map(|(_, sight)| sight).collect();
            let sabotages = sabotages(&sights, &reference.naming).into_iter();
            own.extend(sabotages.map(|it| Point::new(stretch[0].0, Aim::Sabotage(it))));
        }
        if run.tapped.takes_stale_lists {
            own.extend(time_travels(&run.states, &reference.naming));
        }
        for point in own
            .into_iter()
            .filter(|it| it.fault.is_some_and(|it| faults.contains(&it)))
        {
            points
                .entry(point.name.clone())
                .or_insert((point, BTreeSet::new()))
                .1
                .insert(index);
        }
    }
    let with_steadiness = |(point, runs): (Point, BTreeSet<usize>)| Point {
        is_steady: runs.len() == reference.runs.len(),
        ..point
    };
    points.into_values().map(with_steadiness).collect()
}

pub(super) fn has_a_change(reference: &Reference) -> bool {
    let mut sights = reference.runs.iter().flat_map(|run| &run.tapped.sights);
    sights.any(|(_, sight)| matches!(sight, Sight::Request(seen) if has_changed(seen)))
}

fn has_changed(seen: &Seen) -> bool {
    seen.preview.is_change && seen.code.is_some_and(|code| code.is_success())
}

/// Whether it lost a race with another write, which is chance.
fn is_conflict(seen: &Seen) -> bool {
    let is_create = matches!(&seen.asked, Asked::Call(call) if call.verb == ApiVerb::Create);
    seen.code == Some(StatusCode::CONFLICT) && !is_create
}

/// Those of one step. It leaves out what cannot end differently from another: a request that
/// changes nothing and is repeated with no change in between, and holding back the same events.
/// Discovery and a 429 are the business of the client's library, so a repeated read needs neither.
fn sabotages(sights: &[&Sight], naming: &Naming) -> Vec<Sabotage> {
    let mut all = Vec::new();
    let mut counts = BTreeMap::new();
    let mut since_last_change = BTreeSet::new();
    let mut watched = BTreeSet::new();
    let idle_discovery = idle_discovery(sights);
    for (index, sight) in sights.iter().enumerate() {
        let seen = match sight {
            Sight::Request(seen) => seen,
            Sight::Event(kind) => {
                watched.insert(kind.clone());
                continue;
            }
        };
        let request = seen.asked.in_words(naming);
        if idle_discovery.contains(&request) {
            continue;
        }
        let fields = seen.preview.fields.clone();
        let nth = counts.entry((request.clone(), fields.clone())).or_insert(0);
        *nth += 1;
        let is_repeated = *nth > 1;
        let mut harms = vec![Harm::Fail];
        if has_changed(seen) || !is_repeated {
            harms.push(Harm::Throttle);
        }
        if has_changed(seen) {
            since_last_change.clear();
            harms.extend([Harm::Crash, Harm::LoseAnswer, Harm::Delay]);
            harms.extend(seen.preview.precondition.map(|_| Harm::Conflict));
            harms.extend(
                kinds_to_hold(seen, &sights[index + 1..])
                    .into_iter()
                    .map(Harm::HoldEvents),
            );
        } else if is_conflict(seen)
            || (is_repeated && matches!(seen.asked, Asked::Document(_)))
            || !since_last_change.insert(request.clone())
        {
            continue;
        }
        let target = Target {
            request,
            fields,
            nth: *nth,
        };
        all.extend(
            harms
                .into_iter()
                .map(|harm| Sabotage::Request(target.clone(), harm)),
        );
    }
    all.extend(watched.into_iter().map(Sabotage::DropEvents));
    all
}

/// The discovery of the groups that the step does not use, but for one that stands for them all.
fn idle_discovery(sights: &[&Sight]) -> BTreeSet<String> {
    let asked = sights.iter().filter_map(|sight| match sight {
        Sight::Request(seen) => Some(&seen.asked),
        Sight::Event(_) => None,
    });
    let is_used = |group: &str| {
        asked
            .clone()
            .any(|it| matches!(it, Asked::Call(call) if call.object.group == group))
    };
    let mut idle = BTreeSet::from_iter(asked.clone().filter_map(|it| {
        let Asked::Document(words) = it else {
            return None;
        };
        let (group, _) = words.strip_prefix("GET /apis/")?.split_once('/')?;
        (!is_used(group)).then(|| words.clone())
    }));
    idle.pop_first();
    idle
}

/// The kinds that have an event before the next change, and the write's own, whose event may be late.
fn kinds_to_hold(write: &Seen, later: &[&Sight]) -> BTreeSet<String> {
    let own = match &write.asked {
        Asked::Call(call) => kind_of(&call.object),
        Asked::Document(_) => String::new(),
    };
    let mut kinds = BTreeSet::new();
    let mut is_next_to_it = true;
    for sight in later {
        match sight {
            Sight::Request(seen) => is_next_to_it &= !has_changed(seen),
            Sight::Event(kind) if is_next_to_it || *kind == own => drop(kinds.insert(kind.clone())),
            Sight::Event(_) => {}
        }
    }
    kinds
}

/// One for each deletion, at the first check at which its object is there again.
fn time_travels(states: &BTreeMap<usize, State>, naming: &Naming) -> Vec<Point> {
    let mut steps = IndexMap::new();
    for (&step, state) in states {
        for object in state
            .lives
            .iter()
            .filter(|it| it.died.is_some())
            .map(|it| naming.key(&it.key))
        {
            for earlier in 0..state.undone_deletions(&object, naming).len() {
                steps.entry((object.clone(), earlier)).or_insert(step);
            }
        }
    }
    let point = |((object, earlier), step)| Point::new(step, Aim::TimeTravel(object, earlier));
    steps.into_iter().map(point).collect()
}

/// At most `budget` of the points, and the rest. Whether one is taken turns little on the others.
pub(super) fn sample(points: Vec<Point>, budget: usize, seed: u64) -> (Vec<Point>, Vec<Point>) {
    let rank = |point: &Point| {
        digest(&SHA256, format!("{seed} {}", point.name).as_bytes())
            .as_ref()
            .to_vec()
    };
    let mut ranks: Vec<Vec<u8>> = points.iter().map(rank).collect();
    ranks.sort();
    let first_left_out = ranks.get(budget);
    points
        .into_iter()
        .partition(|point| first_left_out.is_none_or(|it| rank(point) < *it))
}

#[cfg(test)]
mod tests;
