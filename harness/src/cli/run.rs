//! `skewer run`.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{
    advice::next_command,
    args::{Pinned, RunArgs},
    capacity,
    emit::emit,
    html::PageFile,
    output::{append_to_file, print, write_file},
    setup::{Setup, before_booting},
    stop::{Stop, after_chores},
    watch::Watcher,
};
use crate::{
    explore::{Focus, Room},
    model::Minor,
    report::{
        self, Exit, Terminal,
        html::{Part, RunPage},
    },
    scenario::{Problem, Scenario, verbs::Action},
    suite::{Job, JobReport, Status, Suite},
    support::{Locked, counted, shell},
    transcript::{self, Snapshots},
};

pub(super) async fn run(args: &RunArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let page = PageFile::begin("run", args.html.as_deref());
    let result = run_suite(args, &page, terminal).await;
    page.end(&result, terminal);
    if args.json
        && let Err(stop) = &result
    {
        stop.print_as(|problems, exit| report::json(&[], problems, &[], exit))?;
    }
    result
}

async fn run_suite(
    args: &RunArgs,
    page: &PageFile<'_>,
    terminal: &Arc<Terminal>,
) -> Result<Exit, Stop> {
    // Before the files are read, so that no save goes unseen.
    let watcher = args.watch.then(|| watcher(args)).transpose()?;
    let scenarios = super::scenarios::load(&args.scenarios.paths, terminal)?;
    let focus = focus(args, &scenarios)?;
    let setup = Setup::new(&args.clusters, terminal).await?;
    let suite = Arc::new(suite(args, &setup, focus, terminal.clone()));
    let pool = &suite.runner.pool;
    before_booting(&pool.interrupt, args.clusters.backend).await?;

    let round = Round {
        args,
        suite: &suite,
        minors: &setup.minors,
        page,
        terminal,
    };
    let result = match watcher {
        Some(watcher) => {
            let play = async |scenarios| {
                pool.tools.forget();
                round.play(scenarios).await
            };
            watcher
                .run(scenarios, &pool.interrupt, terminal, play)
                .await
        }
        None => round.play(scenarios).await,
    };
    let shut_down = pool.shut_down().await.map_err(Stop::environment);
    let released = hold(&suite, terminal).await;
    Ok(after_chores(result?, [shut_down, released], terminal))
}

fn watcher(args: &RunArgs) -> Result<Watcher, Stop> {
    let outputs = [&args.html, &args.junit, &args.summary, &args.logs];
    let outputs = outputs.into_iter().flatten().cloned().collect();
    Watcher::new(&args.scenarios.paths, outputs)
}

fn suite(args: &RunArgs, setup: &Setup, focus: Focus, terminal: Arc<Terminal>) -> Suite {
    let parallelism = capacity::scenario_jobs(args.jobs, args.clusters.backend);
    // Room for each job to keep the two clusters of a move.
    let mut warm = parallelism.saturating_mul(2);
    if args.watch {
        warm = warm.max(setup.minors.len());
    }
    let mut runner = setup.runner(if args.fresh { 0 } else { warm });
    runner.is_fresh = args.fresh;
    runner.focus = focus;
    runner.shard = args.shard;
    if let Some(jobs) = args.jobs {
        runner.room = Room::of_machine(jobs.get(), &runner.pool.backend);
    }
    runner.keeps_programs = args.keep;
    Suite {
        runner,
        snapshots: Snapshots::new(args.snapshots.folder()),
        listener: Box::new(move |event| terminal.on_event(event)),
        update: args.update,
        repeat: args.repeat.get(),
        parallelism,
        keep: args.keep,
        logs: args.logs.clone(),
        shuffle: args.shuffle,
        held: Mutex::default(),
    }
}

/// Refuses an `--arm` or `--order` that would quietly select nothing.
fn focus(args: &RunArgs, scenarios: &[Scenario]) -> Result<Focus, Problem> {
    let focus = Focus {
        arms: args.arm.clone(),
        order: args.order.clone(),
    };
    let mut arms = Vec::new();
    let mut has_race = false;
    for step in scenarios.iter().flat_map(Scenario::all_steps) {
        match &step.action {
            Action::Branch(branch) => arms.extend(branch.arms.iter().map(|arm| &arm.name)),
            Action::Race(_) => has_race = true,
            _ => {}
        }
    }
    if let Some(name) = focus.arms.iter().find(|name| !arms.contains(name)) {
        return Err(Problem::unknown("arm", name, arms));
    }
    if focus.is_set() && scenarios.len() > 1 {
        return Err(Problem::new(
            "--arm and --order compare no snapshot, so they need the path of one scenario",
        ));
    }
    if !focus.order.is_empty() && !has_race {
        return Err(Problem::new("--order needs a scenario that has a `race`"));
    }
    Ok(focus)
}

/// One run of some scenarios, and its reports. Only `--watch` has more than one.
struct Round<'a> {
    args: &'a RunArgs,
    suite: &'a Arc<Suite>,
    minors: &'a [Minor],
    page: &'a PageFile<'a>,
    terminal: &'a Terminal,
}

