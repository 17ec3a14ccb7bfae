//! Replays one scenario from boot to shut-down.

use std::{fmt, sync::Arc};

use crate::{
    cluster::{Backend, ClusterError},
    explore::Runner,
    model::Minor,
    record::RunRecord,
    scenario::{Problem, Project, Scenario},
    testbed::Pool,
    tools::{FetchEvent, ToolSettings, Tools},
    transcript,
};

/// The environment failed: a download, a boot, Docker or the clean-up.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] ClusterError);

// `unwrap` and `?` in a user's test print Debug, and should show the explanation.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a scenario did.
#[derive(Debug)]
pub struct Replay {
    transcript: String,
    unmet: Vec<Problem>,
}

impl Replay {
    pub(super) fn of(scenario: &Scenario, record: RunRecord) -> Self {
        Self {
            transcript: transcript::render(scenario, &record),
            unmet: record.unmet,
        }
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
    pub(super) runner: Runner,
}

impl Harness {
    /// A harness that uses the process back end and the versions pinned by the nearest
    /// `skewer.yaml`.
    pub fn new() -> Result<Self, Problem> {
        let project = Project::find()?;
        let settings = ToolSettings {
            clients: project.clients,
            etcd: project.etcd,
            ..ToolSettings::from_env()
        };
        let tools = Arc::new(Tools::new(settings, |event| {
            if let FetchEvent::Warning(text) = event {
                eprintln!("skewer: warning: {text}");
            }
        }));
        Ok(Self::of(Pool::new(tools, Backend::default(), 0)))
    }

    /// Uses kind nodes instead of processes. `node_image` names a local image, in which `{minor}`
    /// stands for the version; without it, the official `kindest/node` is pulled.
    pub fn on_kind(self, node_image: Option<&str>) -> Self {
        let pool = &self.runner.pool;
        let backend = Backend::kind(node_image);
        Self::of(Pool::new(pool.tools.clone(), backend, pool.capacity))
    }

    /// Keeps up to this many clusters between replays, until [`Harness::shut_down`]. They live on
    /// the runtime that booted them, so tests that share the harness must share a runtime too.
    pub fn keeping_warm(self, clusters: usize) -> Self {
        let pool = &self.runner.pool;
        Self::of(Pool::new(
            pool.tools.clone(),
            pool.backend.clone(),
            clusters,
        ))
    }

    fn of(pool: Pool) -> Self {
        Self {
            runner: Runner::new(pool),
        }
    }

    /// Why the scenario cannot run at this minor, if it cannot.
    pub fn reason_to_skip(&self, scenario: &Scenario, minor: Minor) -> Option<String> {
        self.runner.reason_to_skip(scenario, minor)
    }

    /// Runs the scenario on clusters that are new, or reset to that. Those that pin no version get
    /// `minor`.
    pub async fn replay(&self, scenario: &Scenario, minor: Minor) -> Result<Replay, Error> {
        let record = self.runner.run(scenario, minor).await?;
        Ok(Replay::of(scenario, record))
    }

    /// Stops the clusters that are kept warm.
    pub async fn shut_down(&self) -> Result<(), Error> {
        Ok(self.runner.pool.shut_down().await?)
    }
}
