//! The shims, the socket and the kubeconfig that a recorded command finds around it.

use std::{
    env,
    fs::{self, Permissions},
    io::{self, IsTerminal, Write},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use super::{SHIM_COMMAND, protocol::Program};
use crate::support::{Scratch, Supervised, shell, shell_status};

const PROMPT: &str = r"(skewer record) \W\$ ";

pub(super) struct Stage {
    scratch: Scratch,
    /// The real one.
    pub sleep: PathBuf,
}

/// A command that shares skewer's terminal, and so its process group. It is hung up on when dropped.
struct Attached(Child);

impl Drop for Attached {
    fn drop(&mut self) {
        if let Some(pid) = self
            .0
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            kill_process(pid, Signal::HUP).ok();
        }
    }
}

impl Stage {
    pub fn new(kubeconfig: &str) -> io::Result<Self> {
        let stage = Self {
            scratch: Scratch::new()?,
            sleep: which::which("sleep").map_err(io::Error::other)?,
        };
        fs::rename(stage.private_file(kubeconfig)?, stage.kubeconfig())?;
        fs::create_dir(stage.home())?;
        let (skewer, socket) = (env::current_exe()?, stage.socket());
        let (skewer, socket) = (skewer.to_string_lossy(), socket.to_string_lossy());
        for name in Program::ALL.map(Program::name) {
            let call = shell::join([&*skewer, SHIM_COMMAND, &*socket, name, "--"]);
            let script = format!("#!/bin/sh\nexec {call} \"$@\"\n");
            let shim = stage.scratch.write(&format!("bin/{name}"), script)?;
            fs::set_permissions(shim, Permissions::from_mode(0o700))?;
        }
        Ok(stage)
    }

    pub fn socket(&self) -> PathBuf {
        self.scratch.path().join("socket")
    }

    /// For whatever reaches the cluster past the shims.
    pub fn kubeconfig(&self) -> PathBuf {
        self.scratch.path().join("kubeconfig")
    }

    /// That of the clients.
    pub fn home(&self) -> PathBuf {
        self.scratch.path().join("home")
    }

    pub fn new_folder(&self) -> io::Result<PathBuf> {
        Ok(tempfile::tempdir_in(self.scratch.path())?.keep())
    }

    pub fn private_file(&self, text: &str) -> io::Result<PathBuf> {
        let (mut file, path) = tempfile::NamedTempFile::new_in(self.scratch.path())?.keep()?;
        file.write_all(text.as_bytes())?;
        Ok(path)
    }

    /// Runs the command, or a shell if there is none, and returns its exit status.
    pub async fn run(&self, words: &[String]) -> io::Result<i32> {
        let mut command = Command::new(words.first().map_or("bash", String::as_str));
        if let [_, arguments @ ..] = words {
            command.args(arguments);
        } else {
            // The user's own start-up files could lead back to their clients and clusters.
            command
                .args(["--noprofile", "--norc"])
                .env("PS1", PROMPT)
                .env("HISTFILE", self.home().join("history"));
        }
        let mut folders = vec![self.scratch.path().join("bin")];
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        command
            .env("PATH", env::join_paths(folders).map_err(io::Error::other)?)
            .env("KUBECONFIG", self.kubeconfig());

        // Only the foreground group may read from a terminal.
        if io::stdin().is_terminal() {
            return Attached(command.spawn()?).0.wait().await.map(shell_status);
        }
        Supervised::spawn(&mut command)?.wait().await
    }
}
