//! A sweep as a map: requests down, faults across.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use maud::{Markup, html};

use super::{
    mark::{Mark, Tone},
    masked::masked,
    page::joined,
    values::bounded,
};
use crate::{
    record::{Extent, Finding, PointRecord, PointResult, SweepRecord},
    report::sweep::rule_in_words,
    scenario::{Scenario, verbs::FaultKind},
    support::counted,
    transcript::Masks,
};

pub(super) struct SweepMap<'a> {
    pub scenario: &'a Scenario,
    pub sweep: &'a SweepRecord,
    pub masks: &'a Masks,
}

impl SweepMap<'_> {
    pub fn title(&self) -> String {
        let subject = self.sweep.program.as_deref().unwrap_or("the clients");
        let position = self.scenario.position_of(self.sweep.step);
        match &self.sweep.arms[..] {
            [] => format!("Sweep of {subject}, {position}"),
            arms => format!("Sweep of {subject}, {position}, arm {}", joined(arms)),
        }
    }

    pub fn content(&self) -> Markup {
        html! {
            p.totals { (self.totals()) }
            @if let Some(extent) = self.extent() { p { (Tone::Partial.mark(extent)) } }
            (self.map())
            @for (index, finding) in self.sweep.findings.iter().enumerate() {
                (self.finding(index, finding))
            }
            (self.lists())
        }
    }

    /// `None` if it tried every point.
    fn extent(&self) -> Option<String> {
        Some(match &self.sweep.extent {
            Some(Extent::Complete) if self.sweep.is_one_shard => "one shard's points".to_owned(),
            Some(Extent::Complete) => return None,
            Some(Extent::Sampled { budget, seed }) => {
                format!("a sample of {budget}, with seed {seed}")
            }
            Some(Extent::One(_)) => "only the point that was asked for".to_owned(),
            None => "no point was tried".to_owned(),
        })
    }

    fn mark(&self, result: &PointResult) -> Mark {
        match result {
            PointResult::Recovered => Tone::Held.mark("recovered"),
            PointResult::Finding(index) => self.mark_of_finding(*index),
            PointResult::Unconfirmed(_) => Tone::Partial.mark("unconfirmed"),
            PointResult::NotReached => Tone::Absent.mark("not reached"),
            PointResult::NotSampled => Tone::Absent.mark("not sampled"),
        }
    }

    /// The open findings have the numbers that the unmet expectation gives them.
    fn mark_of_finding(&self, index: usize) -> Mark {
        let findings = &self.sweep.findings;
        let is_ignored = |finding: &Finding| finding.ignored_because.is_some();
        let is_alike = |other: &&Finding| is_ignored(other) == is_ignored(&findings[index]);
        let number = findings[..=index].iter().filter(is_alike).count();
        if is_ignored(&findings[index]) {
            Tone::Noted.mark(format!("ignored {number}"))
        } else {
            Tone::Failed.mark(format!("finding {number}"))
        }
    }

    fn totals(&self) -> Markup {
        let mut counts = IndexMap::<_, usize>::new();
        for point in &self.sweep.points {
            let Mark { tone, words } = self.mark(&point.result);
            let words = match tone {
                Tone::Failed => "did not recover".to_owned(),
                Tone::Noted => "ignored".to_owned(),
                _ => words,
            };
            *counts.entry((tone, words)).or_default() += 1;
        }
        counts.sort_keys();
        html! {
            span { (counted(self.sweep.points.len(), "point")) } " "
            @for ((tone, words), count) in counts { (tone.mark(format!("{count} {words}"))) " " }
        }
    }

    fn map(&self) -> Markup {
        let mut rows = IndexMap::<_, Vec<&PointRecord>>::new();
        for point in &self.sweep.points {
            let row = (point.site.step, &point.site.occasion);
            rows.entry(row).or_default().push(point);
        }
        rows.sort_by_key(|(step, _), _| *step);
        let faults: BTreeSet<Option<FaultKind>> =
            self.sweep.points.iter().map(|it| it.fault).collect();
        html! {
            @if !rows.is_empty() {
                div.scroll {
                    table.grid.map {
                        thead {
                            tr {
                                th scope="col" { "Request" }
                                @for fault in &faults {
                                    th scope="col" {
                                        (fault.map_or("no fault".to_owned(), |it| it.to_string()))
                                    }
                                }
                            }
                        }
                        tbody {
                            @for ((step, request), points) in &rows {
                                tr {
                                    th scope="row" {
                                        small { "step " (step) } " "
                                        code { (self.masks.text(request)) }
                                    }
                                    @for fault in &faults { td { (self.cell(points, *fault)) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn cell(&self, row: &[&PointRecord], fault: Option<FaultKind>) -> Markup {
        html! {
            @for point in row.iter().filter(|point| point.fault == fault) {
                @let Mark { tone, words } = self.mark(&point.result);
                @let words = match (&point.site.variant, tone) {
                    (None, _) => words,
                    // The sign says it, and most points are of this kind.
                    (Some(variant), Tone::Held) => self.masks.text(variant),
                    (Some(variant), _) => format!("{}: {words}", self.masks.text(variant)),
                };
                span title=(self.masks.text(&point.name)) { (tone.mark(words)) } " "
            }
        }
    }

    fn finding(&self, index: usize, finding: &Finding) -> Markup {
        let mark = self.mark_of_finding(index);
        html! {
            div.notice.(mark.tone.class()) {
                p { (mark) }
                dl.keys {
                    @if let Some(reason) = &finding.ignored_because { dt { "since" } dd { (reason) } }
                    dt { "after any of" }
                    dd { @if finding.points.is_empty() { "no fault at all" } (self.lines(&finding.points)) }
                    dt { "difference" }
                    dd { (self.lines(&finding.difference)) }
                    @if finding.is_seen_once {
                        dt { "seen" }
                        dd { "once, and no replay reached that point" }
                    }
                }
            }
        }
    }

    fn lists(&self) -> Markup {
        let Self {
            scenario, sweep, ..
        } = *self;
        let unconfirmed = sweep.points.iter().filter_map(|point| match &point.result {
            PointResult::Unconfirmed(lines) => {
                Some(format!("{}: {}", point.name, lines.join("; ")))
            }
            _ => None,
        });
        let without_points = sweep.without_points.iter().map(ToString::to_string);
        let idle_ignores = sweep
            .idle_ignores
            .iter()
            .map(|it| scenario.position_of(*it));
        let lists: [(&str, Vec<String>); _] = [
            ("Failed once, and not when replayed", unconfirmed.collect()),
            ("Faults without a point", without_points.collect()),
            (
                "Not compared, since the runs without a fault differ there",
                sweep.noise.clone(),
            ),
            (
                "Entries of ignore that match no finding",
                idle_ignores.collect(),
            ),
            (
                "Deprecated APIs",
                sweep.usage.deprecated.iter().cloned().collect(),
            ),
            (
                "Permissions used",
                sweep.usage.rules().iter().map(rule_in_words).collect(),
            ),
        ];
        html! {
            @for (heading, lines) in lists.iter().filter(|(_, lines)| !lines.is_empty()) {
                details.fold { summary { (heading) " (" (lines.len()) ")" } (self.lines(lines)) }
            }
        }
    }

    fn lines(&self, lines: &[String]) -> Markup {
        html! {
            ul.items { @for line in lines { li { code { (bounded(&masked(line, self.masks))) } } } }
        }
    }
}
