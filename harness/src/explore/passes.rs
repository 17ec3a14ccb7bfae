//! A scenario with a `branch`, a `race` or a `sweep` is played in several passes, each from the same start.

use std::collections::BTreeSet;

use futures::{FutureExt, future::BoxFuture};

use super::{
    Listener, Runner,
    prefix::{Prefix, Reused},
    race,
    scope::Scope,
    sequence::{Begun, Halt, Sequence},
    sweep,
};
use crate::{
    cluster::ClusterError,
    model::{KnownNoise, SecretValue},
    record::{NamedRecords, ProgramLog, StepBody, StepRecord},
    scenario::{
        Problem, Scenario, Step,
        verbs::{Action, NamedSteps, Requirement},
    },
    steps::{Pass, PassEnd},
    testbed::Lease,
    transcript::Masks,
};

/// What a pass does once it has replayed the steps that lead to it.
pub(super) trait Rest {
    type Output;

    fn play(
        self,
        sequence: Sequence<'_>,
    ) -> impl Future<Output = Result<Self::Output, Halt>> + Send;
}

struct Nothing;

impl Rest for Nothing {
    type Output = ();

    async fn play(self, _: Sequence<'_>) -> Result<(), Halt> {
        Ok(())
    }
}

/// The expectations of the background programs that did not hold.
pub(super) fn judge_background(end: &PassEnd, masks: &Masks) -> Vec<Problem> {
    let masks = masks.knowing(&end.noise.so_far());
    end.judge_background(&|text| masks.output(text))
}

/// Adds what is wrong at the end of a pass that ran all its steps.
pub(super) fn conclude(unmet: &mut Vec<Problem>, end: PassEnd, masks: &Masks) {
    unmet.extend(judge_background(&end, masks));
    let idle = end.arrangements.iter().filter(|(_, is_met)| !is_met);
    unmet.extend(idle.map(|(arrangement, _)| arrangement.never_met()));
    unmet.splice(..0, end.crashes);
}

pub(super) struct Passes<'a> {
    pub runner: &'a Runner,
    pub scenario: &'a Scenario,
    pub masks: Masks,
    /// The arms that lead here.
    pub arms: Vec<String>,
    /// Of whichever pass.
    pub unmet: Vec<Problem>,
    pub secrets: BTreeSet<SecretValue>,
    pub programs: Vec<ProgramLog>,
    pub lease: &'a mut Lease,
    pub listener: Listener<'a>,
    pub prefix: Prefix<'a>,
    pub reads_log: bool,
    pub are_testbeds_used: bool,
}

impl<'a> Passes<'a> {
    pub fn new(
        runner: &'a Runner,
        scenario: &'a Scenario,
        lease: &'a mut Lease,
        listener: Listener<'a>,
    ) -> Self {
        let mut requirements = scenario.requirements();
        Self {
            runner,
            scenario,
            masks: Masks::of(scenario),
            arms: Vec::new(),
            unmet: Vec::new(),
            secrets: BTreeSet::new(),
            programs: Vec::new(),
            lease,
            listener,
            prefix: Prefix::default(),
            reads_log: requirements.any(|it| it == Requirement::ServerLog),
            are_testbeds_used: false,
        }
    }

