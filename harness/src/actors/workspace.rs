//! Where the programs of one pass live.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Launch, Program, ProgramError, program::Folders};
use crate::{
    model::{Noise, NoiseLog},
    proxy::{Caller, Proxy},
    support::{Scratch, blocking},
};

pub(crate) struct Workspace {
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
            scratch,
            folder,
            noise: noise.clone(),
        })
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
        mut launch: Launch,
        proxy: &Proxy,
        caller: Arc<Caller>,
    ) -> Result<Program, ProgramError> {
        let working = tokio::fs::canonicalize(self.folder.join(&launch.folder)).await?;
        self.noise.add(Noise::ScenarioFolder(text_of(&working)));
        // A name is looked for on the PATH.
        if text_of(&launch.binary).contains('/') {
            launch.binary = working.join(&launch.binary);
        }
        let folders = Folders {
            working,
            home: self.scratch.path().join("home"),
            own: self.new_folder().await?,
        };
        let address = proxy
            .address_for_program(&caller, launch.keeps_cache)
            .await?;
        let kubeconfig = proxy.kubeconfig_at(address, &caller, launch.login.as_ref());
        if launch.login.is_some() {
            launch
                .provided
                .push(("SKEWER_SERVER", format!("https://{address}")));
        }
        launch.start(folders, kubeconfig, caller).await
    }
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
