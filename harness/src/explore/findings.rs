//! What is kept of a race's orders: they are judged, and grouped by their outcomes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{order::Order, sequence::Halt};
use crate::{
    record::{Bystander, OrderRecord, Outcome, OutcomeGroup, StepRecord, judge::Judge},
    scenario::{
        Problem, Span, Step,
        expect::{Condition, Expect, OrderClaim},
        verbs::Race,
    },
    schedule::Ending,
    steps::{Arrangement, PassEnd},
    transcript::{self, Masks, OrderEnding},
};

pub(super) struct Findings<'a> {
    step: &'a Step,
    race: &'a Race,
    /// The arms that lead to the race.
    arms: Vec<String>,
    masks: Masks,
    groups: Vec<Group>,
    /// At most one for each place in the scenario.
    pub unmet: Vec<Problem>,
    /// The `sometimes` claims that some order has met.
    met: BTreeSet<Span>,
    /// Each with whether it was met in any order. It need not be in all.
    arrangements: BTreeMap<Arrangement, bool>,
    /// The steps that were judged in some order, and the captures that got a value in one.
    reached: BTreeSet<Span>,
    missed_captures: BTreeMap<Option<Span>, Problem>,
    pub bystanders: BTreeSet<Bystander>,
}

struct Group {
    record: OutcomeGroup,
    /// What an order must render as to belong here.
    outcome: OrderEnding,
    shortest_tokens: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum HowOften {
    Always,
    Sometimes,
}

fn claims(step: &Step) -> Vec<(&OrderClaim, HowOften)> {
    let mut all = Vec::new();
    for check in step.expect.checks() {
        let (claims, how_often) = match &check.condition {
            Condition::Always(claims) => (claims, HowOften::Always),
            Condition::Sometimes(claims) => (claims, HowOften::Sometimes),
            _ => continue,
        };
        all.extend(claims.0.iter().map(|claim| (claim, how_often)));
    }
    all
}

/// The failures of an actor's first step that has any, or else the outcomes of its last step, or
/// of the last under `then`. There are none if that step did not run.
fn subject_of<'o>(claim: &OrderClaim, order: &'o Order) -> Vec<&'o Outcome> {
    let record = &order.record;
    let Some(actor) = record
        .actors
        .iter()
        .find(|it| claim.actor.as_ref() == Some(&it.name))
    else {
        let last = outcomes_by_step(&record.then).pop();
        return if order.has_finished_then {
            last.unwrap_or_default()
        } else {
            Vec::new()
        };
    };
    let mut steps = outcomes_by_step(&actor.steps);
    if let Some(failed) = steps
        .iter()
        .find(|step| step.iter().any(|it| !it.succeeded()))
    {
        return failed
            .iter()
            .copied()
            .filter(|it| !it.succeeded())
            .collect();
    }
    if record.deadlock.iter().any(|(name, _)| *name == actor.name) {
        return Vec::new();
    }
    steps.pop().unwrap_or_default()
}

fn outcomes_by_step(steps: &[StepRecord]) -> Vec<Vec<&Outcome>> {
    let steps = steps.iter().flat_map(StepRecord::flatten);
    let steps = steps.filter(|step| !step.outcomes().is_empty());
    steps
        .map(|step| step.outcomes().iter().map(|it| &it.outcome).collect())
        .collect()
}

impl<'a> Findings<'a> {
    pub fn new(step: &'a Step, race: &'a Race, arms: Vec<String>, masks: Masks) -> Self {
        Self {
            step,
            race,
            arms,
            masks,
            groups: Vec::new(),
            unmet: Vec::new(),
            met: BTreeSet::new(),
            arrangements: BTreeMap::new(),
            reached: BTreeSet::new(),
            missed_captures: BTreeMap::new(),
            bystanders: BTreeSet::new(),
        }
    }

    pub fn clear(&mut self) {
        *self = Self {
            bystanders: std::mem::take(&mut self.bystanders),
            ..Self::new(self.step, self.race, self.arms.clone(), self.masks.clone())
        };
    }

    /// Fails if the order could not be played to its end.
    pub fn add(&mut self, order: Order, end: PassEnd) -> Result<(), Halt> {
        self.reached.extend(end.reached);
        self.bystanders.extend(&order.bystanders);
        let missed = order.missed_captures.iter();
        self.missed_captures
            .extend(missed.map(|it| (it.span(), it.clone())));
        for (arrangement, is_met) in end.arrangements {
            *self.arrangements.entry(arrangement).or_default() |= is_met;
        }
        if order.ending == Ending::Redundant {
            return Ok(());
        }
        let tokens = transcript::order_tokens(&order.record, &self.masks);
        let is_whole =
            !order.has_halted && matches!(order.ending, Ending::Finished | Ending::Deadlock(_));
        let mut problems = order.unmet.clone();
        if let Some(message) = self.complaint(&order, &tokens) {
            problems.push(Problem::at(self.step.span, message));
        }
        if is_whole {
            problems.extend(self.judge_claims(&order));
        }
        for mut problem in problems {
            if self.unmet.iter().any(|it| it.span() == problem.span()) {
                continue;
            }
            if !tokens.is_empty() && order.ending != Ending::Endless {
                let flags = transcript::replay_flags(&self.arms, &tokens);
                problem = problem.help(format!("in the order that `{flags}` replays"));
            }
            self.unmet.push(problem);
        }
        if !is_whole {
            return Err(Halt::Failed);
        }
        self.group(Arc::new(order.record), tokens);
        Ok(())
    }

