//! What the steps of one pass over a scenario share.

use std::{collections::BTreeSet, io, sync::Mutex, time::SystemTime};

use futures::{FutureExt, future::select_all};

use super::{
    background::{Background, Unjudged},
    fault::{FaultUse, Faults},
};
use crate::{
    actors::Workspace,
    cluster::ClusterError,
    model::{KnownNoise, Noise, NoiseLog},
    record::{AsShown, judge::Judge},
    scenario::{Problem, Scenario, Span, Variables},
    support::Locked,
    testbed::Testbed,
    tools::Tools,
};

pub(crate) struct Pass<'a> {
    pub scenario: &'a Scenario,
    /// One for each of the scenario's clusters.
    pub testbeds: &'a [Testbed],
    pub began: SystemTime,
    pub variables: Mutex<Variables>,
    pub noise: NoiseLog,
    /// The steps that were judged, and the captures that got a value.
    pub reached: Mutex<BTreeSet<Span>>,
    pub(super) tools: &'a Tools,
    /// Before `workspace`, so that a drop kills the programs before it removes their files.
    pub(super) background: Background,
    pub(super) workspace: Workspace,
    pub(super) faults: Faults,
}

/// What is known only once a pass is over.
pub(crate) struct PassEnd {
    /// The background programs that failed. They explain whatever else went wrong.
    pub crashes: Vec<Problem>,
    pub faults: Vec<FaultUse>,
    pub reached: BTreeSet<Span>,
    pub noise: NoiseLog,
    background: Vec<Unjudged>,
}

impl PassEnd {
    /// The expectations of background programs that did not hold.
    pub fn judge_background(&self, as_shown: AsShown<'_>) -> Vec<Problem> {
        let unmet = |Unjudged {
                         outcome,
                         expect,
                         minor,
                     }: &Unjudged| {
            Judge { outcome, as_shown }
                .expectation(expect, *minor)
                .unmet
        };
        self.background.iter().flat_map(unmet).collect()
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
            noise.add(Noise::Port(testbed.cluster.direct.address().port().into()));
        }
        let machine = rustix::system::uname().nodename().to_string_lossy().into();
        noise.add(Noise::MachineName(machine));
        Ok(Self {
            workspace: Workspace::new(&scenario.files.folder, &noise).await?,
            scenario,
            testbeds,
            began: SystemTime::now(),
            variables: Mutex::default(),
            reached: Mutex::default(),
            background: Background::default(),
            noise,
            tools,
            faults: Faults::default(),
        })
    }

    pub fn known_noise(&self) -> KnownNoise {
        for testbed in self.testbeds {
            testbed.learn_from_proxy(&self.noise);
        }
        self.noise.so_far()
    }

    /// The lines of the steps whose background programs have not exited.
    pub fn running_in_background(&self) -> Vec<usize> {
        let steps = self.background.still_running().into_iter();
        steps.map(|step| self.scenario.source.line(step)).collect()
    }

    /// A server's death ends the work at once, and overrules whatever the work came to.
    pub async fn unless_a_server_dies<T, E: From<ClusterError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let clusters = self.testbeds.iter().map(|testbed| &testbed.cluster);
        let deaths = select_all(clusters.clone().map(|it| it.until_a_server_dies().boxed()));
        let result = tokio::select! {
            result = work => result,
            (death, ..) = deaths => return Err(death.into()),
        };
        for cluster in clusters {
            cluster.check_alive().await?;
        }
        result
    }

    /// Stops the background programs and lifts the proxy's rules.
    pub async fn end(self) -> PassEnd {
        let (crashes, background) = self.background.stop().await;
        self.workspace.close().await;
        for testbed in self.testbeds {
            testbed.learn_from_proxy(&self.noise);
        }
        PassEnd {
            crashes,
            background,
            faults: self.faults.lift_rules(self.testbeds),
            reached: std::mem::take(&mut self.reached.locked()),
            noise: self.noise,
        }
    }
}
