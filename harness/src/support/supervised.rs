//! Child processes that cannot outlive skewer.
//!
//! Each runs in a process group led by a small shell that reads a pipe from skewer. However skewer
//! ends, SIGKILL included, the pipe closes and the shell kills the group. Linux's parent-death
//! signal would follow the spawning thread instead, and macOS has none.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

use crate::support::Locked;

const SUPERVISOR: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// A running program. Dropping it kills the program and all that it started.
pub(crate) struct Supervised {
    program: Child,
    /// Not reaped before the drop, so the group's id cannot pass to another process.
    _supervisor: Child,
    pub group: Group,
}

/// Signals a program and all that it started. It does nothing once the program is dropped.
#[derive(Clone)]
pub(crate) struct Group(Arc<Mutex<Option<Pid>>>);

impl Group {
    pub fn signal(&self, signal: Signal) {
        if let Some(group) = *self.0.locked() {
            kill_process_group(group, signal).ok();
        }
    }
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
        let group = pid_of(&supervisor)
            .ok_or_else(|| io::Error::other("the supervisor has no process id"))?;
        let program = command.process_group(group.as_raw_pid()).spawn()?;
        Ok(Self {
            program,
            _supervisor: supervisor,
            group: Group(Arc::new(Mutex::new(Some(group)))),
        })
    }

    /// The exit status as a shell gives it: 128 plus the number of a fatal signal.
    pub async fn wait(&mut self) -> io::Result<i32> {
        self.program.wait().await.map(shell_status)
    }

    pub fn exited(&mut self) -> Option<i32> {
        self.program.try_wait().ok().flatten().map(shell_status)
    }

    /// Stops or continues the program alone: a stopped supervisor could not see the pipe close.
    pub fn pause(&self, is_paused: bool) {
        let signal = if is_paused {
            Signal::STOP
        } else {
            Signal::CONT
        };
        if let Some(program) = pid_of(&self.program) {
            kill_process(program, signal).ok();
        }
    }

    /// Kills the program, if it still runs, and all that it started.
    pub fn kill_rest(&self) {
        self.group.signal(Signal::KILL);
    }

    /// Kills the program and returns once its ports and files are free.
    pub async fn kill(mut self) {
        self.group.signal(Signal::KILL);
        self.program.kill().await.ok();
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.group.signal(Signal::KILL);
        *self.group.0.locked() = None;
    }
}

/// 128 plus its number stands for a fatal signal.
pub(crate) fn shell_status(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}
