//! One scenario at all its versions. What is the same at several is shown once.

use indexmap::IndexMap;
use maud::{Markup, PreEscaped, html};
use url::Url;

use super::{
    diff::{Side, diff},
    job,
    mark::{Mark, Tone},
    page::joined,
    run::NextCommand,
    steps::steps,
    sweep::SweepMap,
    values::headed,
};
use crate::{
    scenario::Scenario,
    suite::{JobReport, Status},
    transcript::{self, Entry},
};

pub(super) struct Section<'a> {
    pub id: String,
    pub scenario: &'a Scenario,
    /// Oldest first.
    pub versions: Vec<Version<'a>>,
}

pub(super) struct Version<'a> {
    pub id: String,
    pub report: &'a JobReport,
    pub mark: Mark,
    explanation: Option<Markup>,
    transcript: Option<Transcript>,
}

struct Transcript {
    entries: Vec<Entry>,
    text: String,
    is_complete: bool,
}

/// Neighbouring versions whose transcripts differ.
pub(super) struct Change<'a> {
    pub id: String,
    pub from: &'a Version<'a>,
    pub to: &'a Version<'a>,
    texts: [&'a str; 2],
}

impl<'a> Version<'a> {
    fn new(section: &str, report: &'a JobReport) -> Self {
        let transcript = report.record.as_ref().map(|record| {
            let entries = transcript::entries_of_run(&report.job.scenario, record);
            Transcript {
                text: transcript::steps_text(&entries),
                entries,
                is_complete: record.is_complete,
            }
        });
        Self {
            id: format!("{section}-{}", report.job.first_minor()),
            report,
            mark: job::mark(report),
            explanation: job::explanation(report),
            transcript,
        }
    }

    pub fn name(&self) -> String {
        let minor = self.report.job.minor;
        minor.map_or("its pinned versions".to_owned(), |it| it.to_string())
    }
}

impl<'a> Section<'a> {
    pub fn new(number: usize, scenario: &'a Scenario, reports: &'a [JobReport]) -> Self {
        let id = format!("s{number}");
        let mut versions = Vec::from_iter(reports.iter().map(|it| Version::new(&id, it)));
        versions.sort_by_key(|it| it.report.job.minor);
        Self {
            id,
            scenario,
            versions,
        }
    }

    /// The worst of its failures, if it has one.
    pub fn trouble(&self) -> Option<Tone> {
        let tones = self.versions.iter().map(|it| it.mark.tone);
        tones
            .filter(|it| matches!(it, Tone::Failed | Tone::Broken))
            .min()
    }

