//! Where the programs of one pass live, and those of them that run in the background.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use super::{Launch, Program, ProgramError, program::Folders};
use crate::{
    model::{Noise, NoiseLog},
    proxy::{Caller, Proxy},
    scenario::{Problem, Span},
    support::{Locked, Scratch, blocking},
};

pub(crate) struct Workspace {
    /// Each with the step that started it. They come before `scratch`, so that a drop kills them
    /// before it removes their files.
    background: Mutex<Vec<(Span, Program)>>,
    scratch: Scratch,
    /// The scenario's folder, where programs start.
    folder: PathBuf,
    noise: NoiseLog,
}

impl Workspace {
    pub async fn new(folder: &Path, noise: &NoiseLog) -> io::Result<Self> {
        let folder = tokio::fs::canonicalize(folder.join(".")).await?;
        let scratch = blocking(Scratch::new).await?;
        noise.add(Noise::TemporaryFolder(text_of(scratch.path())));
        noise.add(Noise::ScenarioFolder(text_of(&folder)));
        Ok(Self {
            background: Mutex::default(),
            scratch,
            folder,
            noise: noise.clone(),
        })
    }

    /// A name is looked for on the PATH, and a path from the scenario's folder.
    pub fn locate(&self, program: &str) -> PathBuf {
        if program.contains('/') {
            self.folder.join(program)
        } else {
            program.into()
        }
    }

    /// An empty private folder that lasts as long as the workspace.
    pub async fn new_folder(&self) -> io::Result<PathBuf> {
        let parent = self.scratch.path().to_owned();
        let folder = blocking(|| tempfile::tempdir_in(parent)).await?.keep();
        self.noise.add(Noise::TemporaryFolder(text_of(&folder)));
        Ok(folder)
    }

    /// Starts a program whose kubeconfig leads to `proxy`.
    pub async fn start(
        &self,
        launch: Launch,
        proxy: &Proxy,
        caller: Arc<Caller>,
    ) -> Result<Program, ProgramError> {
        let folders = Folders {
            working: self.folder.clone(),
            home: self.scratch.path().join("home"),
            own: self.new_folder().await?,
        };
        launch
            .start(folders, proxy.kubeconfig(&caller), caller)
            .await
    }

    pub fn keep_running(&self, started_at: Span, program: Program) {
        self.background.locked().push((started_at, program));
    }

    /// Stops the background programs and removes their files. One that has failed is a problem.
    pub async fn close(self) -> Vec<Problem> {
        let background = std::mem::take(&mut *self.background.locked());
        let mut problems = Vec::new();
        for (span, mut program) in background {
            if let Some(status) = program.process.exited()
                && status != 0
                && !program.caller.was_signalled()
            {
                let output = program.output.last_lines().await;
                let message =
                    format!("the background program exited with status {status}\n{output}");
                problems.push(Problem::at(span, message));
            }
        }
        blocking(|| drop(self)).await;
        problems
    }
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
