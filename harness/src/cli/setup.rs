//! From the flags and `skewer.yaml` to the tools and the minors that a command works with.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{
    args::{BackendName, ClusterArgs},
    signals::cancel_on_signal,
    stop::Stop,
};
use crate::{
    cluster::{Backend, kind},
    explore::Runner,
    model::{Minor, Selection},
    report::Terminal,
    scenario::{Problem, Project},
    support::{blocking, scratch},
    testbed::Pool,
    tools::{ToolSettings, Tools, pinned_minors},
};

pub(super) struct Setup {
    pub tools: Arc<Tools>,
    pub minors: Vec<Minor>,
    backend: Backend,
}

impl Setup {
    pub async fn new(args: &ClusterArgs, terminal: &Arc<Terminal>) -> Result<Self, Stop> {
        Self::with(ToolSettings::from_env(), args, terminal).await
    }

    /// For `fetch`, which tries every source, whatever earlier runs have found.
    pub async fn for_fetching(args: &ClusterArgs, terminal: &Arc<Terminal>) -> Result<Self, Stop> {
        let settings = ToolSettings {
            searches_again: true,
            ..ToolSettings::from_env()
        };
        Self::with(settings, args, terminal).await
    }

    async fn with(
        settings: ToolSettings,
        args: &ClusterArgs,
        terminal: &Arc<Terminal>,
    ) -> Result<Self, Stop> {
        let project = Project::find()?;
        let settings = ToolSettings {
            folders: args.bin_dir.clone(),
            clients: project.clients,
            etcd: project.etcd,
            ..settings
        };
        let listener = terminal.clone();
        let tools = Tools::new(settings, move |event| listener.on_fetch(event));
        tools.check_folders().await.map_err(Stop::environment)?;
        let minors = match &args.k8s {
            Some(Selection::These(minors)) => minors.clone(),
            Some(Selection::All) => pinned_minors(),
            None => match (tools.minor_of_folders().await, project.kubernetes) {
                (Some(minor), _) => vec![minor],
                (None, Some(minors)) => minors,
                (None, None) => Vec::from_iter(pinned_minors().pop()),
            },
        };
        let pinned = pinned_minors();
        let unpinned = minors.iter().filter(|it| !pinned.contains(it));
        let unpinned = Vec::from_iter(unpinned.map(Minor::to_string)).join(", ");
        if !unpinned.is_empty() {
            terminal.note(format!("this release of skewer was not tested on Kubernetes {unpinned}, and pins no servers for it"));
        }
        Ok(Self {
            tools: Arc::new(tools),
            minors,
            backend: args.backend(args.backend),
        })
    }

    /// For a command that works on one version. Of those in `skewer.yaml` it is the newest.
    pub fn only_minor(&self, args: &ClusterArgs, command: &str) -> Result<Minor, Problem> {
        match self.minors.iter().max() {
            Some(newest) if self.minors.len() == 1 || args.k8s.is_none() => Ok(*newest),
            _ => Err(Problem::new(format!(
                "`{command}` takes one version in --k8s"
            ))),
        }
    }

    /// A runner that keeps up to `capacity` clusters warm.
    pub fn runner(&self, capacity: usize) -> Runner {
        Runner::new(Pool::new(
            self.tools.clone(),
            self.backend.clone(),
            capacity,
        ))
    }
}

/// Makes signals cancel `interrupt`, and removes what killed runs left behind.
pub(super) async fn before_booting(
    interrupt: &CancellationToken,
    backend: BackendName,
) -> Result<(), Stop> {
    cancel_on_signal(interrupt.clone()).map_err(Stop::environment)?;
    blocking(scratch::sweep).await;
    // If Docker is out of reach, the first boot says so.
    if backend == BackendName::Kind
        && let Err(error) = kind::sweep().await
    {
        tracing::debug!(%error, "Docker was not swept");
    }
    Ok(())
}
