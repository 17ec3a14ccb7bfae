//! From arguments to a command, and from its result to an exit code.

use std::{
    fs::{self, File, OpenOptions},
    io::Write,
    path::Path,
    process::ExitCode,
    sync::Arc,
};

use clap::{CommandFactory, Parser};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{
    accept,
    args::{BackendName, Cli, ClusterArgs, Command},
    check, clean, doctor, export, fetch, init, run,
};
use crate::{
    cluster::kind,
    model::{Minor, Selection},
    report::{Exit, Terminal},
    runner::Harness,
    scenario::{self, Problem, Project},
    support::scratch,
    tools::{ToolSettings, Tools, pinned_minors},
};

/// Why a command stopped early.
pub(super) enum Stop {
    Input(Vec<Problem>),
    Environment(String),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Input(vec![problem])
    }
}

impl Stop {
    pub fn environment(error: impl std::fmt::Display) -> Self {
        Self::Environment(error.to_string())
    }

    /// Says why on the terminal.
    pub fn tell(self, terminal: &Terminal) -> Exit {
        match self {
            Self::Input(problems) => {
                problems
                    .iter()
                    .for_each(|problem| terminal.problem(problem));
                Exit::Usage
            }
            Self::Environment(error) => {
                terminal.error(error);
                Exit::Environment
            }
        }
    }

    /// Says why in a JSON report that has no results.
    pub fn print_as(
        &self,
        report: impl Fn(&[Problem], Exit) -> serde_json::Value,
    ) -> Result<(), Self> {
        let report = match self {
            Self::Input(problems) => report(problems, Exit::Usage),
            Self::Environment(error) => report(&[Problem::new(error)], Exit::Environment),
        };
        print(format!("{report:#}"))
    }
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let (cli, terminal) = (Cli::parse(), Arc::new(Terminal::new()));
    let result = tokio::runtime::Runtime::new()
        .map_err(Stop::environment)
        .and_then(|runtime| {
            let result = runtime.block_on(dispatch(cli.command, &terminal));
            // An archive may still be unpacking after Ctrl-C; the next run discards it.
            runtime.shutdown_background();
            result
        });
    ExitCode::from(result.unwrap_or_else(|stop| stop.tell(&terminal)) as u8)
}

async fn dispatch(command: Command, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    match command {
        Command::Run(args) => run::run(args, terminal).await,
        Command::Check(args) => check::check(&args, terminal).await,
        Command::Accept { names, snapshots } => {
            accept::accept(&names, &snapshots.folder(), terminal)
        }
        Command::Init => init::init(terminal),
        Command::Validate(args) => {
            Project::find()?;
            let count = scenario::load_all(&args.paths).map_err(Stop::Input)?.len();
            terminal.line(if count == 1 {
                "1 scenario is valid".to_owned()
            } else {
                format!("{count} scenarios are valid")
            });
            Ok(Exit::Held)
        }
        Command::Schema => print(format!("{:#}", scenario::json_schema())).map(|()| Exit::Held),
        Command::Export {
            path,
            out,
            snapshots,
        } => export::export(&path, out, &snapshots.folder(), terminal),
        Command::Catalogue {
            scenarios,
            link_base,
        } => {
            let scenarios = scenario::load_all(&scenarios.paths).map_err(Stop::Input)?;
            print(crate::export::catalogue(&scenarios, &link_base).trim_end()).map(|()| Exit::Held)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "skewer", &mut script);
            print(String::from_utf8_lossy(&script)).map(|()| Exit::Held)
        }
        Command::Fetch(args) => fetch::fetch(args, terminal).await,
        Command::Doctor(args) => doctor::doctor(&args, terminal).await,
        Command::Clean { cache } => clean::clean(cache, terminal).await,
    }
}

/// Prints a line on standard output, which `head` may have closed.
pub(super) fn print(text: impl std::fmt::Display) -> Result<(), Stop> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Stop::environment(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

/// `exit`, or worse if one of the chores after a run failed. None of those may cost the run its report.
pub(super) fn after_chores(
    exit: Exit,
    chores: impl IntoIterator<Item = Result<(), Stop>>,
    terminal: &Terminal,
) -> Exit {
    chores
        .into_iter()
        .filter_map(Result::err)
        .map(|stop| stop.tell(terminal))
        .fold(exit, Exit::max)
}

pub(super) fn write_file(path: &Path, text: &str) -> Result<(), Stop> {
    write_with(File::options().write(true).truncate(true), path, text)
}

pub(super) fn append_to_file(path: &Path, text: &str) -> Result<(), Stop> {
    write_with(File::options().append(true), path, text)
}

fn write_with(options: &mut OpenOptions, path: &Path, text: &str) -> Result<(), Stop> {
    let written = fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
        .and_then(|()| options.create(true).open(path)?.write_all(text.as_bytes()));
    written.map_err(|error| Stop::environment(format!("cannot write {}: {error}", path.display())))
}

/// A word as a shell would want it.
pub(super) fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

/// Makes signals stop the harness, and removes what killed runs left behind.
pub(super) async fn take_charge(harness: &Harness, args: &ClusterArgs) -> Result<(), Stop> {
    cancel_on_signal(harness.interrupt.clone())?;
    scratch::sweep();
    if args.backend == BackendName::Kind {
        // If Docker is out of reach, the first boot says so.
        kind::sweep().await.ok();
    }
    Ok(())
}

/// A harness and the minors to run on, from the flags and `skewer.yaml`.
pub(super) async fn prepare(
    args: &ClusterArgs,
    terminal: &Arc<Terminal>,
) -> Result<(Harness, Vec<Minor>), Stop> {
    let project = Project::find()?;
    let settings = ToolSettings {
        folders: args.bin_dir.clone(),
        clients: project.clients,
        ..ToolSettings::from_env()
    };
    let terminal = terminal.clone();
    let tools = Tools::new(settings, move |event| terminal.on_fetch(event));
    tools.check_folders().await.map_err(Stop::Environment)?;
    let minors = match &args.k8s {
        Some(Selection::These(minors)) => minors.clone(),
        Some(Selection::All) => pinned_minors(),
        None => match (tools.minor_of_folders().await, project.kubernetes) {
            (Some(minor), _) => vec![minor],
            (None, Some(minors)) => minors,
            (None, None) => pinned_minors().pop().into_iter().collect(),
        },
    };
    Ok((Harness::of(tools, args.backend(args.backend)), minors))
}

/// Cancels `token` on Ctrl-C, SIGTERM or SIGHUP. A second signal does not wait for the clean-up.
pub(super) fn cancel_on_signal(token: CancellationToken) -> Result<(), Stop> {
    let listen = |kind| signal(kind).map_err(Stop::environment);
    let (mut interrupt, mut terminate, mut hang_up) = (
        listen(SignalKind::interrupt())?,
        listen(SignalKind::terminate())?,
        listen(SignalKind::hangup())?,
    );
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hang_up.recv() => {} }
            if token.is_cancelled() {
                std::process::exit(Exit::Interrupted as i32);
            }
            token.cancel();
        }
    });
    Ok(())
}
