//! `logs`.

use super::{StepContext, StepResult};
use crate::{scenario::verbs::Logs, transcript::Outcome};

pub(super) async fn logs(cx: &StepContext<'_>, Logs { texts }: &Logs) -> StepResult {
    let log = cx.stage.log().await?;
    let matching = log
        .lines()
        .filter(|line| texts.0.iter().all(|text| line.contains(text)));
    // The server repeats and throttles its complaints by the clock, so only the set of lines is repeatable.
    let mut lines: Vec<String> = matching
        .map(|line| cx.session.masks().output(line))
        .collect();
    lines.sort();
    lines.dedup();
    let quoted: Vec<_> = texts.0.iter().map(|text| format!("`{text}`")).collect();
    let mut outcome = Outcome::new(format!(
        "search the API server's log for {}",
        quoted.join(" and ")
    ));
    (outcome.count, outcome.body) = (Some(lines.len()), Some(lines.join("\n")));
    outcome.show("lines", lines);
    Ok(vec![outcome])
}