    /// What is wrong with how an order ended, if anything is.
    fn complaint(&self, order: &Order, tokens: &[String]) -> Option<String> {
        Some(match &order.ending {
            Ending::TimedOut(running) => {
                let names = running.iter().map(|&it| self.race.actors[it].name.as_str());
                let names = Vec::from_iter(names).join(" and ");
                format!(
                    "timed out: {names} neither finished nor came to a contested request or a `wait`"
                )
            }
            Ending::Endless => format!(
                "an order went on for {} requests; use `wait` instead of polling `{}`",
                tokens.len(),
                tokens.last().map_or("", String::as_str)
            ),
            Ending::Diverged => {
                "the actors did not make the request that this order has next".into()
            }
            Ending::Deadlock(_) if !self.race.allow_deadlock => {
                let waiting = order.record.deadlock.iter();
                let lines = waiting.map(|(actor, goal)| format!("{actor}: {goal}"));
                format!("deadlock\n{}", Vec::from_iter(lines).join("\n"))
            }
            Ending::Deadlock(_) | Ending::Finished | Ending::Redundant => return None,
        })
    }

    /// Returns what `always` finds wrong with the order, and notes what it meets of `sometimes`.
    fn judge_claims(&mut self, order: &Order) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (claim, how_often) in claims(self.step) {
            let unmet = self.judge_claim(claim, order);
            if how_often == HowOften::Always {
                problems.extend(unmet);
            } else if unmet.is_empty() {
                self.met.insert(claim.span);
            }
        }
        problems
    }

    /// It must hold for each of the outcomes that it is about.
    fn judge_claim(&self, claim: &OrderClaim, order: &Order) -> Vec<Problem> {
        let outcomes = subject_of(claim, order);
        if outcomes.is_empty() {
            let message = "the steps that this is about did not finish";
            return vec![Problem::at(claim.span, message)];
        }
        let masks = self.masks.knowing(&order.record.noise);
        let as_shown = &|text: &str| masks.output(text);
        let unmet = |outcome| {
            Judge { outcome, as_shown }
                .checks(&claim.checks, claim.span)
                .unmet
        };
        outcomes.into_iter().flat_map(unmet).collect()
    }

    fn group(&mut self, order: Arc<OrderRecord>, tokens: Vec<String>) {
        let outcome = OrderEnding::of(&order, &self.masks);
        let left_out = transcript::left_out(&order, &self.masks);
        let Some(group) = self.groups.iter_mut().find(|it| it.outcome == outcome) else {
            let record = OutcomeGroup {
                orders: 1,
                first: order.clone(),
                shortest: order,
                left_out: [left_out].into(),
            };
            self.groups.push(Group {
                record,
                outcome,
                shortest_tokens: tokens,
            });
            return;
        };
        group.record.orders += 1;
        group.record.left_out.insert(left_out);
        if (tokens.len(), &tokens) < (group.shortest_tokens.len(), &group.shortest_tokens) {
            group.record.shortest = order;
            group.shortest_tokens = tokens;
        }
    }

    /// The expectations that are about all the orders together.
    pub fn judge_all_orders(&self) -> Vec<Problem> {
        let mut problems = self.never_reached();
        let found = self.groups.len();
        for check in self.step.expect.checks() {
            if let Condition::Outcomes(wanted) = check.condition
                && wanted != found
            {
                let message = format!("expected {wanted} outcomes\ngot {found}");
                problems.push(Problem::at(check.span, message));
            }
        }
        for (arrangement, is_met) in &self.arrangements {
            if !is_met {
                problems.push(arrangement.never_met());
            }
        }
        for (claim, how_often) in claims(self.step) {
            if how_often == HowOften::Sometimes && !self.met.contains(&claim.span) {
                let message = "expected this to hold in at least one order";
                problems.push(Problem::at(claim.span, message));
            }
        }
        problems
    }

    /// An actor may stop short in some orders. What it gets to in none has not been checked.
    fn never_reached(&self) -> Vec<Problem> {
        let mut problems: Vec<Problem> = self.missed_captures.values().cloned().collect();
        problems.retain(|it| it.span().is_none_or(|span| !self.reached.contains(&span)));
        for step in self.step.flatten().into_iter().skip(1) {
            if let Expect::Cases(_, span) = step.expect
                && !self.reached.contains(&step.span)
            {
                problems.push(Problem::at(
                    span,
                    "no order got this far, so this was never checked",
                ));
            }
        }
        problems
    }

    pub fn into_groups(self) -> Vec<OutcomeGroup> {
        self.groups.into_iter().map(|group| group.record).collect()
    }
}
