//! What the steps of one pass over a scenario share.

use std::{io, sync::Mutex};

use super::fault::{FaultUse, Faults, never_fired};
use crate::{
    actors::Workspace,
    model::{Noise, NoiseLog},
    scenario::{Problem, Scenario, Variables},
    testbed::Testbed,
    tools::Tools,
};

pub(crate) struct Pass<'a> {
    pub scenario: &'a Scenario,
    /// One for each of the scenario's clusters.
    pub testbeds: &'a [Testbed],
    pub variables: Mutex<Variables>,
    pub noise: NoiseLog,
    pub(super) tools: &'a Tools,
    pub(super) workspace: Workspace,
    pub(super) faults: Faults,
}

/// What is known only once a pass is over.
pub(crate) struct PassEnd {
    /// The background programs that failed.
    pub problems: Vec<Problem>,
    pub faults: Vec<FaultUse>,
}

impl PassEnd {
    /// For a pass that ran all its steps, in which a fault that never fired is a problem too.
    pub fn into_problems(mut self) -> Vec<Problem> {
        let idle = self.faults.iter().filter(|fault| !fault.has_fired);
        self.problems.extend(idle.map(|it| never_fired(it.step)));
        self.problems
    }
}

impl<'a> Pass<'a> {
    pub async fn new(
        scenario: &'a Scenario,
        testbeds: &'a [Testbed],
        tools: &'a Tools,
    ) -> io::Result<Self> {
        let noise = NoiseLog::default();
        for testbed in testbeds {
            noise.add(Noise::Host(testbed.cluster.host.name.clone()));
        }
        Ok(Self {
            workspace: Workspace::new(&scenario.files.folder, &noise).await?,
            scenario,
            testbeds,
            variables: Mutex::default(),
            noise,
            tools,
            faults: Faults::default(),
        })
    }

    /// Stops the background programs and lifts the proxy's rules.
    pub async fn end(self) -> PassEnd {
        PassEnd {
            problems: self.workspace.close().await,
            faults: self.faults.lift_rules(self.testbeds),
        }
    }
}
