//! A running node container: its state, and running commands in it.

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use testcontainers::bollard::{self, Docker, exec::StartExecResults, models::ExecConfig};
use tokio::io::AsyncWriteExt;

use super::{
    DockerError,
    addresses::Addresses,
    container::{self, Container},
    owned::Owner,
    scripts,
};
use crate::{cluster::ClusterError, support::Poll};

/// A piece of a script's standard input.
type Chunk = Result<Bytes, bollard::errors::Error>;

pub(super) struct Node {
    pub docker: Docker,
    container: Container,
}

impl Node {
    pub async fn start(docker: &Docker, owner: &Owner, image: &str) -> Result<Self, DockerError> {
        let container = container::start(docker, owner, image).await?;
        Ok(Self::of(docker, container))
    }

    pub fn of(docker: &Docker, container: Container) -> Self {
        Self {
            docker: docker.clone(),
            container,
        }
    }

    /// Nothing may be run in the node until systemd has arranged its cgroups. kind waits for a log
    /// line that needs a TTY. Seeing containerd in the process list, from outside, proves the same.
    pub async fn is_systemd_up(&self) -> Result<bool, ClusterError> {
        self.check_running().await?;
        let Ok(top) = self.docker.top_processes(self.container.id(), None).await else {
            return Ok(false);
        };
        let processes = top.processes.unwrap_or_default();
        let mut columns = processes.iter().flatten();
        Ok(columns.any(|column| column.ends_with("/containerd")))
    }

    pub async fn until_systemd_is_up(&self) -> Result<(), ClusterError> {
        let mut poll = Poll::new();
        while !self.is_systemd_up().await? {
            poll.pause().await;
        }
        self.run("containerd", scripts::AWAIT_CONTAINERD, &[])
            .await?;
        Ok(())
    }

    pub async fn check_running(&self) -> Result<(), ClusterError> {
        let is_running = self.container.is_running().await;
        if is_running.map_err(DockerError::from)? {
            return Ok(());
        }
        let stderr = self.container.stderr_to_vec().await.unwrap_or_default();
        Err(ClusterError::Boot {
            program: "the node's container",
            fate: "has stopped".to_owned(),
            log: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }

    pub async fn addresses(&self) -> Result<Addresses, DockerError> {
        let id = self.container.id();
        let details = self.docker.inspect_container(id, None).await?;
        Addresses::of(details.network_settings.unwrap_or_default())
    }

    /// Runs a shell script and returns what it printed. Pass values in `arguments`, never in the
    /// script itself. `program` names the script in an error.
    pub async fn run(
        &self,
        program: &'static str,
        script: &str,
        arguments: &[&str],
    ) -> Result<String, ClusterError> {
        self.feed(program, script, arguments, stream::empty()).await
    }

    /// Like [`Self::run`], with standard input.
    pub async fn feed(
        &self,
        program: &'static str,
        script: &str,
        arguments: &[&str],
        input: impl Stream<Item = Chunk>,
    ) -> Result<String, ClusterError> {
        let exec = self.create_exec(script, arguments).await?;
        let printed = self.start_exec(&exec, input).await?;
        match self.exit_status(&exec).await? {
            0 => Ok(printed),
            status => Err(ClusterError::Boot {
                program,
                fate: format!("failed in the node with status {status}"),
                log: printed,
            }),
        }
    }

    /// Returns the exec's id.
    async fn create_exec(&self, script: &str, arguments: &[&str]) -> Result<String, DockerError> {
        let mut command = vec!["sh", "-ec", script, "sh"];
        command.extend(arguments);
        let config = ExecConfig {
            cmd: Some(command.into_iter().map(str::to_owned).collect()),
            env: Some(vec!["KUBECONFIG=/etc/kubernetes/admin.conf".to_owned()]),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let created = self.docker.create_exec(self.container.id(), config).await?;
        Ok(created.id)
    }

    /// Sends `input` to the exec, and returns all that it prints on stdout and stderr.
    async fn start_exec(
        &self,
        exec: &str,
        input: impl Stream<Item = Chunk>,
    ) -> Result<String, DockerError> {
        let started = self.docker.start_exec(exec, None).await?;
        let StartExecResults::Attached {
            mut output,
            input: mut stdin,
        } = started
        else {
            return Ok(String::new());
        };
        let mut input = std::pin::pin!(input);
        while let Some(chunk) = input.next().await {
            if stdin.write_all(&chunk?).await.is_err() {
                // A script that stops reading has failed, and its output says why.
                break;
            }
        }
        stdin.shutdown().await.ok();
        let mut printed = Vec::new();
        while let Some(chunk) = output.next().await {
            printed.extend(chunk?.into_bytes());
        }
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }

    async fn exit_status(&self, exec: &str) -> Result<i64, DockerError> {
        let mut poll = Poll::new();
        loop {
            if let Some(status) = self.docker.inspect_exec(exec).await?.exit_code {
                return Ok(status);
            }
            poll.pause().await;
        }
    }

    /// Writes files through standard input, since a command line is visible to other users.
    pub async fn write(&self, files: &[(&str, String)]) -> Result<(), ClusterError> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o600);
            archive.append_data(&mut header, path.trim_start_matches('/'), text.as_bytes())?;
        }
        let input = stream::iter([Ok(Bytes::from(archive.into_inner()?))]);
        self.feed("tar", "tar -C / --touch --no-same-owner -x", &[], input)
            .await?;
        Ok(())
    }

    pub async fn remove(self) -> Result<(), DockerError> {
        Ok(self.container.rm().await?)
    }
}
