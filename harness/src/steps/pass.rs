//! What the steps of one pass over a scenario share.

use std::{
    collections::BTreeSet,
    io,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use futures::{FutureExt, future::select_all};
use tokio::time::Instant;

use super::{
    Arrangement,
    background::{Background, Unjudged},
    fault::Faults,
    started::Roster,
};
use crate::{
    actors::Workspace,
    cluster::ClusterError,
    model::{KnownNoise, Noise, NoiseLog},
    proxy::Caller,
    record::{AsShown, ProgramLog, judge::Judge},
    scenario::{Problem, Scenario, Span, Variables},
    support::{Flag, Locked, Poll, PortTurns, blocking},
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
    pub(super) roster: Roster,
    pub(super) workspace: Workspace,
    pub(super) faults: Faults,
    /// Routes and steered workloads, each with whether it has been met.
    pub(super) arranged: Mutex<Vec<(Arrangement, Flag)>>,
    _fixed_ports: PortTurns,
}

/// What is known only once a pass is over.
pub(crate) struct PassEnd {
    /// The background programs that failed. They explain whatever else went wrong.
    pub crashes: Vec<Problem>,
    /// Each with whether it was met.
    pub arrangements: Vec<(Arrangement, bool)>,
    pub logs: Vec<ProgramLog>,
    /// The programs, if they were to be left running. They end when this is dropped.
    pub survivors: Option<Box<dyn Send + Sync>>,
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
            for server in testbed.cluster.servers.iter() {
                noise.add(Noise::Port(server.direct.address().port().into()));
            }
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
            roster: Roster::default(),
            arranged: Mutex::default(),
            _fixed_ports: PortTurns::wait_for(scenario.fixed_ports()).await,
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
        steps.map(|step| self.scenario.line_of(step)).collect()
    }

    /// The cluster and the caller of a started program, if it runs.
    pub fn running_program(&self, name: &str) -> Option<(usize, Arc<Caller>)> {
        self.roster.running(name)
    }

    /// See [`Roster::unasked_exits`].
    pub fn unasked_exits(&self) -> Vec<(String, i32)> {
        self.roster.unasked_exits()
    }

    /// See [`Roster::is_any_in_election`].
    pub fn is_any_in_election(&self, limit: Duration) -> bool {
        self.roster.is_any_in_election(limit)
    }

    /// See [`Roster::forget_activity`].
    pub fn forget_activity(&self) {
        self.roster.forget_activity();
    }

    /// See [`Roster::last_stir`]. It also starts programs again.
    pub async fn last_stir(&self) -> Option<Instant> {
        self.roster.last_stir().await
    }

    /// It is also what starts programs again.
    pub async fn until_a_program_crashes(&self) {
        let mut poll = Poll::new();
        while !self.background.has_crash() && !self.roster.has_crash() {
            poll.pause().await;
        }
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

    /// Lifts the proxy's rules, and stops the programs unless it `keeps_programs`.
    pub async fn end(self, keeps_programs: bool) -> PassEnd {
        let mut background = self.background.conclude(self.scenario).await;
        let mut crashes = self.roster.crashes();
        crashes.append(&mut background.crashes);
        let mut logs = self.roster.logs().await;
        logs.append(&mut background.logs);

        // The programs go before their files, and those before their ports.
        let programs = (
            self.background,
            self.roster,
            self.workspace,
            self._fixed_ports,
        );
        let mut survivors: Option<Box<dyn Send + Sync>> = Some(Box::new(programs));
        if !keeps_programs {
            let programs = survivors.take();
            blocking(|| drop(programs)).await;
        }
        for testbed in self.testbeds {
            testbed.learn_from_proxy(&self.noise);
        }

        let mut arrangements = self.faults.lift_rules(self.testbeds);
        let arranged = self.arranged.locked();
        arrangements.extend(
            arranged
                .iter()
                .map(|(it, is_met)| (*it, is_met.is_raised())),
        );
        PassEnd {
            crashes,
            background: background.unjudged,
            arrangements,
            logs,
            survivors,
            reached: std::mem::take(&mut self.reached.locked()),
            noise: self.noise,
        }
    }
}
