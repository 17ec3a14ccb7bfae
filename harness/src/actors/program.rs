//! A client process in surroundings of its own.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{OpenOptionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::process::Command;

use crate::{
    api::Login,
    proxy::Caller,
    support::{
        Supervised, blocking,
        pki::{Authority, Identity, PkiError},
    },
};

const MAX_OUTPUT_MIB: u64 = 256;
const LAST_LINES: usize = 10;
const LAST_BYTES: u64 = 16 << 10;
/// Where controller-runtime looks, under `$TMPDIR`, unless it is told otherwise.
const CERTIFICATE_FOLDER: &str = "k8s-webhook-server/serving-certs";
const STREAMS: [&str; 2] = ["stdout", "stderr"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProgramError {
    #[error(transparent)]
    Prepare(#[from] io::Error),
    #[error("cannot start {}: {source}", binary.display())]
    Start { binary: PathBuf, source: io::Error },
    #[error(
        "the program printed more than {MAX_OUTPUT_MIB} MiB, which skewer cannot check\n\
         have it write to a file in $TMPDIR, and print what matters"
    )]
    TooMuchOutput,
}

/// How to start a program.
#[derive(Default)]
pub(crate) struct Launch {
    pub binary: PathBuf,
    pub arguments: Vec<String>,
    /// Where it starts, from the scenario's folder.
    pub folder: PathBuf,
    pub stdin: String,
    pub env: Vec<(String, String)>,
    /// Binaries to put first on the PATH.
    pub tools: Vec<PathBuf>,
    pub keeps_cache: bool,
    pub login: Option<Login>,
    /// For a program that serves webhooks.
    pub certificate: Option<Identity>,
    /// Variables of skewer's. `$(NAME)` in an argument or in `env` stands for one, as in a pod.
    pub provided: Vec<(&'static str, String)>,
}

pub(super) struct Folders {
    pub working: PathBuf,
    /// Shared with the other programs of the pass.
    pub home: PathBuf,
    /// Empty, and for this program alone.
    pub own: PathBuf,
}

pub(crate) struct Program {
    pub process: Supervised,
    pub output: OutputFiles,
    /// Keeps the program's token valid.
    pub caller: Arc<Caller>,
    command: Command,
}

/// Files, since a pipe stays open for as long as any grandchild lives.
#[derive(Clone)]
pub(crate) struct OutputFiles {
    folder: PathBuf,
}

impl Program {
    /// Its exit status, if it has ended. Ending as a fault's signal told it to is not its failure.
    pub fn failure(&mut self) -> Option<i32> {
        let status = self.process.exited()?;
        (status != 0 && !self.caller.exit_was_injected(status)).then_some(status)
    }

    /// Starts it again as before. Its output goes on in the same files.
    pub fn restart(&mut self) -> io::Result<()> {
        self.process.kill_rest();
        self.command
            .stdin(File::open(self.output.folder.join("stdin"))?);
        self.process = Supervised::spawn(&mut self.command)?;
        self.caller.set_process(self.process.group.clone());
        Ok(())
    }
}

impl Launch {
    /// Gives the program a port and a certificate to serve webhooks with.
    pub fn serve_at(&mut self, port: u16) -> Result<(), PkiError> {
        self.certificate = Some(Authority::new("skewer-program")?.issue("program", &[])?);
        self.provided.push(("SKEWER_PORT", port.to_string()));
        Ok(())
    }

    pub(super) async fn start(
        self,
        folders: Folders,
        kubeconfig: String,
        caller: Arc<Caller>,
    ) -> Result<Program, ProgramError> {
        let binary = self.binary.clone();
        let output = OutputFiles {
            folder: folders.own.clone(),
        };
        let mut command = blocking(move || self.prepare(&folders, &kubeconfig)).await?;
        tracing::debug!("starting {}", binary.display());
        let process = Supervised::spawn(&mut command)
            .map_err(|source| ProgramError::Start { binary, source })?;
        caller.set_process(process.group.clone());
        Ok(Program {
            process,
            output,
            caller,
            command,
        })
    }

    /// Writes the program's files.
    fn prepare(mut self, folders: &Folders, kubeconfig: &str) -> io::Result<Command> {
        let Folders { working, home, own } = folders;
        fs::create_dir_all(home)?;
        write_private(&own.join("kubeconfig"), kubeconfig)?;
        fs::write(own.join("stdin"), &self.stdin)?;
        if let Some(certificate) = &self.certificate {
            let folder = own.join(CERTIFICATE_FOLDER);
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("tls.crt"), certificate.pem())?;
            write_private(&folder.join("tls.key"), &certificate.key_pem())?;
            let paths = [
                ("SKEWER_CERT_DIR", folder),
                ("KUBECONFIG", own.join("kubeconfig")),
            ];
            self.provided
                .extend(paths.map(|(name, path)| (name, path.to_string_lossy().into())));
        }
        let expand = |text: &String| {
            let replace = |text: String, (name, value): &(&str, String)| {
                text.replace(&format!("$({name})"), value)
            };
            self.provided.iter().fold(text.clone(), replace)
        };

