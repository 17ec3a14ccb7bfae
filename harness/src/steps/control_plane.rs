//! `upgrade`, `restart`, `backup` and `restore`.

use serde_json::json;

use super::{Client, StepError, StepResult};
use crate::{
    cluster::{ClusterError, Patience, Unready, fatal_lines},
    model::Minor,
    record::{Detail, Outcome, Start},
    scenario::{
        Reconfiguration,
        expect::{Condition, Expect},
    },
};

/// Replaces the step's servers one by one, and stops at the first that does not come up.
pub(super) async fn restart(
    client: &Client<'_>,
    to: Option<Minor>,
    changes: &Reconfiguration,
    expect: &Expect,
) -> StepResult {
    let testbed = client.testbed;
    let chosen = &client.caller.identity.servers;
    let subject = if chosen.is_empty() {
        "the control plane"
    } else {
        "the API server"
    };
    let mut outcome = Outcome::new(match to {
        Some(minor) => format!("upgrade {subject} to {minor}"),
        None => format!("restart {subject}"),
    });
    let patience = if allows_failure(expect) {
        Patience::UntilStalled
    } else {
        Patience::Full
    };
    let mut start = Start {
        changes: changes.keys().into(),
        is_ready: true,
        checks: Vec::new(),
        lines: Vec::new(),
    };
    for server in testbed.servers_among(chosen) {
        let mut settings = testbed.cluster.servers[server].settings();
        if let Some(name) = changes.idle_removal(&settings.spec) {
            return Err(StepError::NotSet(name.to_owned()));
        }
        settings.minor = to.unwrap_or(settings.minor);
        changes.apply_to(&mut settings.spec);
        match testbed.restart(server, settings, patience).await {
            Ok(()) if client.wants_barriers && !testbed.cluster.health.is_out() => {
                let served = testbed.barriers.after_restart(&testbed.cluster, server);
                client
                    .barrier("the new server to serve the stored CRDs", served)
                    .await?;
            }
            Ok(()) => {}
            Err(ClusterError::Unready(unready)) if allows_failure(expect) => {
                note_failure(&mut outcome, &mut start, &unready);
                break;
            }
            Err(error) => return Err(error.into()),
        }
    }
    outcome.object = Some(json!({"failingChecks": start.checks}));
    Ok(vec![outcome.with(Detail::Start(Box::new(start)))])
}

/// Otherwise a server that does not come up ends the scenario.
fn allows_failure(expect: &Expect) -> bool {
    let speaks_of_it = |it: &Condition| {
        matches!(
            it,
            Condition::Ready(false)
                | Condition::Message(_)
                | Condition::Not(_)
                | Condition::OneOf(_)
        )
    };
    matches!(expect, Expect::Any) || expect.conditions().any(speaks_of_it)
}

fn note_failure(outcome: &mut Outcome, start: &mut Start, unready: &Unready) {
    start.is_ready = false;
    outcome.text = Some(unready.log().to_owned());
    match unready {
        Unready::Exited { log, .. } => {
            outcome.fail("kube-apiserver exited");
            start.lines = fatal_lines(log);
        }
        // What it complains of meanwhile, and how often, goes by the clock.
        Unready::Stalled { checks, .. } => {
            outcome.fail("kube-apiserver did not become ready");
            start.checks.clone_from(checks);
        }
    }
}

pub(super) async fn backup(client: &Client<'_>, name: &str) -> StepResult {
    client.testbed.back_up(name).await?;
    Ok(vec![Outcome::new(format!("back up etcd as {name}"))])
}

pub(super) async fn restore(client: &Client<'_>, name: &str) -> StepResult {
    client.require_running_etcd()?;
    if !client.testbed.has_backup(name) {
        return Err(StepError::NoSuchBackup(name.to_owned()));
    }
    client.testbed.restore_backup(name).await?;
    Ok(vec![Outcome::new(format!("restore etcd from {name}"))])
}
