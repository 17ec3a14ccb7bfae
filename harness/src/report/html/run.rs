//! The page of `skewer run`: the totals, scenarios × versions, and a section for each scenario.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use maud::{Markup, html};

use super::{
    mark::{Mark, Tone},
    page::{Page, failed_chore, seconds},
    scenario::{Change, Section, Version},
};
use crate::{
    model::Minor,
    report::Exit,
    suite::{Failure, Job, JobReport, Status},
};

/// With more scenarios than this, only those that failed are open.
const MAX_OPEN: usize = 5;

/// What to type about a failure.
pub(super) type NextCommand<'a> = &'a dyn Fn(&Job, &Failure) -> String;

/// How much of the suite a run was given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    All,
    OneShard,
    /// With `--watch`, a round has only the scenarios whose files were saved.
    LatestRound,
}

pub(crate) struct RunPage<'a> {
    /// Those of one scenario are next to each other.
    pub reports: &'a [JobReport],
    pub orphans: &'a [PathBuf],
    pub exit: Exit,
    pub elapsed: Duration,
    pub part: Part,
    pub next_command: NextCommand<'a>,
}

impl RunPage<'_> {
    pub fn text(&self) -> String {
        let sections = self.sections();
        let marks = sections
            .iter()
            .flat_map(|it| &it.versions)
            .map(|it| &it.mark);
        let mut counts = BTreeMap::<&Mark, usize>::new();
        for mark in marks {
            *counts.entry(mark).or_default() += 1;
        }
        let total = |(mark, count): (&&Mark, _)| mark.tone.mark(format!("{count} {}", mark.words));
        let is_short = sections.len() <= MAX_OPEN;
        let page = Page {
            command: "run",
            verdict: self.verdict(&counts),
            totals: counts.iter().map(total).collect(),
            elapsed: Some(self.elapsed),
            content: html! {
                @match self.part {
                    Part::All => {}
                    Part::OneShard => p.notice.partial {
                        "This is one shard. The others have the rest of the suite."
                    },
                    Part::LatestRound => p.notice.noted {
                        "This is the latest round of --watch. Other scenarios may have run before it."
                    },
                }
                @if self.exit == Exit::Environment && !counts.keys().any(|it| it.tone == Tone::Broken) {
                    (failed_chore())
                }
                @for path in self.orphans {
                    p.notice.noted { "No scenario owns " code { (path.display()) } "." }
                }
                @if !sections.is_empty() { (self.grid(&sections)) }
                @for section in &sections {
                    (section.markup(is_short || section.trouble().is_some(), self.next_command))
                }
            },
        };
        page.text()
    }

    /// Failures first.
    fn sections(&self) -> Vec<Section<'_>> {
        let by_scenario = self
            .reports
            .chunk_by(|a, b| Arc::ptr_eq(&a.job.scenario, &b.job.scenario));
        let mut sections = Vec::new();
        for (index, reports) in by_scenario.enumerate() {
            sections.push(Section::new(index + 1, &reports[0].job.scenario, reports));
        }
        sections.sort_by_key(|section| section.trouble().unwrap_or(Tone::Held));
        sections
    }

    fn verdict(&self, counts: &BTreeMap<&Mark, usize>) -> Mark {
        let has = |tone| counts.keys().any(|mark| mark.tone == tone);
        let is_skipped = |report: &JobReport| matches!(report.status, Status::Skipped(_));
        match self.exit {
            Exit::Interrupted => Tone::Broken.mark("Interrupted"),
            Exit::Environment => Tone::Broken.mark("The environment failed"),
            Exit::Failed if has(Tone::Failed) => Tone::Failed.mark("Failed"),
            Exit::Failed => Tone::Failed.mark("Some snapshots have no scenario"),
            Exit::Usage => Tone::Broken.mark("Nothing ran"),
            Exit::Held if self.reports.iter().all(is_skipped) => Tone::Absent.mark("Nothing ran"),
            Exit::Held if self.part == Part::OneShard => {
                Tone::Partial.mark("No failure in this shard")
            }
            Exit::Held if has(Tone::Noted) => Tone::Noted.mark("Every expectation held"),
            Exit::Held if has(Tone::Partial) => Tone::Partial.mark("Passed in part"),
            Exit::Held if has(Tone::Absent) => Tone::Partial.mark("Passed, with some skipped"),
            Exit::Held => Tone::Held.mark("Passed"),
        }
    }

    fn grid(&self, sections: &[Section<'_>]) -> Markup {
        let minors: BTreeSet<Minor> = self.reports.iter().filter_map(|it| it.job.minor).collect();
        html! {
            section.card.flush {
                div.scroll {
                    table.grid.suite {
                        thead {
                            tr {
                                th scope="col" { "Scenario" }
                                @for minor in &minors { th scope="col" { (minor) } }
                                @if minors.is_empty() { th scope="col" { "Result" } }
                            }
                        }
                        tbody { @for section in sections { (row(section, &minors)) } }
                    }
                }
                @if sections.iter().any(|it| !it.changes().is_empty()) {
                    p.legend { span.delta { "Δ" } " The transcript differs from the one to its left." }
                }
            }
        }
    }
}

fn row(section: &Section<'_>, minors: &BTreeSet<Minor>) -> Markup {
    let scenario = section.scenario;
    let changes = section.changes();
    let at = |minor| {
        section
            .versions
            .iter()
            .find(|it| it.report.job.minor == minor)
    };
    html! {
        tr {
            th scope="row" {
                div {
                    a href={ "#" (section.id) } { (scenario.name()) }
                    @if scenario.title != scenario.name() { " " small { (scenario.title) } }
                }
            }
            @if let Some(pinned) = at(None) {
                td colspan=(minors.len().max(1)) {
                    (cell(pinned, &[])) " " small { "pins its own versions" }
                }
            } @else {
                @for &minor in minors {
                    td {
                        @match at(Some(minor)) {
                            Some(version) => (cell(version, &changes)),
                            None => small { "not in this run" },
                        }
                    }
                }
            }
        }
    }
}

fn cell(version: &Version<'_>, changes: &[Change<'_>]) -> Markup {
    html! {
        @if let Some(change) = changes.iter().find(|it| it.to.id == version.id) {
            @let label = format!("What changed from {} to {}", change.from.name(), version.name());
            a.delta href={ "#" (change.id) } title=(label) aria-label=(label) { "Δ" }
        }
        a href={ "#" (version.id) } title=(seconds(version.report.duration)) { (version.mark) }
    }
}
