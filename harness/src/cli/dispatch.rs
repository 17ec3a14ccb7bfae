//! From arguments to a command, and from its result to an exit code.

use std::{process::ExitCode, sync::Arc, time::Duration};

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use tokio::runtime::Runtime;

use super::{
    accept,
    args::{Cli, Command, ScenarioArgs},
    check, clean, doctor, export, fetch, init, logging,
    output::print,
    record, run, scenarios, shrink,
    stop::Stop,
};
use crate::{
    recorder,
    report::{Exit, Terminal},
    scenario::{self, Project},
};

/// How long file work may go on once the command has ended. Removing a folder takes less. An
/// archive that is still unpacking after Ctrl-C takes more, and the next run discards it.
const FILE_WORK_AT_EXIT: Duration = Duration::from_secs(1);

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let terminal = Arc::new(Terminal::new(cli.verbose > 0));
    logging::start(cli.verbose, &terminal);
    let exit = execute(cli.command, &terminal).unwrap_or_else(|stop| stop.tell(&terminal));
    ExitCode::from(exit as u8)
}

/// The command itself runs on the main thread, so the files that it reads hold up no worker.
fn execute(command: Command, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let runtime = Runtime::new().map_err(Stop::environment)?;
    let result = runtime.block_on(dispatch(command, terminal));
    runtime.shutdown_timeout(FILE_WORK_AT_EXIT);
    result
}

async fn dispatch(command: Command, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    match command {
        Command::Run(args) => run::run(&args, terminal).await,
        Command::Check(args) => check::check(&args, terminal).await,
        Command::Record(args) => Box::pin(record::record(&args, terminal)).await,
        Command::Shrink(args) => Box::pin(shrink::shrink(&args, terminal)).await,
        Command::Accept { names, snapshots } => {
            accept::accept(&names, &snapshots.folder(), terminal)
        }
        Command::Init => init::init(terminal),
        Command::Validate(args) => validate(&args, terminal),
        Command::Schema => schema(),
        Command::Export {
            path,
            out,
            snapshots,
        } => export::export(&path, out, &snapshots.folder(), terminal),
        Command::Catalogue {
            scenarios,
            link_base,
        } => catalogue(&scenarios, &link_base),
        Command::Completions { shell } => completions(shell),
        Command::Fetch(args) => fetch::fetch(args, terminal).await,
        Command::Doctor(args) => doctor::doctor(&args, terminal).await,
        Command::Clean { cache } => clean::clean(cache, terminal).await,
        Command::Shim {
            socket,
            program,
            arguments,
        } => match recorder::stand_in(&socket, &program, &arguments).await {
            Ok(status) => std::process::exit(status),
            Err(error) => Err(Stop::environment(format!("skewer record: {error}"))),
        },
    }
}

fn validate(args: &ScenarioArgs, terminal: &Terminal) -> Result<Exit, Stop> {
    Project::find()?;
    let scenarios = scenarios::load(&args.paths, terminal)?;
    match scenarios.len() {
        1 => terminal.line("1 scenario is valid"),
        count => terminal.line(format!("{count} scenarios are valid")),
    }
    Ok(Exit::Held)
}

fn schema() -> Result<Exit, Stop> {
    print(format!("{:#}", scenario::json_schema()))?;
    Ok(Exit::Held)
}

fn catalogue(args: &ScenarioArgs, link_base: &str) -> Result<Exit, Stop> {
    let scenarios = scenario::load_all(&args.paths).map_err(Stop::Input)?;
    print(crate::export::catalogue(&scenarios, link_base).trim_end())?;
    Ok(Exit::Held)
}

fn completions(shell: Shell) -> Result<Exit, Stop> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "skewer", &mut script);
    print(String::from_utf8_lossy(&script))?;
    Ok(Exit::Held)
}
