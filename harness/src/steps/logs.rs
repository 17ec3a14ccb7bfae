//! `logs`.

use super::StepResult;
use crate::{
    record::{Detail, Outcome},
    scenario::verbs::Logs,
    testbed::Testbed,
};

pub(super) async fn logs(testbed: &Testbed, step: &Logs) -> StepResult {
    let texts = &step.texts.0;
    let log = testbed.log().await?;
    let has_all = |line: &&str| texts.iter().all(|text| line.contains(text));
    let lines = log.lines().filter(has_all).map(str::to_owned).collect();
    let quoted: Vec<_> = texts.iter().map(|text| format!("`{text}`")).collect();
    let asked = format!("search the API server's log for {}", quoted.join(" and "));
    Ok(vec![Outcome::new(asked).with(Detail::Log(lines))])
}
