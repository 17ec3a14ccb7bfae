//! `race`: decides which orders to play, and hands each to the findings.

use super::{
    findings::Findings,
    order::{Holds, Order, OrderPlan},
    passes::{Passes, judge_background},
    prefix::Reused,
    scope::Scope,
    sequence::Halt,
    surroundings::Quotas,
};
use crate::{
    record::{Coverage, RaceRecord, StepBody},
    scenario::{Problem, Step, verbs::Race},
    schedule::{Ending, Next, Plan, Search},
    steps::PassEnd,
};

const MAX_RESTARTS: usize = 25;

struct Racing<'r, 'a> {
    passes: &'r mut Passes<'a>,
    step: &'a Step,
    race: &'a Race,
    scope: Scope<'a>,
    findings: Findings<'a>,
    quotas: Quotas,
}

pub(super) async fn play<'a>(
    passes: &mut Passes<'a>,
    step: &'a Step,
    race: &'a Race,
    scope: Scope<'a>,
) -> (StepBody, Result<(), Halt>) {
    let given = &passes.runner.focus.order;
    let findings = Findings::new(step, race, passes.arms.clone(), passes.masks.clone());
    let mut racing = Racing {
        passes,
        step,
        race,
        scope,
        findings,
        quotas: Quotas::default(),
    };
    let result = if given.is_empty() {
        racing.search().await
    } else {
        racing.follow(given).await
    };

    let Racing {
        passes,
        mut findings,
        ..
    } = racing;
    passes.unmet.append(&mut findings.unmet);
    let mut record = RaceRecord {
        actors: race.actor_names(),
        arms: passes.arms.clone(),
        coverage: None,
        bystanders: std::mem::take(&mut findings.bystanders),
        groups: Vec::new(),
    };
    if let Ok(coverage) = result {
        if given.is_empty() {
            passes.unmet.extend(findings.judge_all_orders());
        }
        record.coverage = Some(coverage);
        record.groups = findings.into_groups();
    }
    (StepBody::Race(record), result.map(drop))
}

impl Racing<'_, '_> {
    async fn search(&mut self) -> Result<Coverage, Halt> {
        let Race {
            max_orders, seed, ..
        } = *self.race;
        let mut search = Search::new(max_orders, seed);
        // A program does nothing alone. It reacts in the others' runs.
        let programs = &self.race.programs;
        for actor in (0..self.race.actors.len()).filter(|it| !programs.contains_key(it)) {
            let (alone, _) = self
                .pass(Some(actor), Box::new(|_| false), Plan::Alone)
                .await?;
            search.learn(alone.accesses);
        }
        let mut restarts = 0;
        loop {
            let contested = search.contested().clone();
            let holds: Holds = Box::new(move |access| contested.contains(access));
            let (order, end) = self.pass(None, holds, Plan::Search(&mut search)).await?;
            let next = search.finish_run(order.accesses.iter().cloned());
            if next == Next::StartOver {
                restarts += 1;
                self.start_over(restarts)?;
                continue;
            }
            self.findings.add(order, end)?;
            if next == Next::Done {
                break;
            }
        }
        if search.is_partial() {
            return Ok(Coverage::Sampled {
                budget: max_orders,
                seed,
            });
        }
        Ok(Coverage::Complete)
    }

    fn start_over(&mut self, restarts: usize) -> Result<(), Halt> {
        if restarts > MAX_RESTARTS {
            let message = "every order contests an object that no earlier one did";
            let help =
                "requests are told apart by their objects' names, so those cannot be generated";
            let problem = Problem::at(self.step.span, message).help(help);
            self.passes.unmet.push(problem);
            return Err(Halt::Failed);
        }
        tracing::info!("more turned out to be contested, so the search starts over");
        self.findings.clear();
        Ok(())
    }

    async fn follow(&mut self, tokens: &[String]) -> Result<Coverage, Halt> {
        let actors = &self.race.actor_names();
        let held = tokens.to_vec();
        let names = actors.clone();
        let holds: Holds = Box::new(move |access| held.contains(&access.token(&names)));
        let (mut order, end) = self
            .pass(None, holds, Plan::Given { tokens, actors })
            .await?;
        let is_over = matches!(order.ending, Ending::Finished | Ending::Deadlock(_));
        if is_over && order.record.moves.len() < tokens.len() {
            order.ending = Ending::Diverged;
        }
        self.findings.add(order, end)?;
        Ok(Coverage::Given)
    }

    async fn pass(
        &mut self,
        alone: Option<usize>,
        holds: Holds,
        plan: Plan<'_>,
    ) -> Result<(Order, PassEnd), Halt> {
        let usual_limit = self.step.action.traits().time_limit;
        let plan = OrderPlan {
            race: self.race,
            scope: self.scope,
            limit: self.scope.timeout.map_or(usual_limit, |limit| limit.0),
            alone,
            holds,
            plan,
            quotas: &mut self.quotas,
        };
        let (mut order, end) = self.passes.pass(Reused::All, plan).await?;
        tracing::debug!(ending = ?order.ending, "played {}", order.record.moves.join(","));
        if !order.has_halted && matches!(order.ending, Ending::Finished | Ending::Deadlock(_)) {
            order
                .unmet
                .extend(judge_background(&end, &self.passes.masks));
        }
        order.unmet.splice(..0, end.crashes.clone());
        Ok((order, end))
    }
}
