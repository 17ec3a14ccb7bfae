//! What every run of a sweep goes through.

use std::time::Duration;

use crate::{
    explore::{Runner, passes::Passes, prefix::is_all_in_etcd, scope::Scope},
    model::Shard,
    scenario::{
        Problem, Scenario, Step,
        verbs::{Action, Sweep, USUAL_SILENCE},
    },
    transcript::Masks,
};

pub(super) struct Course<'a> {
    pub runner: &'a Runner,
    pub scenario: &'a Scenario,
    pub masks: Masks,
    pub step: &'a Step,
    pub sweep: &'a Sweep,
    pub scope: Scope<'a>,
    /// The steps that lead to the sweep.
    pub prefix: Vec<(&'a Step, Scope<'a>)>,
    /// How many of those a checkpoint can stand for.
    pub in_etcd: usize,
    pub reads_log: bool,
    /// Whether anything acts by itself. If not, there is nothing to wait for.
    pub is_lively: bool,
    pub shard: Option<Shard>,
    /// One for each of the sweep's own steps.
    pub legs: Vec<Leg<'a>>,
}

pub(super) struct Leg<'a> {
    pub step: &'a Step,
    /// Whether requests belong to this step from here on. A program's reaction to a step comes
    /// during the next ones, so those do not count until one has waited for it.
    pub begins_stretch: bool,
    /// If the state is compared after it, how long all must have been silent for that.
    pub check: Option<Duration>,
}

fn only_looks(step: &Step) -> bool {
    matches!(
        step.action,
        Action::Quiet(_)
            | Action::Wait(_)
            | Action::Get(_)
            | Action::List(_)
            | Action::Watch(_)
            | Action::Discovery(_)
            | Action::OpenApi(_)
            | Action::Stored(_)
            | Action::Logs(_)
    )
}

fn leaves_a_program(step: &Step) -> bool {
    matches!(step.action, Action::Start(_)) || step.action.runs_in_background()
}

fn legs(sweep: &Sweep) -> Vec<Leg<'_>> {
    let steps = &sweep.steps;
    let mut legs = Vec::new();
    let mut silence = USUAL_SILENCE;
    for (index, step) in steps.iter().enumerate() {
        let mut looks = steps[..index].iter().rev().take_while(|it| only_looks(it));
        let has_waited = looks.any(|it| matches!(it.action, Action::Quiet(_) | Action::Wait(_)));
        let mut is_checked = index + 1 == steps.len();
        if let Action::Quiet(quiet) = &step.action {
            silence = quiet.silence();
            is_checked = true;
        }
        legs.push(Leg {
            step,
            begins_stretch: index == 0
                || (!only_looks(step) && (has_waited || sweep.options.program.is_none())),
            check: is_checked.then_some(silence),
        });
    }
    legs
}

impl<'a> Course<'a> {
    pub fn new(passes: &Passes<'a>, step: &'a Step, sweep: &'a Sweep, scope: Scope<'a>) -> Self {
        let Passes {
            runner,
            scenario,
            reads_log,
            ..
        } = *passes;
        let prefix = passes.prefix.steps();
        let is_saved = |(step, _): &&(&Step, _)| {
            !reads_log && !runner.is_fresh && is_all_in_etcd(std::slice::from_ref(step))
        };
        let all = prefix.iter().map(|(step, _)| *step).chain([step]);
        let has_programs = all.flat_map(Step::flatten).any(leaves_a_program);
        Self {
            is_lively: has_programs
                || passes.lease.testbeds()[scope.cluster].has_controller_manager(),
            runner,
            scenario,
            masks: passes.masks.clone(),
            step,
            sweep,
            scope,
            in_etcd: prefix.iter().take_while(is_saved).count(),
            prefix,
            reads_log,
            shard: runner.shard.filter(|_| scenario.is_split_by_points()),
            legs: legs(sweep),
        }
    }

    /// The first step from this one on after which the state is compared.
    pub fn next_check(&self, step: usize) -> usize {
        let ahead = self.legs[step..].iter().position(|leg| leg.check.is_some());
        step + ahead.unwrap_or(0)
    }

    /// Only the run of a single point is worth a look under `--keep`.
    pub fn keeps_programs(&self) -> bool {
        self.runner.keeps_programs && self.sweep.options.only.is_some()
    }

    /// How many runs may overlap, if the machine has the room.
    pub fn most_at_once(&self) -> usize {
        if self.keeps_programs() || !self.scenario.fixed_ports().is_empty() {
            return 1;
        }
        self.sweep
            .options
            .parallel
            .map_or(usize::MAX, |it| it.get() as usize)
    }

    /// What a step did to another cluster would be neither harmed nor compared.
    pub fn check_clusters(&self) -> Result<(), Problem> {
        let is_elsewhere = |step: &&Step| {
            let is_other = step
                .cluster
                .as_ref()
                .is_some_and(|it| it.index != self.scope.cluster);
            matches!(step.action, Action::Move(_)) || (is_other && !only_looks(step))
        };
        match self
            .sweep
            .steps
            .iter()
            .flat_map(Step::flatten)
            .find(is_elsewhere)
        {
            Some(step) => {
                let message = "a sweep covers one cluster, and this step acts on another";
                Err(Problem::at(step.span, message)
                    .help("put it before the sweep, or give the sweep that `cluster`"))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::scenario;

    #[test]
    fn a_stretch_lasts_until_a_step_has_waited_for_the_program() {
        let scenario = scenario(
            "steps:
- start: {name: it, command: [it]}
- sweep:
    program: it
    steps:
    - delete: &it {apiVersion: v1, kind: Pod, name: a}
    - get: *it
    - delete: *it
    - quiet: {for: 2s}
    - get: *it
    - delete: *it",
        )
        .unwrap();
        let Action::Sweep(sweep) = &scenario.steps[1].action else {
            panic!()
        };
        let legs = legs(sweep);
        let starts = Vec::from_iter(legs.iter().map(|it| it.begins_stretch));
        assert_eq!(starts, [true, false, false, false, false, true]);
        let checks = Vec::from_iter(legs.iter().map(|it| it.check.map(|it| it.as_secs())));
        assert_eq!(checks, [None, None, None, Some(2), None, Some(2)]);
    }
}
