//! Where a test gets its clusters.

use std::sync::{Arc, LazyLock};

use super::{
    Cluster, ClusterSpec, Error, OwnedCluster, Replay, Scenario,
    runtime::OwnRuntime,
    tenancy::{Afterwards, Tenancy},
};
use crate::{
    cluster::Backend,
    explore::Runner,
    model::Minor,
    scenario::{Problem, Project},
    support::machine,
    testbed::Pool,
    tools::{FetchEvent, ToolSettings, Tools},
};

/// Boots clusters, lends them to tests, and replays scenarios on them.
///
/// Its clusters live on a runtime of skewer's own, so tests with a runtime each can share it.
#[derive(Clone)]
pub struct Harness {
    pub(super) runner: Arc<Runner>,
    pub(super) runtime: OwnRuntime,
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
        let runtime = OwnRuntime::get()
            .map_err(|error| Problem::new(format!("cannot start skewer's threads: {error}")))?;
        Ok(Self {
            runner: Arc::new(Runner::new(Pool::new(tools, Backend::default(), 0))),
            runtime,
        })
    }

    /// The one harness that all tests of this process can share. It is [`Harness::new`], keeping
    /// one cluster warm for each core. They are removed when the process ends.
    pub fn shared() -> Result<&'static Self, Problem> {
        static SHARED: LazyLock<Result<Harness, Problem>> =
            LazyLock::new(|| Ok(Harness::new()?.keeping_warm(machine::cores())));
        SHARED.as_ref().map_err(Problem::clone)
    }

    /// Uses kind nodes instead of processes. `node_image` names a local image, in which `{minor}`
    /// stands for the version; without it, the official `kindest/node` is pulled.
    pub fn on_kind(self, node_image: Option<&str>) -> Self {
        self.with_pool(Backend::kind(node_image), self.runner.pool.capacity)
    }

    /// Keeps up to this many clusters between leases and replays, until [`Harness::shut_down`].
    pub fn keeping_warm(self, clusters: usize) -> Self {
        self.with_pool(self.runner.pool.backend.clone(), clusters)
    }

    fn with_pool(&self, backend: Backend, capacity: usize) -> Self {
        let pool = Pool::new(self.runner.pool.tools.clone(), backend, capacity);
        Self {
            runner: Arc::new(Runner::new(pool)),
            runtime: self.runtime,
        }
    }

    /// Lends a cluster that is new, or reset to that. When it is dropped, its clients are cut off
    /// and it is kept warm for the next lease of the same spec, if the harness has room.
    ///
    /// ```no_run
    /// use skewer::{ClusterSpec, Harness, Minor, OwnedCluster};
    ///
    /// #[rstest::fixture]
    /// async fn cluster() -> OwnedCluster {
    ///     let spec = ClusterSpec::new(Minor::new(34));
    ///     Harness::shared().unwrap().lease(&spec).await.unwrap()
    /// }
    /// ```
    pub async fn lease(&self, spec: &ClusterSpec) -> Result<OwnedCluster, Error> {
        let tenancy = Tenancy::begin(self, spec, Afterwards::KeepWarm).await?;
        Ok(Cluster::new(tenancy))
    }

    /// Boots an empty cluster, which is stopped when it is dropped.
    pub async fn start(&self, minor: Minor) -> Result<Cluster<'_>, Error> {
        let tenancy = Tenancy::begin(self, &ClusterSpec::new(minor), Afterwards::Stop).await?;
        Ok(Cluster::new(tenancy))
    }

    /// Why the scenario cannot run at this minor, if it cannot.
    pub fn reason_to_skip(&self, scenario: &Scenario, minor: Minor) -> Option<String> {
        self.runner.reason_to_skip(&scenario.0, minor)
    }

    /// Runs the scenario on clusters that are new, or reset to that. Those that pin no version get
    /// `minor`.
    pub async fn replay(&self, scenario: &Scenario, minor: Minor) -> Result<Replay, Error> {
        let runner = self.runner.clone();
        let scenario = scenario.0.clone();
        let replay = async move { Ok(Replay::of(&scenario, runner.run(&scenario, minor).await?)) };
        self.runtime.run(replay).await
    }

    /// Stops the clusters that are kept warm.
    pub async fn shut_down(&self) -> Result<(), Error> {
        let pool = self.runner.pool.clone();
        let shut_down = async move { pool.shut_down().await };
        Ok(self.runtime.run(shut_down).await?)
    }
}
