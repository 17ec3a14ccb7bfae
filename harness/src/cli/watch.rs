//! `skewer run --watch`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::{sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use super::dispatch::Stop;
use crate::{
    report::{Exit, Terminal},
    scenario::{self, FILE_NAME, Scenario, is_by_product},
};

/// An editor's save is several events, which have ended after this much silence.
const SAVE: Duration = Duration::from_millis(50);

pub(super) struct Watcher {
    paths: Vec<PathBuf>,
    inner: RecommendedWatcher,
    folders: BTreeSet<PathBuf>,
    changes: mpsc::UnboundedReceiver<PathBuf>,
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Watcher {
    /// Changes to `outputs` are the run's own.
    pub fn new(paths: &[PathBuf], outputs: Vec<PathBuf>) -> Result<Self, Stop> {
        let (sender, changes) = mpsc::unbounded_channel();
        let inner = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let paths = event
                .into_iter()
                .filter(|event| !event.kind.is_access())
                .flat_map(|event| event.paths);
            paths
                .filter(|path| {
                    !is_by_product(path)
                        && !outputs.iter().any(|output| path.starts_with(real(output)))
                })
                .for_each(|path| drop(sender.send(path)));
        });
        let mut watcher = Self {
            paths: paths.to_vec(),
            inner: inner.map_err(Stop::environment)?,
            folders: BTreeSet::new(),
            changes,
        };
        paths
            .iter()
            .filter(|path| path.exists())
            .try_for_each(|path| watcher.add(path))?;
        Ok(watcher)
    }

    /// A file is watched through its folder, since editors replace files.
    fn add(&mut self, path: &Path) -> Result<(), Stop> {
        let path = real(path);
        let folder = if path.is_dir() {
            &path
        } else {
            path.parent().unwrap_or(&path)
        };
        if self.folders.iter().any(|known| folder.starts_with(known)) {
            return Ok(());
        }
        self.folders.insert(folder.to_owned());
        let watched = self.inner.watch(folder, RecursiveMode::Recursive);
        watched.map_err(|error| {
            Stop::environment(format!("cannot watch {}: {error}", folder.display()))
        })
    }

    async fn until_quiet(&mut self) -> BTreeSet<PathBuf> {
        let mut changed = BTreeSet::new();
        while let Ok(Some(path)) = timeout(SAVE, self.changes.recv()).await {
            changed.insert(path);
        }
        changed
    }

    /// Plays the scenarios, and then those whose files change, until interrupted.
    pub async fn run(
        mut self,
        mut due: Vec<Scenario>,
        interrupt: &CancellationToken,
        terminal: &Terminal,
        play: impl AsyncFn(Vec<Scenario>) -> Result<(), Stop>,
    ) -> Result<Exit, Stop> {
        // An echo is a round for changes during the last one, which may have been that round's own doing.
        let (mut changed, mut is_echo) = (BTreeSet::new(), false);
        loop {
            let mut meanwhile = BTreeSet::new();
            if !due.is_empty() {
                due.iter()
                    .flat_map(Scenario::inputs)
                    .try_for_each(|path| self.add(&path))?;
                play(std::mem::take(&mut due)).await?;
                meanwhile = self.until_quiet().await;
                // Or a scenario that writes into its own folder would run for ever.
                meanwhile.retain(|path| !is_echo || path.to_string_lossy().ends_with(FILE_NAME));
                terminal.line("\nWatching for changes. Press Ctrl-C to stop.");
            }
            is_echo = !meanwhile.is_empty();
            if !is_echo {
                let Some(Some(first)) = interrupt.run_until_cancelled(self.changes.recv()).await
                else {
                    return Ok(Exit::Interrupted);
                };
                changed.insert(first);
                changed.extend(self.until_quiet().await);
            } else if interrupt.is_cancelled() {
                return Ok(Exit::Interrupted);
            }
            changed.extend(meanwhile);
            match scenario::load_all(&self.paths) {
                Ok(scenarios) => {
                    let changed = std::mem::take(&mut changed);
                    let is_touched =
                        |input: &PathBuf| changed.iter().any(|path| path.starts_with(real(input)));
                    due = scenarios
                        .into_iter()
                        .filter(|scenario| scenario.inputs().iter().any(is_touched))
                        .collect();
                }
                Err(problems) => problems
                    .iter()
                    .for_each(|problem| terminal.problem(problem)),
            }
        }
    }
}
