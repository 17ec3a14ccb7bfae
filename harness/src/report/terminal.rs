//! What a person sees, on standard error: live on a terminal, plain lines anywhere else.

use std::{
    collections::HashMap,
    io::{IsTerminal, Write},
    sync::Mutex,
    time::Duration,
};

use console::{StyledObject, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{exit::counts, table::table};
use crate::{
    runner::{Event, Failure, Job, JobReport, Status},
    scenario::Problem,
    support::Locked,
    tools::FetchEvent,
};

pub(crate) struct Terminal {
    bars: MultiProgress,
    /// What is running or downloading, by name.
    active: Mutex<HashMap<String, ProgressBar>>,
}

fn label(word: &str) -> StyledObject<String> {
    style(format!("{word:>8}")).for_stderr().bold()
}

impl Terminal {
    pub fn new() -> Self {
        let is_live = std::io::stderr().is_terminal() && std::env::var_os("CI").is_none();
        let target = if is_live {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        };
        Self {
            bars: MultiProgress::with_draw_target(target),
            active: Mutex::default(),
        }
    }

    /// A closed pipe is no reason to abandon clusters, so errors are ignored.
    pub fn line(&self, text: impl std::fmt::Display) {
        self.bars
            .suspend(|| writeln!(std::io::stderr(), "{text}").ok());
    }

    pub fn error(&self, error: impl std::fmt::Display) {
        self.line(format!(
            "{}: {error}",
            style("error").for_stderr().red().bold()
        ));
    }

    pub fn note(&self, text: impl std::fmt::Display) {
        self.line(format!("{} {text}", label("NOTE").yellow()));
    }

    pub fn progress(&self, word: &str, elapsed: Duration, text: impl std::fmt::Display) {
        self.line(format!(
            "{} [{:>6.2}s] {text}",
            label(word).green(),
            elapsed.as_secs_f64()
        ));
    }

    pub fn problem(&self, problem: &Problem) {
        self.line(problem.render(console::colors_enabled_stderr()) + "\n");
    }

    fn begin(&self, name: String, template: &str) {
        let style = ProgressStyle::with_template(template)
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = self.bars.add(
            ProgressBar::no_length()
                .with_style(style.progress_chars("=> "))
                .with_message(name.clone()),
        );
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
        }
    }

    pub fn on_event(&self, event: Event<'_>) {
        match event {
            Event::Started(job) => self.begin(
                job.to_string(),
                "       {spinner:.cyan} [{elapsed:>7}] {msg}",
            ),
            Event::Finished(report) => {
                self.end(&report.job.to_string());
                self.result(report);
            }
        }
    }

    fn result(&self, report: &JobReport) {
        let (word, remark) = match &report.status {
            Status::Passed(_) | Status::Shown(_) => (label("PASS").green(), String::new()),
            Status::Updated(_) => (label("UPDATED").yellow(), String::new()),
            Status::Skipped(reason) => (label("SKIP").yellow(), format!(": {reason}")),
            Status::Failed(_) => (label("FAIL").red(), String::new()),
            Status::Broken(_) => (label("ERROR").red(), String::new()),
            Status::Interrupted => return,
        };
        self.line(format!(
            "{word} [{:>6.2}s] {}{remark}",
            report.duration.as_secs_f64(),
            report.job
        ));
        for (outcome, times) in &report.tallies {
            self.line(format!("{times:>17} × {outcome}"));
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
                    self.line(format!(
                        "{}\n{details}\n\n{}",
                        heading(job),
                        next_command(job, failure)
                    ));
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
        let counts = counts(reports)
            .into_iter()
            .filter(|(word, count)| *count > 0 || ["passed", "failed"].contains(word));
        let counts: Vec<_> = counts
            .map(|(word, count)| format!("{count} {word}"))
            .collect();
        self.line(format!(
            "\n{} [{:>6.2}s] {}",
            label("Summary"),
            elapsed.as_secs_f64(),
            counts.join(", ")
        ));
    }
}
