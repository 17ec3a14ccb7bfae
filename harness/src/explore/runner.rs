//! From a scenario to the record of its run.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Listener, Room,
    passes::{Passes, conclude},
    scope::Scope,
    sequence::{Halt, Progress, Sequence},
};
use crate::{
    cluster::ClusterError,
    model::{Minor, SecretValue, Shard},
    record::{ProgramLog, RunRecord},
    scenario::{ClusterSpec, Problem, Scenario, verbs::Requirement},
    steps::{Pass, client_for},
    support::machine,
    testbed::{Lease, Pool},
    tools::Need,
    transcript::Masks,
};

pub(crate) struct Runner {
    pub pool: Arc<Pool>,
    /// Get new testbeds for every pass instead of resetting them.
    pub is_fresh: bool,
    pub focus: Focus,
    /// Leave the programs of the last pass running, until the lease ends.
    pub keeps_programs: bool,
    /// What all sweeps share.
    pub room: Room,
    /// The part of their points that sweeps try, where they can be split.
    pub shard: Option<Shard>,
}

/// The part of a scenario to play, if not all of it.
#[derive(Default)]
pub(crate) struct Focus {
    pub arms: Vec<String>,
    pub order: Vec<String>,
}

impl Focus {
    pub fn is_set(&self) -> bool {
        !self.arms.is_empty() || !self.order.is_empty()
    }
}

impl Runner {
    pub fn new(pool: Pool) -> Self {
        Self {
            room: Room::of_machine(machine::cores(), &pool.backend),
            shard: None,
            pool: Arc::new(pool),
            is_fresh: false,
            focus: Focus::default(),
            keeps_programs: false,
        }
    }

    /// Why the scenario cannot run at this minor, if it cannot.
    pub fn reason_to_skip(&self, scenario: &Scenario, minor: Minor) -> Option<String> {
        if let Some(range) = &scenario.kubernetes
            && !scenario.is_pinned()
            && !range.contains(minor)
        {
            return Some(format!("it is for Kubernetes {range}"));
        }
        let mut specs = scenario.clusters.iter().map(|cluster| &cluster.spec);
        let refusal = specs.find_map(|spec| self.pool.backend.refusal(spec));
        let mut needs = self.needs(scenario, minor).into_iter();
        refusal
            .map(str::to_owned)
            .or_else(|| needs.find_map(|need| self.pool.tools.lack_of(need)))
    }

    /// Every binary that the scenario will run.
    pub fn needs(&self, scenario: &Scenario, minor: Minor) -> BTreeSet<Need> {
        let mut needs = BTreeSet::new();
        for (spec, minor) in control_planes(scenario, minor) {
            needs.extend(self.pool.backend.needs(spec, minor));
        }
        let versions = &self.pool.tools.settings.clients;
        let requirements = scenario.requirements();
        needs.extend(requirements.filter_map(|it| client_for(&it, versions)));
        needs
    }

    /// Testbeds for the scenario's clusters. Those that pin no version get `minor`.
    pub async fn lease(&self, scenario: &Scenario, minor: Minor) -> Result<Lease, ClusterError> {
        let fetch = self.fetch(scenario, minor);
        self.pool.unless_interrupted(fetch).await?;
        let specs = scenario.clusters.iter().map(|cluster| &cluster.spec);
        let wanted = specs.map(|spec| (spec.clone(), spec.version.unwrap_or(minor)));
        Lease::new(&self.pool, wanted.collect()).await
    }

    /// Gets binaries and images before any step's clock starts.
    async fn fetch(&self, scenario: &Scenario, minor: Minor) -> Result<(), ClusterError> {
        let Pool { backend, tools, .. } = &*self.pool;
        let planes = control_planes(scenario, minor).into_iter();
        let minors: BTreeSet<Minor> = planes.map(|(_, minor)| minor).collect();
        backend.prepare(&minors, tools).await?;
        tools.get_all(self.needs(scenario, minor)).await?;
        Ok(())
    }

