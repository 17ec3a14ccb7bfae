//! One server process and its log file.

use std::{
    fs::{self, OpenOptions},
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::process::Command;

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
    pub fn start(
        name: &'static str,
        binary: &Path,
        flags: &Flags,
        folder: &Path,
    ) -> Result<Self, ClusterError> {
        let log = log_path(folder, name);
        let file = OpenOptions::new().create(true).append(true).open(&log)?;
        let log_start = file.metadata()?.len() as usize;
        let mut command = Command::new(binary);
        command
            .args(
                flags
                    .iter()
                    .map(|(name, value)| format!("--{name}={value}")),
            )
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
        Ok(Self {
            name,
            process,
            log,
            log_start,
        })
    }

    pub fn check_alive(&mut self) -> Result<(), ClusterError> {
        self.process.exited().map_or(Ok(()), |status| {
            Err(self.failure(format!("exited with status {status}")))
        })
    }

    pub fn failure(&self, fate: String) -> ClusterError {
        let log = fs::read(&self.log).unwrap_or_default();
        let log =
            String::from_utf8_lossy(log.get(self.log_start..).unwrap_or_default()).into_owned();
        ClusterError::Boot {
            program: self.name,
            fate,
            log,
        }
    }
}
