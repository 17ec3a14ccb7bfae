//! Scenarios down, versions across.

use std::collections::BTreeSet;

use crate::runner::{JobReport, Status};

/// `None` if only one version ran.
pub(super) fn table(reports: &[JobReport]) -> Option<String> {
    let minors: BTreeSet<_> = reports
        .iter()
        .filter_map(|report| report.job.minor)
        .collect();
    let width = reports
        .iter()
        .map(|report| report.job.scenario.name().chars().count())
        .max()
        .filter(|_| minors.len() > 1)?;
    let line = |name: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("  {cell:<5}")).collect();
        format!("{name:<width$}{cells}").trim_end().to_owned()
    };
    let cell = |report: &JobReport| {
        let word = match report.status {
            Status::Passed(_) | Status::Shown(_) => "ok",
            Status::Updated(_) => "new",
            Status::Failed(_) => "FAIL",
            Status::Broken(_) => "ERROR",
            Status::Skipped(_) | Status::Interrupted => "-",
        };
        if report.job.minor.is_some() {
            word.to_owned()
        } else {
            format!("{word} (pins its own versions)")
        }
    };
    let rows = reports.chunk_by(|a, b| a.job.scenario.name() == b.job.scenario.name());
    let cells = |row: &[JobReport]| match row {
        [pinned] if pinned.job.minor.is_none() => vec![cell(pinned)],
        // A shard has only some of a row.
        _ => {
            let at = |minor: &_| {
                row.iter()
                    .find(|report| report.job.minor == Some(*minor))
                    .map(cell)
            };
            minors
                .iter()
                .map(|minor| at(minor).unwrap_or_default())
                .collect()
        }
    };
    let rows = rows.map(|row| line(row[0].job.scenario.name(), cells(row)));
    let header = line("", minors.iter().map(ToString::to_string).collect());
    Some(
        std::iter::once(header)
            .chain(rows)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Minor, runner::Job, testing::scenario};

    #[test]
    fn a_result_stands_under_its_own_version() {
        let report = |name: &str, minor| {
            let scenario = scenario("steps: [request: {path: /}]").unwrap();
            let scenario = crate::Scenario::from_source(name.to_owned(), scenario.source)
                .unwrap()
                .into();
            let job = Job {
                scenario,
                minor: Some(Minor::new(minor)),
            };
            JobReport {
                job,
                status: Status::Passed("".into()),
                duration: Default::default(),
                tallies: [].into(),
            }
        };
        assert_eq!(
            table(&[report("a", 34), report("b", 33)]).unwrap(),
            "   1.33   1.34\na         ok\nb  ok"
        );
    }
}
