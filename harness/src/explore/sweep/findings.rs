//! Groups the points that did not recover by their difference, and judges the whole.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{
    case::{Case, Verdict},
    points::{Aim, Point},
    trial::Failure,
};
use crate::{
    record::{Finding, PointRecord, PointResult, SweepRecord},
    scenario::{
        Problem, Step,
        verbs::{Accepted, Sweep},
    },
    support::counted,
};

fn covers(entry: &Accepted, point: &Point, failure: &Failure) -> bool {
    let texts = &entry.difference.0;
    let is_named = |line: &String| texts.iter().any(|text| line.contains(text));
    entry.fault.is_none_or(|fault| point.fault == Some(fault))
        && entry
            .point
            .as_ref()
            .is_none_or(|text| point.name.contains(text))
        && (texts.is_empty() || failure.difference.iter().all(is_named))
}

/// Adds the points and the findings to the record.
pub(super) fn enter(record: &mut SweepRecord, cases: Vec<Case>, accepted: &[Accepted]) {
    let mut groups = IndexMap::<_, (Vec<&Case>, Vec<String>)>::new();
    let mut idle = BTreeSet::from_iter(accepted.iter().map(|entry| entry.span));
    for case in &cases {
        let result = match case.verdict() {
            // It is no point of the sweep's, and counts only if it fails.
            Some(Verdict::Recovered) if case.point.fault.is_none() => continue,
            Some(Verdict::Recovered) => PointResult::Recovered,
            Some(Verdict::NotReached) | None => PointResult::NotReached,
            Some(Verdict::Unconfirmed(failure)) => PointResult::Unconfirmed(failure.difference),
            Some(Verdict::Confirmed(failure)) => {
                let entry = accepted
                    .iter()
                    .find(|entry| covers(entry, &case.point, &failure));
                if let Some(entry) = entry {
                    idle.remove(&entry.span);
                }
                let group = groups.entry((failure.difference, entry.map(|it| it.reason.trim())));
                let index = group.index();
                let (members, aftermath) = group.or_insert((Vec::new(), failure.aftermath.clone()));
                members.push(case);
                aftermath.retain(|line| failure.aftermath.contains(line));
                PointResult::Finding(index)
            }
        };
        record.points.push(PointRecord {
            duration: case.duration,
            ..case.point.record(result)
        });
    }
    for ((difference, reason), (members, aftermath)) in groups {
        let mut points = Vec::from_iter(members.iter().map(|case| &case.point));
        points.sort_by_key(|point| point.fault.is_some());
        record.findings.push(Finding {
            difference: [difference, aftermath].concat(),
            needs_no_fault: points.iter().any(|point| point.aim == Aim::Linger),
            points: points.iter().map(|point| point.name.clone()).collect(),
            is_seen_once: members.iter().flat_map(|case| case.failures()).count() == 1,
            ignored_because: reason.map(str::to_owned),
        });
    }
    record.idle_ignores = idle.into_iter().collect();
}

pub(super) fn judge(step: &Step, record: &SweepRecord) -> Vec<Problem> {
    // A shard may have only such points as come by chance.
    let is_due = |point: &PointRecord| {
        point.result != PointResult::NotSampled && (point.is_steady || !record.is_one_shard)
    };
    let is_tried = |point: &PointRecord| {
        point.fault.is_some()
            && !matches!(
                point.result,
                PointResult::NotSampled | PointResult::NotReached
            )
    };
    if record.points.iter().any(is_due) && !record.points.iter().any(is_tried) {
        let problem = Problem::at(step.span, "the sweep reached none of its points");
        return vec![problem.help("the program's requests differ too much from run to run")];
    }
    let found: Vec<&Finding> = record.open_findings().collect();
    let mut message = match Sweep::wanted_findings(&step.expect) {
        // Whatever was expected, it was not this.
        _ if record.extent.is_none() => "the sweep could try no point".to_owned(),
        Some(wanted) if wanted != found.len() => {
            format!(
                "expected {}, got {}",
                counted(wanted, "finding"),
                found.len()
            )
        }
        _ => return Vec::new(),
    };
    for (index, finding) in found.iter().enumerate() {
        message += &format!("\n\n{}. {finding}", index + 1);
    }
    let problem = Problem::at(step.span, message);
    if found.iter().any(|it| it.needs_no_fault) {
        let help = "if the program is only slow, `wait` for its result before `quiet`";
        return vec![problem.help(help)];
    }
    vec![problem]
}
