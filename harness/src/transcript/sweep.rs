//! A sweep as a part of a transcript.
//!
//! Which requests a program makes turns on its timing, and so do the points. The transcript has
//! only what does not: the objects that were compared, and the differences that were found.

use super::{Entry, Masks, entry::Show};
use crate::{
    record::{Extent, Finding, SweepRecord},
    scenario::verbs::FaultKind,
};

pub(super) fn entry(sweep: &SweepRecord, masks: &Masks) -> Entry {
    let faults = Vec::from_iter(sweep.faults.iter().map(FaultKind::to_string));
    let subject = sweep.program.as_deref().unwrap_or("the clients");
    let mut entry = Entry::new();
    entry.show("do", format!("sweep {subject} with {}", faults.join(", ")));
    match &sweep.extent {
        Some(Extent::Complete) => entry.show("points", "all"),
        Some(Extent::Sampled { budget, seed }) => {
            entry.show(
                "points",
                format!("PARTIAL: a sample of {budget}, with seed {seed}"),
            );
        }
        Some(Extent::One(point)) => entry.show("points", format!("only {point}")),
        None => entry.show("points", "none were tried"),
    }

    entry.show_any(
        "compared",
        Vec::from_iter(sweep.compared.iter().map(|it| masks.text(it))),
    );

    let mut findings: Vec<&Finding> = sweep.open_findings().collect();
    findings.sort_by_key(|finding| &finding.difference);
    if findings.is_empty() {
        entry.show("findings", "none");
    } else {
        entry.show(
            "findings",
            Vec::from_iter(findings.iter().map(|it| of_finding(it, masks))),
        );
    }
    entry
}

fn of_finding(finding: &Finding, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    if masks.shows_all() {
        let mut points = finding.points.clone();
        points.sort();
        entry.show_any("after", points);
    }
    entry.show("difference", finding.difference.clone());
    entry
}
