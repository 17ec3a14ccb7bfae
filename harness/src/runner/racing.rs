//! `race`: runs the orders, groups them by outcome, and judges the lot.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::{
    judge::unmet_checks,
    order::{self, Cast, Order},
    passes::Passes,
    sequence::{Halt, Scope},
    session::never_fired,
};
use crate::{
    race::{Ending, Next, Plan, Search},
    scenario::{
        Problem, Span, Step,
        expect::{Condition, OrderClaim},
        verbs::Race,
    },
    transcript::Entry,
};

const MAX_RESTARTS: usize = 25;

/// The orders that ended alike.
struct Group {
    /// The shortest of them.
    example: Vec<String>,
    orders: usize,
    outcome: Entry,
}

/// What is kept of the orders so far.
#[derive(Default)]
struct Findings {
    groups: Vec<Group>,
    unmet: Vec<Problem>,
    /// The `sometimes` claims that some order has met, by position.
    met: BTreeSet<Span>,
    /// Each fault, and whether it has fired in any order.
    faults: BTreeMap<Span, bool>,
}

fn names(race: &Race) -> Vec<&str> {
    race.actors.iter().map(|(name, _)| name.as_str()).collect()
}

fn claims(step: &Step) -> impl Iterator<Item = (&OrderClaim, bool)> {
    step.expect
        .checks()
        .flat_map(|check| match &check.condition {
            Condition::Always(claims) => claims.0.iter().map(|claim| (claim, true)).collect(),
            Condition::Sometimes(claims) => claims.0.iter().map(|claim| (claim, false)).collect(),
            _ => Vec::new(),
        })
}

impl<'a> Passes<'a> {
    pub(super) async fn race(
        &mut self,
        step: &Step,
        race: &Race,
        scope: Scope<'a>,
        entry: &mut Entry,
    ) -> Result<(), Halt> {
        entry.insert(
            "do".into(),
            format!("race {}", names(race).join(" against ")).into(),
        );
        let (mut findings, mut search) =
            (Findings::default(), Search::new(race.max_orders, race.seed));
        self.is_racing = true;
        let given = &self.harness.focus.order;
        let result = if given.is_empty() {
            self.explore(step, race, scope, &mut search, &mut findings)
                .await
        } else {
            self.follow(step, race, scope, given, &mut findings).await
        };
        self.is_racing = false;
        self.log.unmet.append(&mut findings.unmet);
        result?;

        let orders: usize = findings.groups.iter().map(|group| group.orders).sum();
        let searched = match (given.is_empty(), search.is_partial()) {
            (false, _) => "only the order that was asked for".to_owned(),
            (_, false) => format!(
                "complete, {orders} order{}",
                if orders == 1 { "" } else { "s" }
            ),
            (_, true) => format!(
                "PARTIAL: {0} runs did not cover every order, so {0} more were sampled with seed {1}",
                race.max_orders, race.seed
            ),
        };
        entry.insert("search".into(), searched.into());
        if given.is_empty() {
            self.log.unmet.extend(findings.judge_whole(step));
        }
        findings.groups.sort_by(|a, b| a.example.cmp(&b.example));
        let describe = |Group {
                            example,
                            orders,
                            outcome,
                        }: Group| {
            let head = [
                ("orders".to_owned(), orders.into()),
                ("shortest".to_owned(), example.clone().into()),
            ];
            let replay = (!example.is_empty())
                .then(|| ("replay".to_owned(), self.replay_flags(&example).into()));
            head.into_iter()
                .chain(replay)
                .chain(outcome)
                .collect::<Value>()
        };
        entry.insert(
            "outcomes".into(),
            findings.groups.into_iter().map(describe).collect(),
        );
        Ok(())
    }

    fn replay_flags(&self, tokens: &[String]) -> String {
        let arms = self
            .arms
            .iter()
            .map(|arm| format!("--arm {} ", shlex::try_quote(arm).unwrap_or_default()));
        format!("{}--order {}", arms.collect::<String>(), tokens.join(","))
    }

    async fn pass(
        &mut self,
        race: &Race,
        scope: Scope<'a>,
        cast: Cast,
        plan: Plan<'_>,
    ) -> Result<Order, Halt> {
        self.renew().await?;
        let harness = self.harness;
        let (session, _) = self.begin().await?;
        let mut order = harness
            .unless_interrupted(order::run(&session, race, scope, cast, plan))
            .await?;
        // A fault may rightly fire in some orders only, so faults are judged over all of them.
        order.logs[0].unmet.extend(session.finish(false));
        order.faults = session.ended_faults();
        Ok(order)
    }

    async fn explore(
        &mut self,
        step: &Step,
        race: &Race,
        scope: Scope<'a>,
        search: &mut Search,
        findings: &mut Findings,
    ) -> Result<(), Halt> {
        for actor in 0..race.actors.len() {
            let alone = self
                .pass(
                    race,
                    scope,
                    Cast {
                        only: Some(actor),
                        holds: Arc::new(|_| false),
                    },
                    Plan::Alone,
                )
                .await?;
            search.learn(alone.seen);
        }
        let mut restarts = 0;
        loop {
            let contested = search.contested().clone();
            let cast = Cast {
                only: None,
                holds: Arc::new(move |access| contested.contains(access)),
            };
            let order = self.pass(race, scope, cast, Plan::Search(search)).await?;
            match search.finish_run(order.seen.iter().cloned()) {
                Next::StartOver if restarts == MAX_RESTARTS => {
                    let problem = Problem::at(
                        step.span,
                        "every order contests an object that no earlier one did",
                    );
                    return Err(self.log.halt(
                        problem.help("requests are told apart by their objects' names, so those cannot be generated"),
                    ));
                }
                Next::StartOver => (restarts, *findings) = (restarts + 1, Findings::default()),
                Next::Another => self.record(step, race, order, findings)?,
                Next::Done => return self.record(step, race, order, findings),
            }
        }
    }

