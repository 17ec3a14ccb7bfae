//! The page of `skewer check`: the totals, CRDs × versions, the findings by cause, and the changes.

use std::{collections::BTreeSet, ptr, time::Duration};

use indexmap::IndexMap;
use maud::{Markup, html};

use super::{
    mark::{Mark, Tone},
    masked::without_tokens,
    page::{Page, failed_chore, joined},
    values::{bounded, prose},
};
use crate::{
    check::{Change, Finding, Report, Verdict},
    model::Minor,
    report::{
        Exit,
        check::{Cause, Counts, Shown, verdicts},
    },
    support::counted,
};

/// A page has room for all of it.
const EVERYTHING: Shown = Shown {
    rollback_notes: true,
    changes: true,
};
/// Further changes behind one cause are folded.
const MAX_OPEN_CHANGES: usize = 3;

pub(crate) struct CheckPage<'a> {
    pub report: &'a Report,
    /// Those that were asked for.
    pub minors: &'a [Minor],
    pub exit: Exit,
    pub elapsed: Duration,
}

impl CheckPage<'_> {
    pub fn text(&self) -> String {
        let report = self.report;
        let counts = Counts::of(report);
        let causes = Cause::all(report, EVERYTHING);
        let totals = [
            (counts.errors, Tone::Failed, counted(counts.errors, "error")),
            (counts.notes, Tone::Noted, counted(counts.notes, "note")),
            (
                counts.ignored,
                Tone::Absent,
                format!("{} ignored", counts.ignored),
            ),
            (
                counts.not_checked,
                Tone::Partial,
                format!("{} not checked", counts.not_checked),
            ),
        ];
        let totals = totals.into_iter().filter(|(count, ..)| *count > 0);
        let page = Page {
            command: "check",
            verdict: self.verdict(&counts),
            totals: totals.map(|(_, tone, words)| tone.mark(words)).collect(),
            elapsed: Some(self.elapsed),
            content: html! {
                @for problem in &report.problems { div.notice.broken { pre { (without_tokens(problem)) } } }
                @if self.exit == Exit::Environment && report.problems.is_empty() {
                    (failed_chore())
                }
                (self.grid(&causes))
                @for (index, cause) in causes.iter().enumerate() { (cause_card(index, cause)) }
                (self.not_checked())
                (self.ignored())
                (self.changes(&causes))
            },
        };
        page.text()
    }

    fn verdict(&self, counts: &Counts) -> Mark {
        let crds = counted(counts.crds, "CRD");
        if !self.report.problems.is_empty() {
            Tone::Broken.mark("The check could not be finished")
        } else if counts.errors > 0 {
            Tone::Failed.mark("Failed")
        } else if self.exit != Exit::Held {
            Tone::Broken.mark("The environment failed")
        } else if counts.not_checked > 0 {
            Tone::Partial.mark(format!("No error in what was checked of {crds}"))
        } else if counts.ignored > 0 {
            Tone::Noted.mark(format!("No error in {crds}, apart from what is ignored"))
        } else {
            Tone::Held.mark(format!("No error in {crds}"))
        }
    }

    fn grid(&self, causes: &[Cause<'_>]) -> Markup {
        let report = self.report;
        let mut crds: BTreeSet<&String> = report.objects.keys().collect();
        crds.extend(report.findings.iter().map(|it| &it.crd));
        crds.extend(report.not_checked.iter().map(|it| &it.crd));
        let mut crds = Vec::from_iter(crds);
        crds.sort_by_key(|crd| {
            !report
                .findings
                .iter()
                .any(|it| it.crd == **crd && it.fails())
        });
        // One rule tries an older minor of its own.
        let mut minors = BTreeSet::from_iter(self.minors);
        minors.extend(report.findings.iter().flat_map(|it| &it.kubernetes));
        html! {
            section.card.flush {
                div.scroll {
                    table.grid {
                        thead {
                            tr {
                                th scope="col" { "CRD" }
                                @for minor in &minors { th scope="col" { (minor) } }
                            }
                        }
                        tbody {
                            @for crd in crds {
                                tr {
                                    th scope="row" { (crd) }
                                    @for minor in &minors { td { (self.cell(crd, **minor, causes)) } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn cell(&self, crd: &str, minor: Minor, causes: &[Cause<'_>]) -> Markup {
        let report = self.report;
        let is_here = |it: &&Finding| it.crd == crd && it.kubernetes.contains(&minor);
        let mut by_tone = IndexMap::<Tone, Vec<&Finding>>::new();
        for finding in report.findings.iter().filter(is_here) {
            by_tone.entry(tone_of(finding)).or_default().push(finding);
        }
        by_tone.sort_keys();
        let objects = report.objects.get(crd).into_iter().flatten();
        let was_tried = self.minors.contains(&minor) && objects.flat_map(|(_, it)| it).count() > 0;
        let has_gaps = report.not_checked.iter().any(|it| it.crd == crd);
        html! {
            @for (tone, findings) in &by_tone {
                @let (target, words) = match cause_of(causes, |it| ptr::eq(it, findings[0])) {
                    Some(index) => (cause_id(index), counted(findings.len(), findings[0].severity.word())),
                    None => ("ignored".to_owned(), format!("{} ignored", findings.len())),
                };
                a href={ "#" (target) } { (tone.mark(words)) } " "
            }
            @if has_gaps && self.minors.contains(&minor) {
                a href="#not-checked" { (Tone::Partial.mark("not all checked")) }
            } @else if by_tone.is_empty() && was_tried {
                (Tone::Held.mark("no finding"))
            } @else if by_tone.is_empty() {
                (Tone::Absent.mark("not tried"))
            }
        }
    }

    fn not_checked(&self) -> Markup {
        html! {
            @if !self.report.not_checked.is_empty() {
                section.card #not-checked {
                    h2 { "Not checked" }
                    @for it in &self.report.not_checked {
                        div.notice.partial {
                            p { b { (it.crd) } " " code { (it.what) } }
                            p.sentence { (prose(&without_tokens(&it.reason))) }
                        }
                    }
                }
            }
        }
    }

    fn ignored(&self) -> Markup {
        let findings = self.report.findings.iter();
        let ignored =
            Vec::from_iter(findings.filter_map(|it| Some((it, it.ignored_because.as_ref()?))));
        html! {
            @if !ignored.is_empty() {
                section.card #ignored {
                    h2 { "Ignored" }
                    @for (finding, reason) in ignored {
                        div.notice.absent {
                            p { b { (finding.crd) } " " (rule(finding)) }
                            dl.keys {
                                dt { "since" } dd { (reason) }
                                dt { "seen" } dd { pre { (without_tokens(&finding.message)) } }
                            }
                        }
                    }
                }
            }
        }
    }

    fn changes(&self, causes: &[Cause<'_>]) -> Markup {
        let mut by_crd = IndexMap::<_, Vec<(usize, &Change)>>::new();
        for (id, change) in self.report.changes.iter().enumerate() {
            by_crd.entry(&change.crd).or_default().push((id, change));
        }
        let is_harmless = |(_, it): &(usize, &Change)| matches!(it.verdict, Verdict::Harmless(_));
        for changes in by_crd.values_mut() {
            changes.sort_by_key(is_harmless);
        }
        html! {
            @if let Some(verdicts) = verdicts(self.report) {
                section.card {
                    h2 { "Changes" }
                    p.title { (verdicts) }
                    @for (crd, changes) in &by_crd {
                        details.part open[!changes.iter().all(is_harmless)] {
                            summary { b { (crd) } " " span.on { (counted(changes.len(), "change")) } }
                            div { @for (id, change) in changes { (change_row(*id, change, causes)) } }
                        }
                    }
                }
            }
        }
    }
}

fn tone_of(finding: &Finding) -> Tone {
    match finding.ignored_because {
        Some(_) => Tone::Absent,
        None if finding.fails() => Tone::Failed,
        None => Tone::Noted,
    }
}

fn cause_id(index: usize) -> String {
    format!("cause{}", index + 1)
}

/// The index of the first cause that has such a finding.
fn cause_of(causes: &[Cause<'_>], is_meant: impl Fn(&Finding) -> bool) -> Option<usize> {
    let has_it = |cause: &Cause<'_>| cause.findings.iter().any(|it| is_meant(it));
    causes.iter().position(has_it)
}

fn rule(finding: &Finding) -> Markup {
    html! { (finding.title()) " " span.tag { (finding.rule.definition().id) } }
}

fn cause_card(index: usize, cause: &Cause<'_>) -> Markup {
    let worst = cause.worst();
    let findings = || cause.findings.iter();
    let changes = cause.changes();
    let (first, further) = changes.split_at(changes.len().min(MAX_OPEN_CHANGES));
    let scenarios = findings().filter_map(|it| it.scenario.as_ref());
    let crds = Vec::from_iter(BTreeSet::from_iter(findings().map(|it| &it.crd)));
    let lists = [
        ("CRD", joined(&crds)),
        (
            "versions",
            joined(BTreeSet::from_iter(findings().flat_map(|it| &it.versions))),
        ),
        (
            "fields",
            joined(BTreeSet::from_iter(findings().flat_map(|it| &it.fields))),
        ),
        (
            "Kubernetes",
            joined(BTreeSet::from_iter(
                findings().flat_map(|it| &it.kubernetes),
            )),
        ),
        ("scenario", joined(scenarios.map(|it| it.display()))),
    ];
    html! {
        details.card.cause open[worst.fails()] {
            summary {
                (tone_of(worst).mark(worst.severity.word())) " " b { (rule(worst)) } " "
                span.on { @if let [only] = &crds[..] { (only) } @else { (counted(crds.len(), "CRD")) } }
            }
            span.anchor id=(cause_id(index)) {}
            dl.keys {
                @if !changes.is_empty() {
                    dt { "change" }
                    dd {
                        @for change in first { (change_at_its_place(change)) }
                        @if !further.is_empty() {
                            details.fold {
                                summary { "and " (further.len()) " more" }
                                @for change in further { (change_at_its_place(change)) }
                            }
                        }
                    }
                } @else if let Some(place) = &worst.place {
                    dt { "at" } dd { code { (place) } }
                }
                @for (label, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
                    dt { (label) } dd { code { (bounded(list)) } }
                }
                @for finding in cause.by_rule() {
                    dt { "seen" }
                    dd {
                        @if finding.rule != worst.rule { p { (rule(finding)) } }
                        pre { (without_tokens(&finding.message)) }
                    }
                }
                @if worst.is_preexisting { dt { "since" } dd { "The old release has it too." } }
                @if let Some(why) = &worst.why { dt { "why" } dd.sentence { (why) } }
                dt { "hits" } dd.sentence { (prose(worst.rule.definition().hits)) }
                dt { "remedy" } dd { p.remedy.sentence { (prose(&worst.remedy)) } }
            }
        }
    }
}

fn change_at_its_place(change: &Change) -> Markup {
    html! {
        p { code { (change) } }
        @if let Some(place) = &change.place { p.about { code { (place) } } }
    }
}

fn change_row(id: usize, change: &Change, causes: &[Cause<'_>]) -> Markup {
    let mark = match change.verdict {
        Verdict::Breaks => Tone::Failed.mark("breaks"),
        Verdict::NotChecked(_) => Tone::Partial.mark("not checked"),
        Verdict::Harmless(_) => Tone::Held.mark("harmless"),
    };
    html! {
        div.verdict {
            div { (mark) }
            div {
                (change_at_its_place(change))
                p.about {
                    @for version in &change.versions { span.tag { (version) } " " }
                    (without_tokens(change.verdict.reason().unwrap_or_default()))
                    @if let Some(index) = cause_of(causes, |it| it.changes.contains(&id)) {
                        " " a href={ "#" (cause_id(index)) } { (causes[index].worst().title()) }
                    }
                }
            }
        }
    }
}
