//! Replays one scenario from boot to shut-down.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::{join_all, try_join_all};
use tokio_util::sync::CancellationToken;

use super::{
    Stage,
    passes::Passes,
    pool::Pool,
    sequence::{Halt, Log, Scope},
};
use crate::{
    cluster::{Backend, ClusterError},
    model::Minor,
    scenario::{ClusterSpec, Problem, Project, Scenario, verbs::Action},
    steps,
    tools::{Need, ToolSettings, Tools},
    transcript,
};

/// The environment failed: a download, a boot, Docker or the clean-up.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] ClusterError);

// `unwrap` and `?` in a user's test print Debug, and should show the explanation.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// What a scenario did.
#[derive(Debug)]
pub struct Replay {
    pub(crate) transcript: String,
    pub(crate) unmet: Vec<Problem>,
    /// Whether the last step was reached.
    pub(crate) is_complete: bool,
    pub(crate) draws: Vec<String>,
}

impl Replay {
    pub(super) fn of(
        scenario: &Scenario,
        result: Result<(), Halt>,
        log: Log,
    ) -> Result<Self, ClusterError> {
        if let Err(Halt::Environment(error)) = result {
            return Err(error);
        }
        let unmet = log
            .unmet
            .into_iter()
            .map(|problem| problem.within(&scenario.source))
            .collect();
        Ok(Self {
            transcript: transcript::render(scenario, &log.entries),
            unmet,
            is_complete: result.is_ok(),
            draws: log.draws,
        })
    }

    /// The masked transcript: the body of a snapshot.
    pub fn transcript(&self) -> &str {
        &self.transcript
    }

    /// The expectations that did not hold, and what stopped the scenario if anything did.
    pub fn unmet(&self) -> &[Problem] {
        &self.unmet
    }
}

/// Boots clusters and replays scenarios on them.
pub struct Harness {
    pub(crate) tools: Arc<Tools>,
    pub(crate) backend: Backend,
    pub(crate) interrupt: CancellationToken,
    pool: Pool,
    /// Boot new clusters for every pass instead of resetting.
    pub(crate) is_fresh: bool,
    pub(crate) focus: Focus,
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

impl Harness {
    /// A harness that uses the process back end and the clients pinned by the nearest `skewer.yaml`.
    pub fn new() -> Result<Self, Problem> {
        let settings = ToolSettings {
            clients: Project::find()?.clients,
            ..ToolSettings::from_env()
        };
        Ok(Self::of(Tools::new(settings, |_| ()), Backend::default()))
    }

    /// Uses kind nodes instead of processes. `node_image` names a local image, in which `{minor}`
    /// stands for the version; without it, the official `kindest/node` is pulled.
    pub fn on_kind(self, node_image: Option<&str>) -> Self {
        Self {
            backend: Backend::kind(node_image),
            ..self
        }
    }

    /// Keeps up to this many clusters between replays, until [`Harness::shut_down`]. They live on the
    /// runtime that booted them, so tests that share the harness must share a runtime too.
    pub fn keeping_warm(self, clusters: usize) -> Self {
        Self {
            pool: Pool::new(clusters),
            ..self
        }
    }

    pub(crate) fn of(tools: Tools, backend: Backend) -> Self {
        Self {
            tools: Arc::new(tools),
            backend,
            interrupt: CancellationToken::new(),
            pool: Pool::default(),
            is_fresh: false,
            focus: Focus::default(),
        }
    }

    /// Why the scenario cannot run at this minor, if it cannot.
    pub fn reason_to_skip(&self, scenario: &Scenario, minor: Minor) -> Option<String> {
        if let Some(range) = scenario
            .kubernetes
            .as_ref()
            .filter(|_| !scenario.is_pinned() && !scenario.runs_at(Some(minor)))
        {
            return Some(format!("it is for Kubernetes {range}"));
        }
        scenario
            .clusters
            .iter()
            .find_map(|cluster| self.backend.refusal(&cluster.spec))
            .map(str::to_owned)
    }

    /// Runs the scenario on clusters that are new, or reset to that. Those that pin no version get `minor`.
    pub async fn replay(&self, scenario: &Scenario, minor: Minor) -> Result<Replay, Error> {
        Ok(self.replay_or_break(scenario, minor).await?)
    }

    /// Stops the clusters that are kept warm.
    pub async fn shut_down(&self) -> Result<(), Error> {
        Ok(shut_down(self.pool.drain()).await?)
    }

