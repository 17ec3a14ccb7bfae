//! `skewer run`.

use std::{path::Path, sync::Arc, time::Instant};

use super::{
    args::{BackendName, RunArgs},
    capacity,
    dispatch::{
        Stop, after_chores, append_to_file, prepare, print, quoted, take_charge, write_file,
    },
    watch::Watcher,
};
use crate::{
    model::Minor,
    report::{self, Exit, Terminal},
    runner::{Baseline, Failure, Focus, Held, Job, Status, Suite},
    scenario::{self, Problem, Scenario, verbs::Action},
    support::Locked,
    transcript::Snapshots,
};

pub(super) async fn run(args: RunArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let result = run_suite(&args, terminal).await;
    if let (true, Err(stop)) = (args.json, &result) {
        stop.print_as(|problems, exit| report::json(&[], problems, &[], exit))?;
    }
    result
}

async fn run_suite(args: &RunArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    // Before the files are read, so that no save goes unseen.
    let outputs = [&args.junit, &args.summary, &args.logs]
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    let watcher = args
        .watch
        .then(|| Watcher::new(&args.scenarios.paths, outputs))
        .transpose()?;
    let scenarios = scenario::load_all(&args.scenarios.paths).map_err(Stop::Input)?;
    check_focus(args, &scenarios)?;
    let (harness, minors) = prepare(&args.clusters, terminal).await?;
    take_charge(&harness, &args.clusters).await?;

    let parallelism = capacity::jobs(args.jobs, args.clusters.backend);
    // Room for each job to keep the two clusters of a move.
    let warm = parallelism
        .saturating_mul(2)
        .max(if args.watch { minors.len() } else { 0 });
    let mut harness = harness.keeping_warm(if args.fresh { 0 } else { warm });
    (harness.is_fresh, harness.focus) = (
        args.fresh,
        Focus {
            arms: args.arm.clone(),
            order: args.order.clone(),
        },
    );
    let suite = Arc::new(Suite {
        harness,
        snapshots: Snapshots::new(args.snapshots.folder()),
        update: args.update,
        repeat: args.repeat.get(),
        parallelism,
        keep: args.keep,
        logs: args.logs.clone(),
        shuffle: args.shuffle,
        held: Default::default(),
    });
    let round = Round {
        args,
        suite: &suite,
        minors: &minors,
        terminal,
    };
    let result = match watcher {
        Some(watcher) => {
            watcher
                .run(
                    scenarios,
                    &suite.harness.interrupt,
                    terminal,
                    async |scenarios| round.play(scenarios, false).await.map(drop),
                )
                .await
        }
        None => round.play(scenarios, true).await,
    };
    let drained = suite.harness.shut_down().await.map_err(Stop::environment);
    let held = suite.held.locked().take();
    let released = if let Some(held) = held {
        hold(held, &suite, terminal).await
    } else {
        Ok(())
    };
    result.map(|exit| after_chores(exit, [drained, released], terminal))
}

struct Round<'a> {
    args: &'a RunArgs,
    suite: &'a Arc<Suite>,
    minors: &'a [Minor],
    terminal: &'a Terminal,
}

