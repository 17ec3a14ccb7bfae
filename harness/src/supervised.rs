//! Child processes that cannot outlive skewer.
//!
//! Each runs in a process group led by a small shell that reads a pipe from skewer. However skewer
//! ends, SIGKILL included, the pipe closes and the shell kills the group. Linux's parent-death
//! signal would follow the spawning thread instead, and macOS has none.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

const SUPERVISOR: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// A running program. Dropping it kills the program and all that it started.
pub(crate) struct Supervised {
    program: Child,
    /// Not reaped before the drop, so the group's id cannot pass to another process.
    supervisor: Child,
}

fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

impl Supervised {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let supervisor = Command::new("/bin/sh")
            .args(["-c", SUPERVISOR, "skewer-supervisor"])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = pid_of(&supervisor).ok_or_else(|| io::Error::other("the supervisor has no process id"))?;
        let program = command.process_group(group.as_raw_pid()).spawn()?;
        Ok(Self { program, supervisor })
    }

    /// The exit status as a shell gives it: 128 plus the number of a fatal signal.
    pub async fn wait(&mut self) -> io::Result<i32> {
        self.program.wait().await.map(shell_status)
    }

    pub fn exited(&mut self) -> Option<i32> {
        self.program.try_wait().ok().flatten().map(shell_status)
    }

    /// Kills the program and returns once its ports and files are free.
    pub async fn kill(mut self) {
        self.kill_group();
        self.program.kill().await.ok();
    }

    fn kill_group(&self) {
        if let Some(group) = pid_of(&self.supervisor) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.kill_group();
    }
}

fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}
