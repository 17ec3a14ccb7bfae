//! The testbeds on which a sweep's runs follow one another, and how each is brought to the start.

use super::{course::Course, room::Seat, run::Run};
use crate::{
    api::ApiError,
    cluster::ClusterError,
    explore::{
        Listener,
        scope::Scope,
        sequence::{Halt, Progress, Sequence},
    },
    model::{KnownNoise, Usage},
    proxy::tap::TapMode,
    record::StepRecord,
    scenario::{Problem, Step},
    steps::{Pass, PassEnd},
    testbed::{Lease, TestbedCheckpoint},
};

pub(super) struct Bench {
    /// It has no testbeds before the first run.
    pub lease: Lease,
    is_used: bool,
    /// The state after the first steps, as far as it is all in etcd.
    saved: Option<(Vec<TestbedCheckpoint>, KnownNoise)>,
}

/// Why a sweep cannot go on.
pub(super) enum Stop {
    Unmet(Vec<Problem>),
    Environment(ClusterError),
}

/// What a run does once the steps before the sweep are through.
pub(super) trait Play: Sync {
    type Output: Send;

    fn tap_mode(&self) -> TapMode;

    fn play(&self, run: &Run<'_>) -> impl Future<Output = Result<Self::Output, Stop>> + Send;
}

pub(super) struct Played<T> {
    pub output: Result<T, Stop>,
    /// Of those steps before the sweep that ran.
    pub prefix: Vec<StepRecord>,
    pub end: PassEnd,
    pub usage: Usage,
}

impl From<ClusterError> for Stop {
    fn from(error: ClusterError) -> Self {
        Self::Environment(error)
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        ClusterError::Reach(error).into()
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Unmet(vec![problem])
    }
}

impl Stop {
    /// Adds the likeliest cause of a failure in steps that have passed before.
    pub fn in_later_run(self) -> Self {
        let help = "this passed in the sweep's first run; if the program listens on a fixed port, \
                    its runs cannot overlap, so give the sweep `parallel: 1`";
        match self {
            Self::Unmet(problems) => {
                Self::Unmet(problems.into_iter().map(|it| it.help(help)).collect())
            }
            other => other,
        }
    }
}

/// Runs steps that must all hold.
pub(super) async fn insist(
    sequence: Sequence<'_>,
    steps: &[(&Step, Scope<'_>)],
    records: &mut Vec<StepRecord>,
) -> Result<(), Stop> {
    for &(step, scope) in steps {
        let mut progress = Progress::default();
        let result = sequence
            .run(std::slice::from_ref(step), scope, &mut progress)
            .await;
        records.append(&mut progress.steps);
        match result {
            Err(Halt::Environment(error)) => return Err(error.into()),
            Ok(()) if progress.unmet.is_empty() => {}
            _ => return Err(Stop::Unmet(progress.unmet)),
        }
    }
    Ok(())
}

impl Bench {
    pub fn new(lease: Lease, is_used: bool) -> Self {
        Self {
            lease,
            is_used,
            saved: None,
        }
    }

    /// Takes the testbeds back to what is saved or to their boot, or failing that gets new ones.
    async fn renew(&mut self, course: &Course<'_>) -> Result<(), ClusterError> {
        self.lease.survivors = None;
        let checkpoints = self.saved.as_ref().map(|(checkpoints, _)| &checkpoints[..]);
        let is_ready = !self.lease.testbeds().is_empty()
            && (!self.is_used || (!course.runner.is_fresh && self.lease.reset(checkpoints).await));
        if !is_ready {
            self.saved = None;
            self.lease.replace().await?;
        }
        self.is_used = true;
        if course.reads_log {
            for testbed in self.lease.testbeds() {
                testbed.start_log().await?;
            }
        }
        Ok(())
    }
}

impl Seat<'_> {
    pub fn forget_checkpoint(&mut self) {
        self.bench.saved = None;
    }

    /// One run, after which the bench is spare again.
    pub async fn play<P: Play>(
        mut self,
        course: &Course<'_>,
        play: &P,
        listener: Listener<'_>,
    ) -> Result<Played<P::Output>, ClusterError> {
        let played = Box::pin(self.play_once(course, play, listener)).await;
        self.benches.put_back(self.bench);
        played
    }

    async fn play_once<P: Play>(
        &mut self,
        course: &Course<'_>,
        play: &P,
        listener: Listener<'_>,
    ) -> Result<Played<P::Output>, ClusterError> {
        self.bench.renew(course).await?;
        let Bench { lease, saved, .. } = &mut self.bench;
        let pool = &course.runner.pool;
        // Another sweep may have the port, and need a turn to be done with it.
        if !course.scenario.fixed_ports().is_empty() {
            self.turn.give_up();
        }
        let pass = Pass::new(course.scenario, lease.testbeds(), &pool.tools).await?;
        self.turn.take().await;
        let sequence = Sequence {
            pass: &pass,
            masks: &course.masks,
            listener,
        };
        let testbed = &lease.testbeds()[course.scope.cluster];
        let options = &course.sweep.options;
        let tap = testbed.proxy.tap(
            options.program.clone(),
            play.tap_mode(),
            options.hold(),
            &testbed.cluster.etcd,
        );

        let mut prefix = Vec::new();
        let work = async {
            let (in_etcd, rest) = course.prefix.split_at(course.in_etcd);
            if let Some((_, noise)) = saved {
                noise
                    .to_vec()
                    .into_iter()
                    .for_each(|known| pass.noise.add(known));
            } else if !in_etcd.is_empty() {
                insist(sequence, in_etcd, &mut prefix).await?;
                *saved = lease.checkpoints().await.map(|it| (it, pass.known_noise()));
                // As after a reset. The garbage collector would take 30 s to notice a new CRD.
                lease.restart_controllers().await?;
            }
            insist(sequence, rest, &mut prefix).await?;
            let run = Run::begin(course, sequence, &tap, &self.turn).await?;
            tokio::select! {
                output = play.play(&run) => output,
                never = run.attend() => match never {},
            }
        };
        let work = pass.unless_a_server_dies(Box::pin(work));
        let mut output = pool.unless_interrupted(work).await;

        let mut end = pass.end(course.keeps_programs()).await;
        lease.survivors = end.survivors.take();
        if let Err(Stop::Unmet(problems)) = &mut output {
            problems.splice(..0, end.crashes.clone());
        }
        Ok(Played {
            output,
            prefix,
            end,
            usage: tap.take_usage(),
        })
    }
}
