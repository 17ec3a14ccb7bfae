//! `logs`.

use super::{Client, StepResult};
use crate::{
    record::{Detail, Outcome},
    scenario::verbs::Logs,
    schedule::Subject,
};

pub(super) async fn logs(client: &Client<'_>, step: &Logs) -> StepResult {
    let texts = &step.texts.0;
    let _turn = client.turn_to_read(Subject::log()).await;
    let log = client.testbed.log().await?;
    let has_all = |line: &&str| texts.iter().all(|text| line.contains(text));
    let lines = log.lines().filter(has_all).map(str::to_owned).collect();
    let quoted: Vec<_> = texts.iter().map(|text| format!("`{text}`")).collect();
    let asked = format!("search the API server's log for {}", quoted.join(" and "));
    Ok(vec![Outcome::new(asked).with(Detail::Log(lines))])
}