    pub(crate) async fn replay_or_break(
        &self,
        scenario: &Scenario,
        minor: Minor,
    ) -> Result<Replay, ClusterError> {
        let mut stages = self.boot(scenario, minor).await?;
        let replay = self.play(scenario, minor, &mut stages).await;
        if replay.is_err() {
            stages.iter().for_each(Stage::spoil);
        }
        self.release(stages).await?;
        replay
    }

    /// Every binary that the scenario will run.
    pub(crate) fn needs(&self, scenario: &Scenario, minor: Minor) -> BTreeSet<Need> {
        let mut needs = BTreeSet::new();
        for cluster in &scenario.clusters {
            needs.extend(
                minors_of(scenario, &cluster.spec, minor)
                    .flat_map(|minor| self.backend.needs(&cluster.spec, minor)),
            );
        }
        needs.extend(
            scenario
                .all_steps()
                .flat_map(|step| steps::needs(&step.action, &self.tools.settings.clients)),
        );
        needs
    }

    pub(super) async fn boot(
        &self,
        scenario: &Scenario,
        minor: Minor,
    ) -> Result<Vec<Stage>, ClusterError> {
        // Before any step's clock starts.
        let fetch = async {
            let minors: BTreeSet<_> = scenario
                .clusters
                .iter()
                .flat_map(|cluster| minors_of(scenario, &cluster.spec, minor))
                .collect();
            self.backend.prepare(&minors, &self.tools).await?;
            Ok(try_join_all(
                self.needs(scenario, minor)
                    .into_iter()
                    .map(|need| self.tools.get(need)),
            )
            .await?)
        };
        self.unless_interrupted::<_, ClusterError>(fetch).await?;
        let boots = scenario
            .clusters
            .iter()
            .map(|cluster| self.stage(&cluster.spec, cluster.spec.version.unwrap_or(minor)));
        let (mut stages, mut failure) = (Vec::new(), None);
        for booted in join_all(boots).await {
            match booted {
                Ok(stage) => stages.push(stage),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let Some(error) = failure else {
            return Ok(stages);
        };
        shut_down(stages).await?;
        Err(error)
    }

    pub(super) async fn stage(
        &self,
        spec: &ClusterSpec,
        minor: Minor,
    ) -> Result<Stage, ClusterError> {
        if let Some(stage) = self.pool.take(spec, minor) {
            if stage.reset(None).await {
                stage.proxy.take_log();
                return Ok(stage);
            }
            stage.shut_down().await?;
        }
        Stage::new(
            self.backend
                .boot(spec, minor, &self.tools, &self.interrupt)
                .await?,
            spec,
        )
        .await
    }

    /// Keeps clusters for the next scenario, as far as there is room, and shuts down the rest.
    pub(super) async fn release(&self, stages: Vec<Stage>) -> Result<(), ClusterError> {
        shut_down(self.pool.give(stages)).await
    }

    /// `stages` may be swapped for new ones on the way.
    pub(super) async fn play(
        &self,
        scenario: &Scenario,
        minor: Minor,
        stages: &mut Vec<Stage>,
    ) -> Result<Replay, ClusterError> {
        let (mut passes, mut entries) = (Passes::new(self, scenario, minor, stages), Vec::new());
        let result = passes
            .play(&scenario.steps, Scope::of(scenario), &mut entries)
            .await;
        Replay::of(
            scenario,
            result,
            Log {
                entries,
                ..passes.log
            },
        )
    }

    pub(super) async fn unless_interrupted<T, E: From<ClusterError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.interrupt
            .run_until_cancelled(work)
            .await
            .unwrap_or(Err(ClusterError::Interrupted.into()))
    }
}

pub(super) async fn shut_down(stages: Vec<Stage>) -> Result<(), ClusterError> {
    join_all(stages.into_iter().map(Stage::shut_down))
        .await
        .into_iter()
        .collect()
}

/// The minor that a cluster starts on, and those it may be upgraded to.
fn minors_of(scenario: &Scenario, spec: &ClusterSpec, asked: Minor) -> impl Iterator<Item = Minor> {
    let upgrades = scenario.all_steps().filter_map(|step| {
        if let Action::Upgrade(upgrade) = &step.action {
            Some(upgrade.to)
        } else {
            None
        }
    });
    upgrades.chain([spec.version.unwrap_or(asked)])
}
