//! How one scenario ended at one version, and why.

use maud::{Markup, html};

use super::{
    diff::{Side, diff},
    mark::{Mark, Tone},
    masked::masked,
    values::{bounded, headed},
};
use crate::{
    record::{PointResult, RunRecord},
    suite::{Baseline, Failure, JobReport, Status},
    transcript::Masks,
};

pub(super) fn mark(report: &JobReport) -> Mark {
    match report.status {
        Status::Passed(_) if gaps(report).is_empty() => Tone::Held.mark("passed"),
        Status::Passed(_) => Tone::Partial.mark("passed in part"),
        Status::Updated(_) => Tone::Noted.mark("updated"),
        Status::Shown => Tone::Noted.mark("not compared"),
        Status::Skipped(_) => Tone::Absent.mark("skipped"),
        Status::Failed(_) => Tone::Failed.mark("failed"),
        Status::Broken(_) => Tone::Broken.mark("broken"),
        Status::Interrupted => Tone::Absent.mark("interrupted"),
    }
}

/// What a pass leaves unchecked.
fn gaps(report: &JobReport) -> Vec<&'static str> {
    let mut races = report.record.iter().flat_map(RunRecord::races);
    let mut points = report.sweeps().flat_map(|sweep| &sweep.points);
    let gaps = [
        (
            races.any(|race| !race.is_whole()),
            "A race was not played in every order.",
        ),
        (
            report.sweeps().any(|sweep| !sweep.is_whole()),
            "A sweep tried only some of its points.",
        ),
        (
            points.any(|it| {
                matches!(
                    it.result,
                    PointResult::NotReached | PointResult::Unconfirmed(_)
                )
            }),
            "A sweep has points that were not reached, or are unconfirmed.",
        ),
        (
            report.snapshot_lacks_digests,
            "The snapshot has no digests of what it sums up. --update adds them.",
        ),
    ];
    let present = gaps.into_iter().filter(|(is_so, _)| *is_so);
    present.map(|(_, words)| words).collect()
}

pub(super) fn masks(report: &JobReport) -> Masks {
    match &report.record {
        Some(record) => Masks::after(&report.job.scenario, record),
        None => Masks::of(&report.job.scenario),
    }
}

/// `None` for a plain pass.
pub(super) fn explanation(report: &JobReport) -> Option<Markup> {
    Some(match &report.status {
        Status::Passed(_) if gaps(report).is_empty() => return None,
        Status::Passed(_) => html! { @for gap in gaps(report) { p { (gap) } } },
        Status::Updated(path) => html! {
            p { "The transcript is now the snapshot " code { (path.display()) } "." }
            @for gap in gaps(report) { p { (gap) } }
        },
        Status::Shown => html! { p { "Only a part was played, so no snapshot was compared." } },
        Status::Skipped(reason) => html! { p { "It did not run: " (reason) "." } },
        Status::Failed(it) => failure(it, &masks(report)),
        Status::Broken(error) => html! {
            p { "The environment failed, so nothing is known about the scenario." }
            pre { (bounded(&masked(error, &masks(report)))) }
        },
        Status::Interrupted => html! { p { "The run was interrupted before this had ended." } },
    })
}

fn failure(failure: &Failure, masks: &Masks) -> Markup {
    let hide = |text: &str| masked(text, masks);
    let logs = failure.logs_to_show().iter().map(|it| it.reworded(hide));
    html! {
        @for problem in &failure.unmet {
            div.unmet { (headed(&problem.clone().reworded(hide).render(false))) }
        }
        @if let Some(baseline) = &failure.baseline {
            p.sentence { (baseline.headline()) "." }
            (difference_from(baseline, &failure.transcript))
        }
        @if let Some(advice) = failure.advice_on_masks() { pre { (advice) } }
        @for section in logs.flat_map(|log| log.sections()) { (headed(&section)) }
    }
}

fn difference_from(baseline: &Baseline, transcript: &str) -> Markup {
    let (name, text) = match baseline {
        // The whole transcript follows anyway.
        Baseline::Missing => return html! {},
        Baseline::Snapshot { transcript, .. } => ("snapshot", transcript),
        Baseline::FirstRun { transcript, .. } => ("run 1", transcript),
    };
    let new = Side {
        name: "this run",
        text: transcript,
    };
    diff(Side { name, text }, new)
}