    /// Runs the scenario on testbeds that are new, or reset to that.
    pub async fn run(&self, scenario: &Scenario, minor: Minor) -> Result<RunRecord, ClusterError> {
        let mut lease = self.lease(scenario, minor).await?;
        let record = self.play(scenario, &mut lease, &|_| ()).await;
        lease.end(record).await
    }

    /// The lease may get other testbeds on the way.
    pub async fn play(
        &self,
        scenario: &Scenario,
        lease: &mut Lease,
        listener: Listener<'_>,
    ) -> Result<RunRecord, ClusterError> {
        let mut passes = Passes::new(self, scenario, lease, listener);
        let (steps, result) = passes.play(&scenario.steps, Scope::of(scenario)).await;
        let Passes {
            unmet,
            secrets,
            programs,
            ..
        } = passes;
        record_of(
            scenario,
            Progress { steps, unmet },
            secrets,
            &programs,
            result,
        )
    }

    /// Runs the steps on a lease of one plain cluster, as it is.
    pub async fn play_in_place(
        &self,
        scenario: &Scenario,
        lease: &Lease,
    ) -> Result<RunRecord, ClusterError> {
        let mut progress = Progress::default();
        let has_fork = scenario.steps.iter().any(|step| step.action.is_fork());
        if has_fork || !matches!(&scenario.clusters[..], [it] if it.spec == ClusterSpec::default())
        {
            let problem = Problem::new(format!("{} needs clusters of its own", scenario.name()));
            progress.unmet.push(problem.help("use `Harness::replay`"));
            return record_of(scenario, progress, BTreeSet::new(), &[], Err(Halt::Failed));
        }
        for testbed in lease.testbeds() {
            testbed.start_log().await?;
        }
        let pass = Pass::new(scenario, lease.testbeds(), &self.pool.tools).await?;
        let masks = &Masks::of(scenario);
        let sequence = Sequence {
            pass: &pass,
            masks,
            listener: &|_| (),
        };
        let work = sequence.run(&scenario.steps, Scope::of(scenario), &mut progress);
        let result = pass.unless_a_server_dies(work).await;
        let mut end = pass.end(false).await;
        let programs = std::mem::take(&mut end.logs);
        let secrets = end.noise.secrets().into_iter().collect();
        if result.is_ok() {
            conclude(&mut progress.unmet, end, masks);
        } else {
            progress.unmet.splice(..0, end.crashes);
        }
        record_of(scenario, progress, secrets, &programs, result)
    }
}

fn record_of(
    scenario: &Scenario,
    progress: Progress,
    secrets: BTreeSet<SecretValue>,
    programs: &[ProgramLog],
    result: Result<(), Halt>,
) -> Result<RunRecord, ClusterError> {
    if let Err(Halt::Environment(error)) = result {
        return Err(error);
    }
    let masks = Masks::of(scenario).hiding(&secrets);
    let unmet = progress.unmet.into_iter();
    let unmet = unmet.map(|it| it.reworded(|text| masks.without_secrets(text)));
    Ok(RunRecord {
        steps: progress.steps,
        unmet: unmet.map(|it| scenario.place(it)).collect(),
        is_complete: result.is_ok(),
        programs: programs
            .iter()
            .map(|it| it.reworded(|text| masks.without_secrets(text)))
            .collect(),
        secrets,
    })
}

/// Each cluster at the minor that it starts on, and at those that it may be upgraded to.
fn control_planes(scenario: &Scenario, asked: Minor) -> Vec<(&ClusterSpec, Minor)> {
    let mut planes = Vec::new();
    for spec in scenario.clusters.iter().map(|cluster| &cluster.spec) {
        planes.push((spec, spec.version.unwrap_or(asked)));
        for requirement in scenario.requirements() {
            if let Requirement::ControlPlane(minor) = requirement {
                planes.push((spec, minor));
            }
        }
    }
    planes
}
