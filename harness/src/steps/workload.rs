//! `workload`.

use super::{Arrangement, Client, Pass, StepError, StepResult};
use crate::{
    record::{Detail, Outcome},
    scenario::{Span, verbs::Workload},
    support::{Flag, Locked},
};

pub(super) async fn steer(
    pass: &Pass<'_>,
    client: &Client<'_>,
    step: &Workload,
    span: Span,
) -> StepResult {
    let workloads = &client.testbed.workloads;
    if !workloads.are_simulated() {
        return Err(StepError::NotOnThisCluster(
            "`workload` needs a cluster with `workloads: ready`",
        ));
    }
    let place = step
        .namespace
        .as_ref()
        .map(|it| format!("{it}/"))
        .unwrap_or_default();
    let asked = format!(
        "simulate {} {place}{} as {}",
        step.kind, step.name, step.state
    );
    if let Some(outage) = client.outage(&asked) {
        return Ok(vec![outage]);
    }

    let is_met = Flag::default();
    pass.arranged
        .locked()
        .push((Arrangement::Workload(span), is_met.clone()));
    let changed = workloads.steer(step.clone(), is_met).await?;
    Ok(vec![Outcome::new(asked).with(Detail::Workload(changed))])
}