        // kubectl's discovery cache outlives CRD changes, so by default each step starts with none.
        let cache = if self.keeps_cache { home } else { own }.join("cache");

        let mut command = Command::new(&self.binary);
        let inherited = env::vars_os().filter(|(name, _)| !is_users_own(name));
        command.env_clear().envs(inherited);
        if !self.tools.is_empty() {
            command.env("PATH", path_with(&self.tools, &own.join("bin"))?);
        }
        command
            .args(self.arguments.iter().map(expand))
            .current_dir(working)
            .env("HOME", home)
            .env("TMPDIR", own)
            .env("KUBECONFIG", own.join("kubeconfig"))
            .env("KUBECACHEDIR", cache)
            .envs([("NO_PROXY", no_proxy()), ("no_proxy", no_proxy())])
            .envs([("TZ", "UTC"), ("LC_ALL", "C"), ("NO_COLOR", "1")])
            .envs(self.provided.clone())
            .envs(self.env.iter().map(|(name, value)| (name, expand(value))))
            .stdin(File::open(own.join("stdin"))?)
            .stdout(File::create(own.join("stdout"))?)
            .stderr(File::create(own.join("stderr"))?);
        Ok(command)
    }
}

/// Settings of the user's that would reach their own clusters, charts or caches.
pub(crate) fn is_users_own(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    ["KUBE", "HELM_", "XDG_"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// Go never sends loopback traffic to a proxy, but other clients do.
fn no_proxy() -> String {
    let inherited = env::var("NO_PROXY").or_else(|_| env::var("no_proxy"));
    let hosts = format!("{},127.0.0.1", inherited.unwrap_or_default());
    hosts.trim_start_matches(',').to_owned()
}

/// Helm warns about a kubeconfig that others could read.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(text.as_bytes())
}

fn path_with(tools: &[PathBuf], folder: &Path) -> io::Result<OsString> {
    fs::create_dir(folder)?;
    for tool in tools {
        symlink(tool, folder.join(tool.file_name().unwrap_or_default()))?;
    }
    let mut folders = vec![folder.to_owned()];
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    env::join_paths(folders).map_err(io::Error::other)
}

/// Up to the last `max_bytes` of a file, and whether that is all of it.
fn read_end(path: &Path, max_bytes: u64) -> io::Result<(String, bool)> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(max_bytes);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok((String::from_utf8_lossy(&bytes).into_owned(), start == 0))
}

impl OutputFiles {
    /// Standard output and standard error so far, whole.
    pub async fn read(&self) -> Result<(String, String), ProgramError> {
        let folder = self.folder.clone();
        let read = move |name: &str| {
            let (text, is_whole) = read_end(&folder.join(name), MAX_OUTPUT_MIB << 20)?;
            is_whole.then_some(text).ok_or(ProgramError::TooMuchOutput)
        };
        blocking(move || Ok((read("stdout")?, read("stderr")?))).await
    }

    /// Up to the last `max_bytes` of standard output and of standard error.
    pub async fn ends(&self, max_bytes: u64) -> [String; 2] {
        let paths = STREAMS.map(|name| self.folder.join(name));
        let end = move |path: PathBuf| read_end(&path, max_bytes).unwrap_or_default().0;
        blocking(move || paths.map(end)).await
    }

    /// How many bytes it has printed to standard output and to standard error.
    pub fn lengths(&self) -> [u64; 2] {
        STREAMS.map(|name| fs::metadata(self.folder.join(name)).map_or(0, |it| it.len()))
    }

    /// What it has printed since it had these [lengths](Self::lengths).
    pub async fn since(&self, lengths: [u64; 2]) -> [String; 2] {
        let folder = self.folder.clone();
        let rest = move |stream: usize| -> io::Result<String> {
            let mut file = File::open(folder.join(STREAMS[stream]))?;
            file.seek(SeekFrom::Start(lengths[stream]))?;
            let mut bytes = Vec::new();
            file.take(MAX_OUTPUT_MIB << 20).read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        blocking(move || [0, 1].map(|stream| rest(stream).unwrap_or_default())).await
    }

    /// The end of what it printed, for an error message.
    pub async fn last_lines(&self) -> String {
        let [stdout, stderr] = self.ends(LAST_BYTES).await;
        let lines: Vec<&str> = stdout.lines().chain(stderr.lines()).collect();
        if lines.is_empty() {
            return "it printed nothing".to_owned();
        }
        lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
    }
}
