//! What the steps of a scenario say about a program, wherever they stand.

use std::collections::BTreeSet;

use super::{
    Scenario, Step,
    context::PROGRAM,
    source::Problem,
    verbs::{Action, Sweep, Wait},
};

impl Step {
    pub(crate) fn waits_for_exit_of(&self, program: &str) -> bool {
        matches!(&self.action, Action::Wait(wait) if matches!(&**wait, Wait::Exit(name) if name == program))
    }
}

impl Scenario {
    /// A fault or a route may name a program before it starts, so these names are checked last.
    pub(super) fn check_program_names(&self) -> Result<(), Problem> {
        let mut started = Vec::new();
        for step in self.all_steps() {
            if let Action::Start(start) = &step.action {
                started.push(&start.name);
            }
        }
        for step in self.all_steps().filter(|step| !step.has_references()) {
            let name = match &step.action {
                Action::Fault(fault) => fault.matcher.program.as_ref(),
                Action::Route(route) => route.program.as_ref(),
                _ => None,
            };
            if let Some(name) = name.filter(|name| !started.contains(name)) {
                return Err(Problem::unknown(PROGRAM, name, &started).or_at(step.span));
            }
        }
        Ok(())
    }

    /// Whether each shard can take some of its sweeps' points. No shard could tell alone that an
    /// expected finding is gone.
    pub(crate) fn is_split_by_points(&self) -> bool {
        let mut has_sweep = false;
        for step in self.all_steps() {
            if let Action::Sweep(sweep) = &step.action {
                if sweep.options.only.is_some() || Sweep::wanted_findings(&step.expect) != Some(0) {
                    return false;
                }
                has_sweep = true;
            }
        }
        has_sweep
    }

    pub(crate) fn waits_for_exit_of(&self, program: &str) -> bool {
        self.all_steps().any(|step| step.waits_for_exit_of(program))
    }

    /// Two passes whose programs listen on the same one cannot run at once.
    pub(crate) fn fixed_ports(&self) -> BTreeSet<u16> {
        let ports = self.all_steps().filter_map(|step| match &step.action {
            Action::Route(route) => route.port,
            Action::AdmissionWebhook(webhook) => webhook.port,
            Action::ConversionWebhook(webhook) => webhook.port,
            _ => None,
        });
        ports.map(u16::from).collect()
    }

    pub(crate) fn rotates_token_of(&self, program: &str) -> bool {
        self.all_steps().any(|step| match &step.action {
            Action::Fault(fault) => fault.rotate_token.as_deref() == Some(program),
            _ => false,
        })
    }
}
