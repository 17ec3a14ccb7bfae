//! One server process and its log file.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::{
    fs::{self, OpenOptions},
    process::Command,
};

use crate::{
    cluster::{ClusterError, flags::Flags},
    support::Supervised,
};

pub(super) struct Server {
    name: &'static str,
    pub process: Supervised,
    log: PathBuf,
    /// Where this process's lines begin, in a log that earlier ones may have written to.
    log_start: usize,
}

pub(super) fn log_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.log"))
}

impl Server {
    pub async fn start(
        name: &'static str,
        binary: &Path,
        flags: &Flags,
        folder: &Path,
    ) -> Result<Self, ClusterError> {
        let log = log_path(folder, name);
        // The layout has created the log. Creating it here, on another thread, could race with the
        // folder's removal after an interrupt and leave the folder behind.
        let file = OpenOptions::new().append(true).open(&log).await?;
        let log_start = file.metadata().await?.len() as usize;
        let file = file.into_std().await;
        let arguments = flags
            .iter()
            .map(|(flag, value)| format!("--{flag}={value}"));
        let mut command = Command::new(binary);
        command
            .args(arguments)
            .current_dir(folder)
            // A proxy, ETCD_* or KUBE_* setting of the user's would change what the server does.
            .env_clear()
            // Collecting garbage half as often trades memory for a quicker boot.
            .env("GOGC", "200")
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file);
        let process = Supervised::spawn(&mut command).map_err(|source| ClusterError::Spawn {
            program: binary.display().to_string(),
            source,
        })?;
        tracing::debug!(server = name, log = %log.display(), "started");
        Ok(Self {
            name,
            process,
            log,
            log_start,
        })
    }

    pub async fn check_alive(&mut self) -> Result<(), ClusterError> {
        match self.process.exited() {
            Some(status) => Err(self.failure(format!("exited with status {status}")).await),
            None => Ok(()),
        }
    }

    /// An error that carries what this process has logged.
    pub async fn failure(&self, fate: String) -> ClusterError {
        ClusterError::Boot {
            program: self.name,
            fate,
            log: self.log().await,
        }
    }

    /// The log since this process started.
    pub async fn log(&self) -> String {
        let whole_log = fs::read(&self.log).await.unwrap_or_default();
        String::from_utf8_lossy(whole_log.get(self.log_start..).unwrap_or_default()).into_owned()
    }
}
