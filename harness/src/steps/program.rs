//! A client process in surroundings of its own.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use tokio::process::Command;

use super::{StepContext, StepError};
use crate::{proxy::Caller, support::Supervised};

const MAX_OUTPUT_BYTES: u64 = 16 << 20;

/// How to start a program.
#[derive(Default)]
pub(super) struct Launch<'a> {
    pub binary: PathBuf,
    pub arguments: Vec<&'a str>,
    pub stdin: Option<&'a str>,
    pub env: Vec<(&'a str, &'a str)>,
    /// Binaries to put first on the PATH.
    pub tools: Vec<PathBuf>,
    pub keeps_cache: bool,
}

pub(crate) struct Program {
    pub process: Supervised,
    folder: PathBuf,
    /// Keeps the program's token valid.
    pub caller: Arc<Caller>,
}

/// Settings of the user's that would reach their own clusters, charts or caches.
fn is_users_own(name: &OsString) -> bool {
    ["KUBE", "HELM_", "XDG_"]
        .iter()
        .any(|prefix| name.to_string_lossy().starts_with(prefix))
}

impl Launch<'_> {
    pub fn start(self, cx: &StepContext<'_>, caller: Arc<Caller>) -> Result<Program, StepError> {
        let (home, folder) = (
            cx.session.scratch.path().join("home"),
            cx.session.new_folder()?,
        );
        fs::create_dir_all(&home)?;
        let kubeconfig = folder.join("kubeconfig");
        write_private(&kubeconfig, &cx.stage.proxy.kubeconfig(&caller, cx.user))?;
        fs::write(folder.join("stdin"), self.stdin.unwrap_or_default())?;

        let mut command = Command::new(&self.binary);
        command
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| !is_users_own(name)));
        if !self.tools.is_empty() {
            command.env("PATH", path_with(&self.tools, &folder.join("bin"))?);
        }
        // Go never sends loopback traffic to a proxy, but other clients do.
        let no_proxy = format!(
            "{},127.0.0.1",
            env::var("NO_PROXY")
                .or_else(|_| env::var("no_proxy"))
                .unwrap_or_default()
        );
        let no_proxy = no_proxy.trim_start_matches(',');
        command
            .args(self.arguments)
            .current_dir(cx.session.folder())
            .env("HOME", &home)
            .env("TMPDIR", &folder)
            .env("KUBECONFIG", kubeconfig)
            // kubectl's discovery cache outlives CRD changes, so by default each step starts with none.
            .env(
                "KUBECACHEDIR",
                if self.keeps_cache { &home } else { &folder }.join("cache"),
            )
            .envs([
                ("NO_PROXY", no_proxy),
                ("no_proxy", no_proxy),
                ("TZ", "UTC"),
                ("LC_ALL", "C"),
                ("NO_COLOR", "1"),
            ])
            .envs(self.env)
            .stdin(File::open(folder.join("stdin"))?)
            // Files, since a pipe stays open for as long as any grandchild lives.
            .stdout(Stdio::from(File::create(folder.join("stdout"))?))
            .stderr(Stdio::from(File::create(folder.join("stderr"))?));
        let process = Supervised::spawn(&mut command).map_err(|error| {
            StepError::Failed(format!("cannot start {}: {error}", self.binary.display()))
        })?;
        caller.process.get_or_init(|| process.group.clone());
        Ok(Program {
            process,
            folder,
            caller,
        })
    }
}

/// Helm warns about a kubeconfig that others could read.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    use std::{io::Write, os::unix::fs::OpenOptionsExt};
    fs::OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?
        .write_all(text.as_bytes())
}

fn path_with(tools: &[PathBuf], folder: &Path) -> io::Result<OsString> {
    fs::create_dir(folder)?;
    for tool in tools {
        std::os::unix::fs::symlink(tool, folder.join(tool.file_name().unwrap_or_default()))?;
    }
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths(
        [folder.to_owned()]
            .into_iter()
            .chain(env::split_paths(&inherited)),
    )
    .map_err(io::Error::other)
}

impl Program {
    /// Standard output and standard error so far.
    pub fn output(&self) -> io::Result<(String, String)> {
        let read = |name: &str| {
            let mut bytes = Vec::new();
            File::open(self.folder.join(name))?
                .take(MAX_OUTPUT_BYTES)
                .read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        Ok((read("stdout")?, read("stderr")?))
    }

    /// The end of what it printed, for an error message.
    pub fn last_words(&self) -> String {
        let (stdout, stderr) = self.output().unwrap_or_default();
        let lines: Vec<&str> = stdout.lines().chain(stderr.lines()).collect();
        if lines.is_empty() {
            "it printed nothing".to_owned()
        } else {
            lines[lines.len().saturating_sub(10)..].join("\n")
        }
    }
}
