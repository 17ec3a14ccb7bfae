//! `skewer check`.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use indexmap::IndexSet;

use super::{
    args::CheckArgs,
    check_input::read_check,
    html::PageFile,
    output::{append_to_file, print, write_file},
    setup::{Setup, before_booting},
    stop::{Stop, after_chores},
};
use crate::{
    check::{self, CheckError, Finding, Ignores, Report},
    model::Minor,
    report::{self, Exit, Terminal, check::Shown, html::CheckPage},
    scenario::Problem,
    support::shell,
};

pub(super) async fn check(args: &CheckArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let page = PageFile::begin("check", args.html.as_deref());
    let result = run(args, &page, terminal).await;
    page.end(&result, terminal);
    if args.json
        && let Err(stop) = &result
    {
        stop.print_as(|problems, exit| report::check::json(&Report::default(), problems, exit))?;
    }
    result
}

async fn run(
    args: &CheckArgs,
    page: &PageFile<'_>,
    terminal: &Arc<Terminal>,
) -> Result<Exit, Stop> {
    let started = Instant::now();
    let ignores = match &args.ignore {
        Some(path) => Ignores::read(path)?,
        None => Ignores::default(),
    };
    let setup = Setup::new(&args.clusters, terminal).await?;
    let check = read_check(args, &setup, terminal).await?;
    let runner = setup.runner(check.parallelism);
    before_booting(&runner.pool.interrupt, args.clusters.backend).await?;

    let finished = |name: &str, minor| {
        terminal.progress("CHECKED", started.elapsed(), format!("{name} on {minor}"));
    };
    let mut checked = check.run(&runner, &setup.minors, &ignores, &finished).await;
    let mut emitted = Ok(());
    if let Ok(report) = &mut checked
        && let Some(folder) = &args.emit
    {
        emitted = check::emit(&runner, report, folder, check.parallelism).await;
    }
    let shut_down = runner.pool.shut_down().await;
    let errors = [checked.as_ref().err(), emitted.as_ref().err()];
    if errors
        .into_iter()
        .flatten()
        .any(CheckError::is_interruption)
    {
        return Ok(Exit::Interrupted);
    }
    let report = checked.map_err(Stop::environment)?;

    let exit = if report.findings.iter().any(Finding::fails) {
        Exit::Failed
    } else {
        Exit::Held
    };
    let shown = Shown {
        rollback_notes: args.rollback,
        changes: args.changes,
    };
    let chores = [
        write_junit(args, &report),
        write_summary(args, &report, shown),
        emitted.map_err(Stop::environment),
        shut_down.map_err(Stop::environment),
    ];
    let unfinished = report.problems.iter().map(|it| Err(Stop::environment(it)));
    let exit = after_chores(exit, unfinished.chain(chores), terminal);
    let results = CheckPage {
        report: &report,
        minors: &setup.minors,
        exit,
        elapsed: started.elapsed(),
    };
    let exit = after_chores(exit, [page.write(|| results.text())], terminal);
    if args.json {
        let problems: Vec<Problem> = report.problems.iter().map(Problem::new).collect();
        print(format!(
            "{:#}",
            report::check::json(&report, &problems, exit)
        ))?;
    } else {
        print(report::check::text(&report, shown))?;
    }
    if env::var_os("GITHUB_ACTIONS").is_some_and(|it| it == "true") {
        let workspace = env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
        for line in report::check::annotations(&report, shown, workspace.as_deref()) {
            terminal.line(line);
        }
    }
    for problem in ignores.unused() {
        if let Some((file, line)) = problem.position() {
            terminal.note(format!("{}:{line}: {}", file.display(), problem.message()));
        }
    }
    if let Some(folder) = &args.emit
        && report.findings.iter().any(|it| it.scenario.is_some())
    {
        terminal.line(how_to_replay(folder, &setup.minors, &report));
    }
    Ok(exit)
}

fn write_junit(args: &CheckArgs, report: &Report) -> Result<(), Stop> {
    let Some(path) = &args.junit else {
        return Ok(());
    };
    write_file(
        path,
        &report::check::junit(report).map_err(Stop::environment)?,
    )
}

fn write_summary(args: &CheckArgs, report: &Report, shown: Shown) -> Result<(), Stop> {
    let Some(path) = &args.summary else {
        return Ok(());
    };
    append_to_file(path, &report::check::summary(report, shown))
}

fn how_to_replay(folder: &Path, minors: &[Minor], report: &Report) -> String {
    let quoted = |path: &Path| shell::quote(&path.to_string_lossy());
    let snapshots = quoted(&folder.join("snapshots"));
    let command = |scenarios: &Path, minor: &str| {
        format!(
            "\n  skewer run {} --snapshots {snapshots} --k8s {minor}",
            quoted(scenarios)
        )
    };
    let asked_for = match minors {
        [only] => only.to_string(),
        _ => "MINOR".to_owned(),
    };
    let mut commands = IndexSet::new();
    for finding in &report.findings {
        let Some(scenario) = &finding.scenario else {
            continue;
        };
        commands.insert(
            match finding.kubernetes.iter().find(|it| !minors.contains(it)) {
                Some(older) => command(scenario, &older.to_string()),
                None => command(folder, &asked_for),
            },
        );
    }
    format!("\nTo replay them:{}", String::from_iter(commands))
}
