//! `quiet`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::roster::Started;
use crate::{
    api::Request,
    barriers::Written,
    cluster::changes_while_idle,
    model::{Json, Resource, split_api_version},
    record::{Detail, Injection, ObjectChange, Outcome, ProgramWork},
    scenario::{TimeSpan, verbs::Quiet},
    steps::{Client, Pass, StepError, StepResult},
    support::Poll,
    testbed::Testbed,
};

const MAX_CULPRITS: usize = 5;

/// Sees the writes of kube-controller-manager, which pass no proxy, in etcd.
#[derive(Default)]
struct Storage {
    revision: i64,
    revisions: Option<BTreeMap<String, i64>>,
    changed: BTreeSet<String>,
}

impl Storage {
    /// Whether an object has changed since the last look.
    async fn has_changed(&mut self, testbed: &Testbed) -> Result<bool, StepError> {
        if !testbed.has_controller_manager() || testbed.cluster.health.is_out() {
            return Ok(false);
        }
        let etcd = &testbed.cluster.etcd;
        let revision = etcd.revision().await?;
        if std::mem::replace(&mut self.revision, revision) == revision {
            return Ok(false);
        }
        let mut now = etcd.revisions().await?;
        now.retain(|key, _| !changes_while_idle(key));
        let before = self
            .revisions
            .replace(now.clone())
            .unwrap_or_else(|| now.clone());
        let keys = now.keys().chain(before.keys());
        self.changed.extend(
            keys.filter(|key| now.get(*key) != before.get(*key))
                .cloned(),
        );
        Ok(now != before)
    }
}

/// `clients` has one for each cluster. After `limit`, not having gone quiet is the outcome.
pub(in crate::steps) async fn quiet(
    pass: &Pass<'_>,
    clients: &[Client<'_>],
    quiet: &Quiet,
    limit: TimeSpan,
) -> StepResult {
    let programs = pass.roster.all();
    let mut outcome = Outcome::new(match quiet.silence {
        Some(silence) => format!("wait until all is quiet for {silence}"),
        None => "wait until all is quiet".to_owned(),
    });
    if let Some(culprits) = until_quiet(pass, &programs, quiet.silence(), limit.0).await? {
        outcome.fail(format!("it did not go quiet within {limit}\n{culprits}"));
        // How far they had got is chance.
        for program in &programs {
            work_of(pass, program);
        }
        return Ok(vec![outcome]);
    }

    let mut all = Vec::new();
    for program in &programs {
        let work = work_of(pass, program);
        let objects = work.changes.iter().map(|change| change.object.clone());
        let written: BTreeSet<Written> = objects.map(Written::from).collect();
        clients[program.cluster].after_written(&written).await?;
        all.push(work);
    }
    let mut items = Vec::new();
    let mut refusals = BTreeSet::new();
    for (program, work) in programs.iter().zip(&all) {
        items.extend(as_they_are_now(&pass.testbeds[program.cluster], work).await?);
        // A transcript has a refusal once, but it stands until the request succeeds.
        let standing = if program.tend() {
            program.activity.refusals()
        } else {
            work.refusals.clone()
        };
        refusals.extend(standing.iter().map(ToString::to_string));
    }
    outcome.object = Some(json!({"items": items}));
    outcome.text = Some(Vec::from_iter(refusals).join("\n"));
    Ok(vec![outcome.with(Detail::Quiet(all))])
}

/// The objects that the program changed and that still exist.
async fn as_they_are_now(testbed: &Testbed, work: &ProgramWork) -> Result<Vec<Value>, StepError> {
    let mut objects = Vec::new();
    if !testbed.cluster.health.can_read_objects() {
        return Ok(objects);
    }
    for change in &work.changes {
        let Some(state) = change.last_state() else {
            continue;
        };
        let resource = Resource {
            group: change.object.group.clone(),
            version: split_api_version(state.api_version()).1.to_owned(),
            plural: change.object.resource.clone(),
            namespaced: change.object.namespace.is_some(),
        };
        let reply = testbed
            .cluster
            .direct
            .send(Request::get(resource.path_of(&state)))
            .await?;
        if reply.is_success() {
            objects.extend(reply.json());
        }
    }
    Ok(objects)
}

/// `None` once all is quiet, or else what keeps it from that.
async fn until_quiet(
    pass: &Pass<'_>,
    programs: &[Arc<Started>],
    silence: Duration,
    limit: Duration,
) -> Result<Option<String>, StepError> {
    let began = Instant::now();
    let mut storages: Vec<Storage> = pass.testbeds.iter().map(|_| Storage::default()).collect();
    let mut last_stir = began;
    let mut is_late = false;
    let mut poll = Poll::new();
    loop {
        // Taken first, so that a pause of skewer's own is not mistaken for silence.
        let now = Instant::now();
        for (storage, testbed) in storages.iter_mut().zip(pass.testbeds) {
            if storage.has_changed(testbed).await? {
                last_stir = Instant::now();
            }
        }
        let mut is_waiting = false;
        for program in programs {
            is_waiting |= program.activity.has_requests_in_flight();
            last_stir = last_stir.max(program.last_progress().await.unwrap_or(began));
        }

        if now.saturating_duration_since(last_stir) >= silence && !is_waiting {
            return Ok(None);
        }
        if now - began >= limit {
            return Ok(Some(culprits(programs, &storages).await));
        }
        // What changed only in the first half is ordinary work.
        if !is_late && now - began >= limit / 2 {
            is_late = true;
            for program in programs {
                program.activity.take_churn();
            }
            for storage in &mut storages {
                storage.changed.clear();
            }
        }
        poll.pause().await;
    }
}

async fn culprits(programs: &[Arc<Started>], storages: &[Storage]) -> String {
    let mut lines = Vec::new();
    for program in programs {
        let name = &program.name;
        for (object, deeds) in program.activity.take_churn().into_iter().take(MAX_CULPRITS) {
            let deeds = Vec::from_iter(deeds.into_iter().take(MAX_CULPRITS)).join(", ");
            lines.push(format!("{name} keeps writing {object}: it {deeds}"));
        }
        if let [_, .., last] = program.take_untold_exits()[..] {
            lines.push(format!("{name} keeps exiting, with status {last}"));
        }
    }
    if lines.is_empty() {
        let keys = storages
            .iter()
            .flat_map(|it| &it.changed)
            .take(MAX_CULPRITS);
        lines.extend(keys.map(|key| format!("{key} keeps changing")));
    }
    if lines.is_empty() {
        for program in programs.iter().filter(|it| it.tend()) {
            if !program.is_ready().await {
                lines.push(format!("{} has yet to {}", program.name, program.goal()));
            } else if program.activity.has_requests_in_flight() {
                lines.push(format!(
                    "{} waits for the answer to a request",
                    program.name
                ));
            }
        }
    }
    if lines.is_empty() {
        return "nothing keeps changing, so a longer `timeout` may do".to_owned();
    }
    lines.join("\n")
}

/// What the program has done since the last call.
fn work_of(pass: &Pass<'_>, program: &Started) -> ProgramWork {
    let report = program.activity.report();
    let changes = report.changes.into_iter();
    let changes: Vec<_> = changes
        .filter_map(|(object, changed)| ObjectChange::net(object, changed))
        .collect();
    for state in changes.iter().flat_map(ObjectChange::states) {
        pass.noise.learn_from(&state);
    }
    let faults = report.faults.into_iter();
    ProgramWork {
        name: program.name.clone(),
        changes,
        injections: faults
            .map(|(fault, request)| Injection { fault, request })
            .collect(),
        refusals: report.refusals,
        exits: program.take_untold_exits(),
    }
}
