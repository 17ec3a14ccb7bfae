//! `skewer run --watch`.

use std::{
    collections::BTreeSet,
    mem,
    path::{Path, PathBuf},
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::{sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use super::stop::Stop;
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
            let Ok(event) = event else { return };
            if event.kind.is_access() {
                return;
            }
            for path in event.paths {
                let is_output = outputs.iter().any(|output| path.starts_with(real(output)));
                if !is_output && !is_by_product(&path) {
                    sender.send(path).ok();
                }
            }
        });
        let mut watcher = Self {
            paths: paths.to_vec(),
            inner: inner.map_err(Stop::environment)?,
            folders: BTreeSet::new(),
            changes,
        };
        for path in paths.iter().filter(|path| path.exists()) {
            watcher.add(path)?;
        }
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

    /// The next save, unless there is an interrupt first.
    async fn next_save(&mut self, interrupt: &CancellationToken) -> Option<BTreeSet<PathBuf>> {
        let first = interrupt.run_until_cancelled(self.changes.recv()).await??;
        let mut changed = self.until_quiet().await;
        changed.insert(first);
        Some(changed)
    }

    /// Plays the scenarios, and then those whose files change, until interrupted.
    pub async fn run(
        mut self,
        mut due: Vec<Scenario>,
        interrupt: &CancellationToken,
        terminal: &Terminal,
        play: impl AsyncFn(Vec<Scenario>) -> Result<Exit, Stop>,
    ) -> Result<Exit, Stop> {
        let mut changed = BTreeSet::new();
        // Whether this round is for changes that were made during the last one.
        let mut is_catching_up = false;
        loop {
            let mut during_round = BTreeSet::new();
            if !due.is_empty() {
                for path in due.iter().flat_map(Scenario::inputs) {
                    self.add(&path)?;
                }
                play(mem::take(&mut due)).await?;
                during_round = self.until_quiet().await;
                // Or a scenario that writes into its own folder would run for ever.
                if is_catching_up {
                    during_round.retain(|path| path.to_string_lossy().ends_with(FILE_NAME));
                }
                terminal.line("\nWatching for changes. Press Ctrl-C to stop.");
            }
            is_catching_up = !during_round.is_empty();
            if is_catching_up {
                changed.extend(during_round);
            } else if let Some(saved) = self.next_save(interrupt).await {
                changed.extend(saved);
            } else {
                return Ok(Exit::Interrupted);
            }
            if interrupt.is_cancelled() {
                return Ok(Exit::Interrupted);
            }
            match scenario::load_all(&self.paths) {
                Ok(scenarios) => due = touched_by(&mem::take(&mut changed), scenarios),
                Err(problems) => {
                    for problem in &problems {
                        terminal.problem(problem);
                    }
                }
            }
        }
    }
}

fn touched_by(changed: &BTreeSet<PathBuf>, mut scenarios: Vec<Scenario>) -> Vec<Scenario> {
    let is_touched = |input: &PathBuf| changed.iter().any(|path| path.starts_with(real(input)));
    scenarios.retain(|scenario| scenario.inputs().iter().any(is_touched));
    scenarios
}
