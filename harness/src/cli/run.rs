//! `skewer run`.

use std::{path::Path, sync::Arc, time::Instant};

use super::{
    args::{BackendName, RunArgs},
    capacity,
    dispatch::{Stop, prepare, print, quoted, take_charge, write_file},
};
use crate::{
    report::{self, Exit, Terminal},
    runner::{Baseline, Failure, Focus, Held, Job, JobReport, Pool, Status, Suite},
    scenario::{self, Problem, Scenario, verbs::Action},
    sync::Locked,
    transcript::Snapshots,
};

pub(super) async fn run(args: RunArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let result = run_suite(&args, terminal).await;
    if let (true, Err(Stop::Input(problems))) = (args.json, &result) {
        print(format!("{:#}", report::json(&[], problems, Exit::Usage)))?;
    }
    result
}

async fn run_suite(args: &RunArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let started = Instant::now();
    let scenarios = scenario::load_all(&args.scenarios.paths).map_err(Stop::Input)?;
    check_focus(args, &scenarios)?;
    let (mut harness, minors) = prepare(&args.clusters, terminal).await?;
    take_charge(&harness, &args.clusters).await?;

    let parallelism = capacity::jobs(args.jobs, args.clusters.backend);
    // Room for each job to keep the two clusters of a move.
    harness.pool = Pool::new(if args.fresh { 0 } else { parallelism.saturating_mul(2) });
    (harness.is_fresh, harness.focus) = (args.fresh, Focus { arms: args.arm.clone(), order: args.order.clone() });
    let suite = Arc::new(Suite {
        harness,
        snapshots: Snapshots::new(&args.snapshots.folder),
        update: args.update,
        repeat: args.repeat.get(),
        parallelism,
        keep: args.keep,
        held: Default::default(),
    });
    let reports = suite.run(Job::plan(scenarios, &minors), &|event| terminal.on_event(event)).await;

    let drained = suite.harness.drain().await.map_err(Stop::environment);
    for report in &reports {
        match &report.status {
            Status::Shown(transcript) | Status::Failed(Failure { transcript, .. }) if suite.harness.focus.is_set() => {
                print(transcript.trim_end())?
            }
            _ => {}
        }
    }

    terminal.summary(&reports, started.elapsed(), |job, failure| next_command(args, job, failure));
    let exit = Exit::of(&reports).max(if drained.is_ok() { Exit::Held } else { Exit::Environment });
    if exit == Exit::Usage {
        terminal.error("every scenario was skipped, so nothing ran");
    }
    let written = write_reports(args, &reports, exit);
    let held = suite.held.locked().take();
    if let Some(held) = held {
        hold(held, &suite, terminal).await?;
    }
    written.and(drained).map(|()| exit)
}

/// Refuses an `--arm` or `--order` that would quietly select nothing.
fn check_focus(args: &RunArgs, scenarios: &[Scenario]) -> Result<(), Problem> {
    let actions = || scenarios.iter().flat_map(Scenario::all_steps).map(|step| &step.action);
    let branches =
        actions().filter_map(|action| if let Action::Branch(branch) = action { Some(&branch.arms) } else { None });
    let arms: Vec<&String> = branches.flatten().map(|(name, _)| name).collect();
    if let Some(name) = args.arm.iter().find(|name| !arms.contains(name)) {
        return Err(Problem::unknown("arm", name, arms));
    }
    if !(args.arm.is_empty() && args.order.is_empty()) && scenarios.len() > 1 {
        return Err(Problem::new("--arm and --order compare no snapshot, so they need the path of one scenario"));
    }
    if !args.order.is_empty() && !actions().any(|action| matches!(action, Action::Race(_))) {
        return Err(Problem::new("--order needs a scenario that has a `race`"));
    }
    Ok(())
}

fn write_reports(args: &RunArgs, reports: &[JobReport], exit: Exit) -> Result<(), Stop> {
    if args.json {
        print(format!("{:#}", report::json(reports, &[], exit)))?;
    }
    let Some(path) = &args.junit else { return Ok(()) };
    write_file(path, &report::junit(reports).map_err(Stop::environment)?)
}

async fn hold(held: Held, suite: &Suite, terminal: &Terminal) -> Result<(), Stop> {
    terminal.line(format!("\nHolding {} as it ended. Press Ctrl-C to remove it.", held.job));
    for (cluster, path) in &held.kubeconfigs {
        terminal.line(format!("  export KUBECONFIG={}  # {cluster}", quoted(&path.to_string_lossy())));
    }
    suite.harness.interrupt.cancelled().await;
    held.release().await.map_err(Stop::environment)
}

fn next_command(args: &RunArgs, job: &Job, failure: &Failure) -> String {
    let flag = |name: &str, path: &Path| format!(" --{name} {}", quoted(&path.to_string_lossy()));
    let snapshots = if args.snapshots.folder == Path::new("snapshots") {
        String::new()
    } else {
        flag("snapshots", &args.snapshots.folder)
    };
    if failure.proposal.is_some() {
        return format!("If this is right, accept it:\n  skewer accept {}{snapshots}", quoted(job.scenario.name()));
    }
    let mut command = format!("skewer run {}{snapshots}", quoted(&job.scenario.path().to_string_lossy()));
    command.extend(job.minor.map(|minor| format!(" --k8s {minor}")));
    command.extend(args.clusters.bin_dir.iter().map(|folder| flag("bin-dir", folder)));
    if args.clusters.backend == BackendName::Kind {
        command += " --backend kind";
        command.extend(args.clusters.node_image.iter().map(|image| format!(" --node-image {}", quoted(image))));
    }
    if matches!(failure.baseline, Some(Baseline::FirstRun { .. })) {
        command += &format!(" --repeat {}", args.repeat);
    }
    format!("To look at the cluster as it ended:\n  {command} --keep")
}