impl Round<'_> {
    /// Runs the scenarios and reports on them. Under `--watch`, no round is the only one.
    async fn play(&self, scenarios: Vec<Scenario>, is_only: bool) -> Result<Exit, Stop> {
        let (
            Self {
                args,
                suite,
                minors,
                terminal,
            },
            started,
        ) = (self, Instant::now());
        // Only a run of everything can tell that nothing owns a snapshot.
        let is_whole = is_only && (args.deny_orphans || args.scenarios.has_all());
        let is_read = |name: &str, minor| {
            scenarios
                .iter()
                .any(|it| it.name() == name && it.runs_at(minor))
        };
        let orphans = if is_whole {
            suite
                .snapshots
                .orphans(is_read)
                .map_err(Stop::environment)?
        } else {
            Vec::new()
        };
        for scenario in &scenarios {
            suite
                .snapshots
                .withdraw_older(scenario.name(), || scenario.last_edited());
        }

        let mut jobs = Job::plan(scenarios, minors);
        let has_work = jobs.iter().any(|job| {
            suite
                .harness
                .reason_to_skip(&job.scenario, job.first_minor())
                .is_none()
        });
        jobs.retain(|job| {
            args.shard
                .is_none_or(|shard| shard.has(job.scenario.name(), job.minor))
        });
        let reports = suite.run(jobs, &|event| terminal.on_event(event)).await;
        let drained = if is_only {
            suite.harness.shut_down().await.map_err(Stop::environment)
        } else {
            Ok(())
        };
        for report in reports.iter().filter(|_| suite.harness.focus.is_set()) {
            if let Status::Shown(transcript) | Status::Failed(Failure { transcript, .. }) =
                &report.status
            {
                print(transcript.trim_end())?;
            }
        }

        terminal.summary(&reports, started.elapsed(), |job, failure| {
            next_command(args, job, failure)
        });
        let mut exit = Exit::of(&reports);
        if exit == Exit::Usage && has_work {
            terminal.note("all the work is in other shards");
            exit = Exit::Held;
        } else if exit == Exit::Usage {
            terminal.error("every scenario was skipped, so nothing ran");
        }
        orphans
            .iter()
            .for_each(|path| terminal.note(format!("no scenario owns {}", path.display())));
        exit = exit.max(if args.deny_orphans && !orphans.is_empty() {
            Exit::Failed
        } else {
            Exit::Held
        });
        let summary = args
            .summary
            .iter()
            .map(|path| append_to_file(path, &report::summary(&reports, &orphans)));
        let junit = args
            .junit
            .iter()
            .map(|path| write_file(path, &report::junit(&reports).map_err(Stop::environment)?));
        exit = after_chores(exit, summary.chain(junit).chain([drained]), terminal);
        if args.json {
            print(format!("{:#}", report::json(&reports, &[], &orphans, exit)))?;
        }
        Ok(exit)
    }
}

/// Refuses an `--arm` or `--order` that would quietly select nothing.
fn check_focus(args: &RunArgs, scenarios: &[Scenario]) -> Result<(), Problem> {
    let actions = || {
        scenarios
            .iter()
            .flat_map(Scenario::all_steps)
            .map(|step| &step.action)
    };
    let branches = actions().filter_map(|action| {
        if let Action::Branch(branch) = action {
            Some(&branch.arms)
        } else {
            None
        }
    });
    let arms: Vec<&String> = branches.flatten().map(|(name, _)| name).collect();
    if let Some(name) = args.arm.iter().find(|name| !arms.contains(name)) {
        return Err(Problem::unknown("arm", name, arms));
    }
    if !(args.arm.is_empty() && args.order.is_empty()) && scenarios.len() > 1 {
        return Err(Problem::new(
            "--arm and --order compare no snapshot, so they need the path of one scenario",
        ));
    }
    if !args.order.is_empty() && !actions().any(|action| matches!(action, Action::Race(_))) {
        return Err(Problem::new("--order needs a scenario that has a `race`"));
    }
    Ok(())
}

async fn hold(held: Held, suite: &Suite, terminal: &Terminal) -> Result<(), Stop> {
    terminal.line(format!(
        "\nHolding {} as it ended. Press Ctrl-C to remove it.",
        held.job
    ));
    for (cluster, path) in &held.kubeconfigs {
        terminal.line(format!(
            "  export KUBECONFIG={}  # {cluster}",
            quoted(&path.to_string_lossy())
        ));
    }
    suite.harness.interrupt.cancelled().await;
    held.release().await.map_err(Stop::environment)
}

fn next_command(args: &RunArgs, job: &Job, failure: &Failure) -> String {
    let flag = |name: &str, path: &Path| format!(" --{name} {}", quoted(&path.to_string_lossy()));
    let snapshots: String = args
        .snapshots
        .given
        .iter()
        .map(|folder| flag("snapshots", folder))
        .collect();
    if failure.proposal.is_some() {
        return format!(
            "If this is right, accept it:\n  skewer accept {}{snapshots}",
            quoted(job.scenario.name())
        );
    }
    let mut command = format!(
        "skewer run {}{snapshots}",
        quoted(&job.scenario.path().to_string_lossy())
    );
    command.extend(job.minor.map(|minor| format!(" --k8s {minor}")));
    command.extend(
        args.clusters
            .bin_dir
            .iter()
            .map(|folder| flag("bin-dir", folder)),
    );
    if args.clusters.backend == BackendName::Kind {
        command += " --backend kind";
        command.extend(
            args.clusters
                .node_image
                .iter()
                .map(|image| format!(" --node-image {}", quoted(image))),
        );
    }
    if matches!(failure.baseline, Some(Baseline::FirstRun { .. })) {
        command += &format!(" --repeat {}", args.repeat);
    }
    format!("To look at the cluster as it ended:\n  {command} --keep")
}