impl Round<'_> {
    async fn play(&self, scenarios: Vec<Scenario>) -> Result<Exit, Stop> {
        let Self {
            args,
            suite,
            minors,
            page,
            terminal,
        } = *self;
        let started = Instant::now();
        let orphans = self.orphans(&scenarios)?;
        for scenario in &scenarios {
            suite
                .snapshots
                .withdraw_older(scenario.name(), || scenario.last_edited());
        }

        let mut jobs = Job::plan(scenarios, minors);
        let has_work = jobs.iter().any(|job| job.can_run(&suite.runner));
        if let Some(pinned) = args.pinned {
            leave_to_another_run(&mut jobs, pinned, terminal);
        }
        if let Some(shard) = args.shard {
            jobs.retain(|job| {
                job.scenario.is_split_by_points() || shard.has(job.scenario.name(), job.minor)
            });
        }
        let reports = suite.run(jobs).await;
        let mut shut_down = Ok(());
        if !args.watch {
            shut_down = suite.runner.pool.shut_down().await;
        }

        if suite.runner.focus.is_set() {
            print_transcripts(&reports)?;
        }
        let elapsed = started.elapsed();
        terminal.summary(&reports, elapsed, |job, failure| {
            next_command(args, job, failure)
        });
        let exit = self.conclude(&reports, &orphans, has_work);
        let chores = [
            self.write_summary(&reports, &orphans),
            self.write_junit(&reports),
            args.emit
                .as_ref()
                .map_or(Ok(()), |folder| emit(folder, &reports, terminal)),
            shut_down.map_err(Stop::environment),
        ];
        let exit = after_chores(exit, chores, terminal);
        let results = RunPage {
            reports: &reports,
            orphans: &orphans,
            exit,
            elapsed,
            part: self.part(),
            next_command: &|job, failure| next_command(args, job, failure),
        };
        let exit = after_chores(exit, [page.write(|| results.text())], terminal);
        if args.json {
            print(format!("{:#}", report::json(&reports, &[], &orphans, exit)))?;
        }
        Ok(exit)
    }

    /// The snapshots that no scenario owns. Only a run of every scenario can tell.
    fn orphans(&self, scenarios: &[Scenario]) -> Result<Vec<PathBuf>, Stop> {
        let has_all = self.args.deny_orphans || self.args.scenarios.has_all();
        if self.args.watch || !has_all {
            return Ok(Vec::new());
        }
        let is_owned = |name: &str, minor| {
            scenarios
                .iter()
                .any(|it| it.name() == name && it.runs_at(minor))
        };
        self.suite
            .snapshots
            .orphans(is_owned)
            .map_err(Stop::environment)
    }

    /// The exit code, with a line about whatever bears on it besides the reports.
    fn conclude(
        &self,
        reports: &[JobReport],
        orphans: &[PathBuf],
        any_shard_has_work: bool,
    ) -> Exit {
        let exit = match Exit::of(reports) {
            Some(exit) => exit,
            None if any_shard_has_work => {
                self.terminal.note(match self.args.pinned {
                    Some(_) => "all the work is in other runs",
                    None => "all the work is in other shards",
                });
                Exit::Held
            }
            None => {
                self.terminal
                    .error("every scenario was skipped, so nothing ran");
                Exit::Usage
            }
        };
        let older = reports
            .iter()
            .filter(|it| it.snapshot_lacks_digests)
            .count();
        if older > 0 {
            self.terminal.note(format!(
                "{older} passed against snapshots that have no digests of what they sum up; \
                 `--update` adds them"
            ));
        }
        for path in orphans {
            self.terminal
                .note(format!("no scenario owns {}", path.display()));
        }
        if self.args.deny_orphans && !orphans.is_empty() {
            return exit.max(Exit::Failed);
        }
        exit
    }

    fn write_summary(&self, reports: &[JobReport], orphans: &[PathBuf]) -> Result<(), Stop> {
        let Some(path) = &self.args.summary else {
            return Ok(());
        };
        append_to_file(path, &report::summary(reports, orphans))
    }

    fn write_junit(&self, reports: &[JobReport]) -> Result<(), Stop> {
        let Some(path) = &self.args.junit else {
            return Ok(());
        };
        write_file(path, &report::junit(reports).map_err(Stop::environment)?)
    }

    fn part(&self) -> Part {
        if self.args.shard.is_some() {
            Part::OneShard
        } else if self.args.watch {
            Part::LatestRound
        } else {
            Part::All
        }
    }
}

/// Takes out the jobs that `--pinned` does not select, and says which run they need.
fn leave_to_another_run(jobs: &mut Vec<Job>, pinned: Pinned, terminal: &Terminal) {
    let is_left = |job: &mut Job| job.scenario.is_pinned() == (pinned == Pinned::Skip);
    let left = jobs.extract_if(.., is_left);
    let mut names: Vec<_> = left.map(|job| job.scenario.name().to_owned()).collect();
    names.dedup();
    if names.is_empty() {
        return;
    }
    terminal.note(match pinned {
        Pinned::Skip => format!("left to a run with `--pinned only`: {}", names.join(", ")),
        Pinned::Only => {
            let count = counted(names.len(), "scenario");
            format!("left to a run with `--pinned skip`: {count}")
        }
    });
}

fn print_transcripts(reports: &[JobReport]) -> Result<(), Stop> {
    for report in reports {
        if matches!(report.status, Status::Shown | Status::Failed(_))
            && let Some(record) = &report.record
        {
            print(transcript::render(&report.job.scenario, record).trim_end())?;
        }
    }
    Ok(())
}

/// Waits for Ctrl-C if `--keep` has held some clusters, and then removes them.
async fn hold(suite: &Suite, terminal: &Terminal) -> Result<(), Stop> {
    let Some(held) = suite.held.locked().take() else {
        return Ok(());
    };
    let kubeconfigs = held.kubeconfigs().await;
    if let Ok(kubeconfigs) = &kubeconfigs {
        terminal.line(format!(
            "\nHolding {} as it ended. Press Ctrl-C to remove it.",
            held.job
        ));
        for (cluster, path) in &kubeconfigs.files {
            let path = shell::quote(&path.to_string_lossy());
            terminal.line(format!("  export KUBECONFIG={path}  # {cluster}"));
        }
        suite.runner.pool.interrupt.cancelled().await;
    }
    let released = held.release().await;
    kubeconfigs.and(released).map_err(Stop::environment)
}