    /// Plays `steps` after those on the way here. Gives what they did, and whether they got
    /// through.
    pub fn play(
        &mut self,
        steps: &'a [Step],
        scope: Scope<'a>,
    ) -> BoxFuture<'_, (Vec<StepRecord>, Result<(), Halt>)> {
        async move {
            if let [before @ .., fork] = steps
                && fork.action.is_fork()
            {
                self.prefix.push(before, scope);
                let (record, result) = self.fork(fork, scope.enter(fork)).await;
                let mut records = self.prefix.pop();
                records.push(record);
                return (records, result);
            }
            self.prefix.push(steps, scope);
            let result = self.play_to_the_end().await;
            (self.prefix.pop(), result)
        }
        .boxed()
    }

    async fn fork(&mut self, step: &'a Step, scope: Scope<'a>) -> (StepRecord, Result<(), Halt>) {
        let begun = Begun::new(self.scenario, step, scope, self.listener);
        let earlier = self.unmet.len();
        let (body, result) = match &step.action {
            Action::Branch(branch) => self.branch(&branch.arms, scope).await,
            Action::Race(race) => race::play(self, step, race, scope).await,
            Action::Sweep(sweep) => Box::pin(sweep::play(self, step, sweep, scope)).await,
            other => unreachable!("`{}` is not a fork", other.verb()),
        };
        let record = begun.finish(body, KnownNoise::default(), &self.unmet[earlier..]);
        (record, result)
    }

    async fn branch(
        &mut self,
        arms: &'a [NamedSteps],
        scope: Scope<'a>,
    ) -> (StepBody, Result<(), Halt>) {
        let is_chosen = |arm: &NamedSteps| self.runner.focus.arms.contains(&arm.name);
        let plays_all = !arms.iter().any(is_chosen);
        let due: Vec<_> = arms
            .iter()
            .filter(|it| plays_all || is_chosen(it))
            .collect();
        let mut played = Vec::new();
        for arm in due {
            self.arms.push(arm.name.clone());
            let (steps, result) = self.play(&arm.steps, scope).await;
            self.arms.pop();
            played.push(NamedRecords {
                name: arm.name.clone(),
                steps,
            });
            if result.is_err() {
                return (StepBody::Branch(played), result);
            }
        }
        (StepBody::Branch(played), Ok(()))
    }

    async fn play_to_the_end(&mut self) -> Result<(), Halt> {
        let ((), end) = self.pass(Reused::AllButLast, Nothing).await?;
        conclude(&mut self.unmet, end, &self.masks);
        Ok(())
    }

    /// One pass: the steps that lead here, and then `rest`.
    pub async fn pass<T>(
        &mut self,
        mut reused: Reused,
        rest: impl Rest<Output = T>,
    ) -> Result<(T, PassEnd), Halt> {
        let has_failed_before = !self.unmet.is_empty();
        self.renew_testbeds().await?;
        // The log is no part of a checkpoint.
        if self.reads_log || self.runner.is_fresh {
            reused = Reused::None;
        }
        let pool = &self.runner.pool;
        let pass = Pass::new(self.scenario, self.lease.testbeds(), &pool.tools).await;
        let pass = pass.map_err(ClusterError::from)?;
        let sequence = Sequence {
            pass: &pass,
            masks: &self.masks,
            listener: self.listener,
        };
        let work = async {
            self.prefix
                .replay(sequence, self.lease, reused, &mut self.unmet)
                .await?;
            rest.play(sequence).await
        };
        let work = pass.unless_a_server_dies(Box::pin(work));
        let result = pool.unless_interrupted(work).await;
        let mut end = pass.end(self.runner.keeps_programs).await;
        self.lease.survivors = end.survivors.take();
        if !has_failed_before {
            self.programs = std::mem::take(&mut end.logs);
        }
        self.secrets.extend(end.noise.secrets());
        match result {
            Ok(output) => Ok((output, end)),
            Err(halt) => {
                self.unmet.splice(..0, end.crashes);
                Err(halt)
            }
        }
    }

    /// Takes every testbed back to the checkpoints or to its boot, or failing that gets new ones.
    async fn renew_testbeds(&mut self) -> Result<(), ClusterError> {
        self.lease.survivors = None;
        if self.are_testbeds_used {
            let is_reset =
                !self.runner.is_fresh && self.lease.reset(self.prefix.checkpoints()).await;
            if !is_reset {
                self.prefix.forget_checkpoints();
                self.lease.replace().await?;
            }
        }
        self.are_testbeds_used = true;
        if self.reads_log {
            for testbed in self.lease.testbeds() {
                testbed.start_log().await?;
            }
        }
        Ok(())
    }
}
