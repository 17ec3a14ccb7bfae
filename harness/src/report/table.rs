//! Scenarios down, versions across.

use std::collections::BTreeSet;

use crate::{
    model::Minor,
    suite::{JobReport, Status},
};

/// `None` if only one version ran.
pub(super) fn table(reports: &[JobReport]) -> Option<String> {
    let minors: BTreeSet<Minor> = reports.iter().filter_map(|it| it.job.minor).collect();
    if minors.len() < 2 {
        return None;
    }
    let width = reports.iter().map(|it| name(it).chars().count()).max()?;
    let line = |name: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("  {cell:<5}")).collect();
        format!("{name:<width$}{cells}").trim_end().to_owned()
    };
    let mut lines = vec![line("", minors.iter().map(Minor::to_string).collect())];
    for row in reports.chunk_by(|one, other| name(one) == name(other)) {
        lines.push(line(name(&row[0]), cells(row, &minors)));
    }
    Some(lines.join("\n"))
}

fn name(report: &JobReport) -> &str {
    report.job.scenario.name()
}

fn cells(row: &[JobReport], minors: &BTreeSet<Minor>) -> Vec<String> {
    if let [pinned] = row
        && pinned.job.minor.is_none()
    {
        return vec![format!("{} (pins its own versions)", word(&pinned.status))];
    }
    let mut cells = Vec::new();
    for &minor in minors {
        // A shard has only some of a row.
        let report = row.iter().find(|report| report.job.minor == Some(minor));
        cells.push(report.map_or("", |it| word(&it.status)).to_owned());
    }
    cells
}

fn word(status: &Status) -> &'static str {
    match status {
        Status::Passed(_) | Status::Shown => "ok",
        Status::Updated(_) => "new",
        Status::Failed(_) => "FAIL",
        Status::Broken(_) => "ERROR",
        Status::Skipped(_) | Status::Interrupted => "-",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{scenario::Scenario, suite::Job, testing::scenario};

    fn passed(name: &str, minor: u16) -> JobReport {
        let source = scenario("steps: [request: {path: /}]").unwrap().source;
        let job = Job {
            scenario: Scenario::from_source(name.to_owned(), source)
                .unwrap()
                .into(),
            minor: Some(Minor::new(minor)),
        };
        JobReport::new(job, Status::Passed("".into()))
    }

    #[test]
    fn a_result_stands_under_its_own_version() {
        assert_eq!(
            table(&[passed("a", 34), passed("b", 33)]).unwrap(),
            "   1.33   1.34\na         ok\nb  ok"
        );
    }
}