    /// A run that stopped early is left out, since all its later steps would differ.
    pub fn changes(&self) -> Vec<Change<'_>> {
        let complete = self.versions.iter().filter_map(|version| {
            let transcript = version.transcript.as_ref()?;
            transcript
                .is_complete
                .then_some((version, transcript.text.as_str()))
        });
        let mut changes = Vec::new();
        for ((from, old), (to, new)) in complete.clone().zip(complete.skip(1)) {
            if old != new {
                let id = format!("{}-changed", to.id);
                changes.push(Change {
                    id,
                    from,
                    to,
                    texts: [old, new],
                });
            }
        }
        changes
    }

    /// With `is_open`, its first transcript and its sweeps need no click.
    pub fn markup(&self, is_open: bool, next_command: NextCommand<'_>) -> Markup {
        let scenario = self.scenario;
        html! {
            section.card id=(self.id) {
                div.heading {
                    h2 { (scenario.name()) }
                    a.up href="#top" { "↑ top" }
                }
                @if scenario.title != scenario.name() { p.title { (scenario.title) } }
                p.about {
                    code { (scenario.path().display()) }
                    @if let Some(source) = &scenario.report { " · " (link_to(source)) }
                }
                (self.explanations(next_command))
                @for change in self.changes() { (change.markup(is_open)) }
                (self.sweeps(is_open))
                (self.transcripts(is_open))
                (self.draws())
            }
        }
    }

    fn explanations(&self, next_command: NextCommand<'_>) -> Markup {
        let mut alike = IndexMap::<_, Vec<&Version<'_>>>::new();
        for version in &self.versions {
            if let Some(PreEscaped(markup)) = &version.explanation {
                alike.entry(markup).or_default().push(version);
            }
        }
        alike.sort_by_key(|_, versions| versions[0].mark.tone);
        html! {
            @for (markup, versions) in &alike {
                @let Version { mark, report, .. } = versions[0];
                div.notice.(mark.tone.class()) {
                    (anchors(versions.iter().copied()))
                    p { (mark) " " (on(versions)) }
                    (PreEscaped(markup))
                    @if let Status::Failed(failure) = &report.status {
                        (headed(&next_command(&report.job, failure)))
                    }
                }
            }
        }
    }

    /// A sweep's points turn on timing, so versions with one transcript may have several maps.
    fn sweeps(&self, is_open: bool) -> Markup {
        let mut alike = IndexMap::<_, Vec<&Version<'_>>>::new();
        for version in &self.versions {
            for sweep in version.report.sweeps() {
                let map = SweepMap {
                    scenario: self.scenario,
                    sweep,
                    masks: &job::masks(version.report),
                };
                let key = (sweep.step.start, map.title(), map.content().into_string());
                alike.entry(key).or_default().push(version);
            }
        }
        alike.sort_by_key(|(step, ..), _| *step);
        html! {
            @for ((_, title, markup), versions) in &alike {
                details.part open[is_open] {
                    summary { b { (title) } " " (on(versions)) }
                    div { (PreEscaped(markup)) }
                }
            }
        }
    }

    fn transcripts(&self, is_open: bool) -> Markup {
        let mut alike = IndexMap::<_, (&Transcript, Vec<&Version<'_>>)>::new();
        for version in &self.versions {
            if let Some(transcript) = &version.transcript {
                let group = alike.entry((&transcript.text, transcript.is_complete));
                group.or_insert((transcript, Vec::new())).1.push(version);
            }
        }
        let has_failure =
            |versions: &[&Version<'_>]| versions.iter().any(|it| it.mark.tone == Tone::Failed);
        let opened = alike
            .values()
            .position(|(_, it)| has_failure(it))
            .unwrap_or(0);
        html! {
            @for (index, (transcript, versions)) in alike.values().enumerate() {
                details.part open[is_open && index == opened] {
                    summary { b { "Transcript" } " " (on(versions)) }
                    div {
                        (anchors(versions.iter().copied().filter(|it| it.explanation.is_none())))
                        (steps(&transcript.entries))
                        @if !transcript.is_complete {
                            p { (Tone::Failed.mark("The run stopped here")) }
                        }
                    }
                }
            }
        }
    }

    fn draws(&self) -> Markup {
        html! {
            @for version in self.versions.iter().filter(|it| !it.report.tallies.is_empty()) {
                details.part {
                    summary { b { "Random outcomes" } " " (on(&[version])) }
                    div {
                        @let masks = job::masks(version.report);
                        @for (outcome, times) in &version.report.tallies {
                            p { (times) " × " code { (masks.text(outcome)) } }
                        }
                    }
                }
            }
        }
    }
}

impl Change<'_> {
    fn markup(&self, is_open: bool) -> Markup {
        let [from, to] = [self.from.name(), self.to.name()];
        let [old, new] = self.texts;
        html! {
            details.part open[is_open] {
                summary { b { "What changed" } " " span.on { "from " (from) " to " (to) } }
                div {
                    span.anchor id=(self.id) {}
                    (diff(Side { name: &from, text: old }, Side { name: &to, text: new }))
                }
            }
        }
    }
}

fn on(versions: &[&Version<'_>]) -> Markup {
    html! { span.on { "on " (joined(versions.iter().map(|it| it.name()))) } }
}

/// A browser opens the `details` around the one that a link leads to.
fn anchors<'a>(versions: impl Iterator<Item = &'a Version<'a>>) -> Markup {
    html! { @for version in versions { span.anchor id=(version.id) {} } }
}

/// Only an address on the web becomes a link.
fn link_to(source: &str) -> Markup {
    match Url::parse(source) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => html! { a href=(url) { (url) } },
        _ => html! { (source) },
    }
}
