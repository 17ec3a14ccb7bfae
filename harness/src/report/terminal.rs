//! What a person sees, on standard error: live on a terminal, plain lines anywhere else.

use std::{
    collections::HashMap,
    fmt::Display,
    io::{IsTerminal, Write},
    sync::Mutex,
    time::{Duration, Instant},
};

use console::{StyledObject, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{counts::counts_in_words, sweep, table::table};
use crate::{
    explore::{StepEvent, SweepProgress},
    scenario::{Problem, Step},
    suite::{Event, Failure, Job, JobReport, Status},
    support::{Locked, counted},
    tools::FetchEvent,
};

pub(crate) struct Terminal {
    bars: MultiProgress,
    /// What is running or downloading, by name.
    active: Mutex<HashMap<String, ProgressBar>>,
    /// Whether each step gets a line.
    is_verbose: bool,
    /// When a line last said how far a sweep has got.
    last_sweep_line: Mutex<Instant>,
}

/// Where there is no live display, a sweep says this often how far it has got.
const SWEEP_LINE_INTERVAL: Duration = Duration::from_secs(30);

fn label(word: &str) -> StyledObject<String> {
    style(format!("{word:>8}")).for_stderr().bold()
}

impl Terminal {
    pub fn new(is_verbose: bool) -> Self {
        let is_live = std::io::stderr().is_terminal() && std::env::var_os("CI").is_none();
        let target = if is_live {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        };
        Self {
            bars: MultiProgress::with_draw_target(target),
            active: Mutex::default(),
            last_sweep_line: Mutex::new(Instant::now()),
            is_verbose,
        }
    }

    /// A closed pipe is no reason to abandon clusters, so errors are ignored.
    pub fn line(&self, text: impl Display) {
        self.bars
            .suspend(|| writeln!(std::io::stderr(), "{text}").ok());
    }

    pub fn error(&self, error: impl Display) {
        self.line(format!(
            "{}: {error}",
            style("error").for_stderr().red().bold()
        ));
    }

    pub fn note(&self, text: impl Display) {
        self.line(format!("{} {text}", label("NOTE").yellow()));
    }

    pub fn progress(&self, word: &str, elapsed: Duration, text: impl Display) {
        self.timed(label(word).green(), elapsed, text);
    }

    fn timed(&self, label: impl Display, elapsed: Duration, text: impl Display) {
        self.line(format!("{label} [{:>6.2}s] {text}", elapsed.as_secs_f64()));
    }

    pub fn problem(&self, problem: &Problem) {
        self.line(problem.render(console::colors_enabled_stderr()) + "\n");
    }

    fn begin(&self, name: String, template: &str) {
        let style = ProgressStyle::with_template(template)
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
        let bar = self.bars.add(bar.with_message(name.clone()));
        if !self.bars.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        self.active.locked().insert(name, bar);
    }

    fn end(&self, name: &str) {
        if let Some(bar) = self.active.locked().remove(name) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
    }

    pub fn on_fetch(&self, event: FetchEvent) {
        match event {
            FetchEvent::Started { name } => {
                self.line(format!("{} {name}", label("FETCH").cyan()));
                self.begin(name, "         [{bar:24}] {bytes}/{total_bytes} {msg}");
            }
            FetchEvent::Progress { name, bytes, total } => {
                if let Some(bar) = self.active.locked().get(&name) {
                    bar.set_length(total.unwrap_or(bytes));
                    bar.set_position(bytes);
                }
            }
            FetchEvent::Finished { name } => self.end(&name),
            FetchEvent::Notice(text) => self.note(text),
            FetchEvent::Warning(text) => {
                let word = style("warning").for_stderr().yellow().bold();
                self.line(format!("{word}: {text}"));
            }
        }
    }

    pub fn on_event(&self, event: Event<'_>) {
        match event {
            Event::Started(job) => self.begin(
                job.to_string(),
                "       {spinner:.cyan} [{elapsed:>7}] {wide_msg}",
            ),
            Event::Step(job, event) => self.on_step(job, event),
            Event::Finished(report) => {
                self.end(&report.job.to_string());
                self.result(report);
            }
        }
    }

    fn on_step(&self, job: &Job, event: StepEvent<'_>) {
        match event {
            StepEvent::Started(step) => {
                if let Some(bar) = self.active.locked().get(&job.to_string()) {
                    bar.set_message(describe(job, step));
                }
            }
            StepEvent::Finished {
                step,
                record,
                unmet,
            } if self.is_verbose => {
                let word = if unmet.is_empty() {
                    label("STEP").dim()
                } else {
                    label("UNMET").red()
                };
                self.timed(word, record.duration, describe(job, step));
            }
            StepEvent::Finished { .. } => {}
            StepEvent::Swept(step, progress) => self.on_sweep(job, step, progress),
        }
    }

    fn on_sweep(&self, job: &Job, step: &Step, progress: SweepProgress) {
        let SweepProgress {
            decided,
            total,
            suspects,
            left,
        } = progress;
        let left = humantime::format_duration(Duration::from_secs(left.as_secs()));
        let text = format!(
            "{job}, {}: {decided} of {total} points, {}, about {left} left",
            job.scenario.position_of(step.span),
            counted(suspects, "suspect")
        );
        if !self.bars.is_hidden() {
            if let Some(bar) = self.active.locked().get(&job.to_string()) {
                bar.set_message(text);
            }
        } else if self.last_sweep_line.locked().elapsed() >= SWEEP_LINE_INTERVAL {
            *self.last_sweep_line.locked() = Instant::now();
            self.line(format!("{} {text}", label("SWEEP").cyan()));
        }
    }

    fn result(&self, report: &JobReport) {
        let word = match &report.status {
            Status::Passed(_) | Status::Shown => label("PASS").green(),
            Status::Updated(_) => label("UPDATED").yellow(),
            Status::Skipped(_) => label("SKIP").yellow(),
            Status::Failed(_) => label("FAIL").red(),
            Status::Broken(_) => label("ERROR").red(),
            Status::Interrupted => return,
        };
        let text = match &report.status {
            Status::Skipped(reason) => format!("{}: {reason}", report.job),
            _ => report.job.to_string(),
        };
        self.timed(word, report.duration, text);
        for (outcome, times) in &report.tallies {
            self.line(format!("{times:>17} × {outcome}"));
        }
        let is_met = report.record.as_ref().is_some_and(|it| it.unmet.is_empty());
        for record in report
            .sweeps()
            .filter(|it| it.extent.is_some() || !it.findings.is_empty())
        {
            self.line(format!(
                "{} {}",
                label("SWEPT").cyan(),
                sweep::headline(&report.job, record)
            ));
            for line in sweep::details(&report.job, record, is_met) {
                self.line(format!("{:9}{}", "", console::strip_ansi_codes(&line)));
            }
        }
    }

    /// `next_command` says what to type about a failure.
    pub fn summary(
        &self,
        reports: &[JobReport],
        elapsed: Duration,
        next_command: impl Fn(&Job, &Failure) -> String,
    ) {
        let heading = |job: &Job| style(format!("\n--- {job} ---")).for_stderr().red().bold();
        let mut explained = Vec::new();
        for JobReport { job, status, .. } in reports {
            match status {
                Status::Failed(failure) => {
                    let details = failure.render(console::colors_enabled_stderr());
                    let advice = next_command(job, failure);
                    self.line(format!("{}\n{details}\n\n{advice}", heading(job)));
                }
                // One missing binary breaks every job in the same way.
                Status::Broken(error) if !explained.contains(&error) => {
                    explained.push(error);
                    self.line(heading(job));
                    self.error(error);
                }
                _ => {}
            }
        }
        if let Some(table) = table(reports) {
            self.line(format!("\n{table}"));
        }
        self.line("");
        let counts = counts_in_words(reports, &["passed", "failed"]);
        self.timed(label("Summary"), elapsed, counts);
    }
}

/// Such as `demo on 1.34, line 12: apply (Install the CRD)`.
fn describe(job: &Job, step: &Step) -> String {
    let position = job.scenario.position_of(step.span);
    let mut text = format!("{job}, {position}: {}", step.action.verb());
    if let Some(name) = &step.name {
        // A name may have several lines, and the spinner has one.
        text += &format!(" ({})", name.replace(char::is_control, " ").trim_end());
    }
    text
}