    async fn follow(
        &mut self,
        step: &Step,
        race: &Race,
        scope: Scope<'a>,
        tokens: &[String],
        findings: &mut Findings,
    ) -> Result<(), Halt> {
        let (held, actors): (_, Vec<String>) = (
            tokens.to_vec(),
            race.actors.iter().map(|(name, _)| name.clone()).collect(),
        );
        let holds = move |access: &crate::race::Access| {
            held.contains(&access.token(&actors.iter().map(String::as_str).collect::<Vec<_>>()))
        };
        let mut order = self
            .pass(
                race,
                scope,
                Cast {
                    only: None,
                    holds: Arc::new(holds),
                },
                Plan::Given(tokens, &names(race)),
            )
            .await?;
        if order.moves.len() < tokens.len()
            && matches!(order.ending, Ending::Finished | Ending::Deadlock(_))
        {
            order.ending = Ending::Diverged;
        }
        self.record(step, race, order, findings)
    }

    fn record(
        &self,
        step: &Step,
        race: &Race,
        order: Order,
        findings: &mut Findings,
    ) -> Result<(), Halt> {
        let actors = names(race);
        let tokens: Vec<String> = order
            .moves
            .iter()
            .map(|made| order.masks.text(&made.access.token(&actors)))
            .collect();
        let mut problems: Vec<Problem> = order
            .logs
            .iter()
            .flat_map(|log| log.unmet.clone())
            .collect();
        order
            .faults
            .iter()
            .for_each(|(span, has_fired)| *findings.faults.entry(*span).or_default() |= has_fired);
        let stop = match &order.ending {
            Ending::Redundant => return Ok(()),
            Ending::TimedOut(running) => {
                let running: Vec<_> = running.iter().map(|&actor| actors[actor]).collect();
                Some(format!(
                    "timed out: {} neither finished nor came to a contested request or a `wait`",
                    running.join(" and ")
                ))
            }
            Ending::Endless => Some(format!(
                "an order went on for {} requests; use `wait` instead of polling `{}`",
                tokens.len(),
                tokens.last().map_or("", String::as_str)
            )),
            Ending::Diverged => {
                Some("the actors did not make the request that this order has next".to_owned())
            }
            Ending::Deadlock(waiting) if !race.allow_deadlock => {
                let waiting: Vec<_> = waiting
                    .iter()
                    .map(|(actor, goal)| format!("{}: {goal}", actors[*actor]))
                    .collect();
                problems.push(Problem::at(
                    step.span,
                    format!("deadlock\n{}", waiting.join("\n")),
                ));
                None
            }
            Ending::Finished | Ending::Deadlock(_) => None,
        };
        let is_over = stop.is_some() || order.has_halted;
        problems.extend(stop.map(|message| Problem::at(step.span, message)));

        for (claim, is_always) in claims(step).filter(|_| !is_over) {
            let index = claim
                .actor
                .as_ref()
                .and_then(|name| actors.iter().position(|actor| actor == name))
                .unwrap_or(actors.len());
            let is_stuck = matches!(&order.ending, Ending::Deadlock(waiting) if waiting.iter().any(|(actor, _)| *actor == index));
            let log = &order.logs[index];
            let first_failure = log
                .outcomes
                .iter()
                .find(|outcome| claim.actor.is_some() && !outcome.succeeded());
            let unmet = match first_failure.or(log.outcomes.last().filter(|_| !is_stuck)) {
                Some(outcome) => unmet_checks(&claim.checks, claim.span, outcome, &order.masks),
                None => vec![Problem::at(
                    claim.span,
                    "the steps that this is about did not finish",
                )],
            };
            if is_always {
                problems.extend(unmet);
            } else if unmet.is_empty() {
                findings.met.insert(claim.span);
            }
        }
        for problem in problems {
            if !findings
                .unmet
                .iter()
                .any(|known| known.span() == problem.span())
            {
                findings.unmet.push(
                    if tokens.is_empty() || matches!(order.ending, Ending::Endless) {
                        problem
                    } else {
                        problem.help(format!(
                            "in the order that `{}` replays",
                            self.replay_flags(&tokens)
                        ))
                    },
                );
            }
        }
        if is_over {
            return Err(Halt::Failed);
        }
        findings.add(tokens, order.outcome);
        Ok(())
    }
}

impl Findings {
    fn add(&mut self, tokens: Vec<String>, outcome: Entry) {
        let Some(group) = self
            .groups
            .iter_mut()
            .find(|group| group.outcome == outcome)
        else {
            return self.groups.push(Group {
                example: tokens,
                orders: 1,
                outcome,
            });
        };
        group.orders += 1;
        if (tokens.len(), &tokens) < (group.example.len(), &group.example) {
            group.example = tokens;
        }
    }

    /// The expectations that are about all the orders together.
    fn judge_whole(&self, step: &Step) -> Vec<Problem> {
        let miscounted = step
            .expect
            .checks()
            .filter_map(|check| match check.condition {
                Condition::Outcomes(wanted) if wanted != self.groups.len() => Some(Problem::at(
                    check.span,
                    format!("expected {wanted} outcomes\ngot {}", self.groups.len()),
                )),
                _ => None,
            });
        let never =
            claims(step).filter(|(claim, is_always)| !is_always && !self.met.contains(&claim.span));
        let idle = self
            .faults
            .iter()
            .filter(|(_, has_fired)| !**has_fired)
            .map(|(span, _)| never_fired(*span));
        miscounted
            .chain(idle)
            .chain(never.map(|(claim, _)| {
                Problem::at(claim.span, "expected this to hold in at least one order")
            }))
            .collect()
    }
}
