//! A scenario with a `branch` or a `race` is played in several passes, each from the same start.

use futures::{FutureExt, future::BoxFuture};
use serde_json::Value;

use super::{
    Harness, Session, Stage,
    sequence::{self, Halt, Log, Scope},
};
use crate::{
    cluster::{Checkpoint, ClusterError},
    model::Minor,
    scenario::{Problem, Scenario, Step, verbs::Action},
    transcript::{Entry, Masks},
};

/// Steps that every later pass has to repeat.
struct Segment<'a> {
    steps: &'a [Step],
    scope: Scope<'a>,
    /// From the first time that they ran.
    log: Option<Log>,
}

/// The state after the first `segments` segments, where that state is all in etcd.
struct Shortcut {
    segments: usize,
    clusters: Vec<Checkpoint>,
    masks: Masks,
}

pub(super) struct Passes<'a> {
    pub harness: &'a Harness,
    pub scenario: &'a Scenario,
    minor: Minor,
    stages: &'a mut Vec<Stage>,
    segments: Vec<Segment<'a>>,
    shortcut: Option<Shortcut>,
    is_first: bool,
    /// The arms that lead here.
    pub arms: Vec<String>,
    pub is_racing: bool,
    /// Every finding, of whichever pass.
    pub log: Log,
}

/// Whether all that the step leaves behind is in etcd.
fn is_captured_by_etcd(step: &Step) -> bool {
    let is_plain = match &step.action {
        Action::Helm(helm) => helm.args.first().is_some_and(|verb| {
            ["install", "upgrade", "rollback", "uninstall"].contains(&verb.0.as_str())
        }),
        Action::Kubectl(kubectl) => !kubectl.keep_cache,
        other => [
            "apply", "create", "replace", "patch", "delete", "get", "list", "wait", "repeat",
            "request",
        ]
        .contains(&other.verb()),
    };
    is_plain && step.captures.is_empty()
}

impl<'a> Passes<'a> {
    pub fn new(
        harness: &'a Harness,
        scenario: &'a Scenario,
        minor: Minor,
        stages: &'a mut Vec<Stage>,
    ) -> Self {
        Self {
            harness,
            scenario,
            minor,
            stages,
            segments: Vec::new(),
            shortcut: None,
            is_first: true,
            arms: Vec::new(),
            is_racing: false,
            log: Log::default(),
        }
    }

    /// Plays `steps` after those on the way here, and adds their part of the transcript to `entries`.
    pub fn play<'b>(
        &'b mut self,
        steps: &'a [Step],
        scope: Scope<'a>,
        entries: &'b mut Vec<Entry>,
    ) -> BoxFuture<'b, Result<(), Halt>> {
        async move {
            let fork = steps.last().filter(|step| step.action.is_fork());
            self.segments.push(Segment {
                steps: &steps[..steps.len() - usize::from(fork.is_some())],
                scope,
                log: None,
            });
            let mut entry = fork
                .map(|step| sequence::heading(self.scenario, step, scope.enter(step)))
                .unwrap_or_default();
            let result = match fork.map(|step| (step, &step.action)) {
                Some((step, Action::Branch(branch))) => {
                    self.branch(&branch.arms, scope.enter(step), &mut entry)
                        .await
                }
                Some((step, Action::Race(race))) => {
                    self.race(step, race, scope.enter(step), &mut entry).await
                }
                _ => self.plain().await,
            };
            let log = self
                .segments
                .pop()
                .and_then(|segment| segment.log)
                .unwrap_or_default();
            self.shortcut
                .take_if(|shortcut| shortcut.segments > self.segments.len());
            entries.extend(log.entries.into_iter().chain(fork.map(|_| entry)));
            result
        }
        .boxed()
    }

    async fn plain(&mut self) -> Result<(), Halt> {
        self.renew().await?;
        let (session, log) = self.begin().await?;
        log.unmet.extend(session.finish(true));
        Ok(())
    }

    async fn branch(
        &mut self,
        arms: &'a [(String, Vec<Step>)],
        scope: Scope<'a>,
        entry: &mut Entry,
    ) -> Result<(), Halt> {
        let (mut played, mut result) = (Entry::new(), Ok(()));
        let only = &self.harness.focus.arms;
        let has_choice = arms.iter().any(|(name, _)| only.contains(name));
        for (name, steps) in arms
            .iter()
            .filter(|(name, _)| !has_choice || only.contains(name))
        {
            let mut entries = Vec::new();
            self.arms.push(name.clone());
            result = self.play(steps, scope, &mut entries).await;
            self.arms.pop();
            played.insert(name.clone(), entries.into_iter().map(Value::from).collect());
            if result.is_err() {
                break;
            }
        }
        entry.insert(
            "do".into(),
            "try each of these from the state so far".into(),
        );
        entry.insert("arms".into(), played.into());
        result
    }

    /// Takes every cluster back to the shortcut or to its boot, or failing that boots new ones.
    pub async fn renew(&mut self) -> Result<(), Halt> {
        if std::mem::take(&mut self.is_first) {
            return Ok(());
        }
        let mut is_reset = !self.harness.is_fresh;
        for (index, stage) in self.stages.iter().enumerate() {
            is_reset = is_reset
                && stage
                    .reset(
                        self.shortcut
                            .as_ref()
                            .map(|shortcut| &shortcut.clusters[index]),
                    )
                    .await;
        }
        if !is_reset {
            self.shortcut = None;
            self.harness.release(std::mem::take(self.stages)).await?;
            *self.stages = self.harness.boot(self.scenario, self.minor).await?;
        }
        Ok(())
    }

    /// Starts a pass on renewed clusters, and replays the steps that lead here.
    pub async fn begin(&mut self) -> Result<(Session<'_>, &mut Log), Halt> {
        let reads_log = self
            .scenario
            .all_steps()
            .any(|step| matches!(step.action, Action::Logs(_)));
        for stage in self.stages.iter().filter(|_| reads_log) {
            stage.start_log().await?;
        }
        let session =
            Session::new(self.harness, self.scenario, self.stages).map_err(ClusterError::from)?;
        if let Some(shortcut) = &self.shortcut {
            session.masks().adopt(&shortcut.masks);
        }
        let skipped = self
            .shortcut
            .as_ref()
            .map_or(0, |shortcut| shortcut.segments);
        let (count, mut is_in_etcd) = (self.segments.len(), !reads_log && !self.harness.is_fresh);
        for (index, segment) in self.segments.iter_mut().enumerate().skip(skipped) {
            let mut log = Log::default();
            let result = self
                .harness
                .unless_interrupted(sequence::run(
                    &session,
                    segment.steps,
                    segment.scope,
                    &mut log,
                ))
                .await;
            let first = segment.log.get_or_insert_with(|| Log {
                entries: self.log.absorb(log.clone()),
                ..Log::default()
            });
            if first.entries != log.entries
                && let Some(step) = segment.steps.first()
            {
                self.log.unmet.extend(log.unmet);
                let problem = Problem::at(
                    step.span,
                    "when replayed for the next arm or order, the steps from here gave another transcript",
                );
                return Err(self.log.halt(
                    problem.help(
                        "the steps before a `branch` or a `race` must do the same every time",
                    ),
                ));
            }
            result.inspect_err(|_| self.log.unmet.extend(session.finish(false)))?;

            // Only the segment before a fork is worth it: an arm's own steps run once.
            is_in_etcd &= segment
                .steps
                .iter()
                .flat_map(Step::flatten)
                .all(is_captured_by_etcd);
            if is_in_etcd && (index + 1 < count || self.is_racing) {
                let taken = futures::future::try_join_all(
                    self.stages
                        .iter()
                        .map(|stage| Checkpoint::take(&stage.cluster.etcd)),
                )
                .await;
                let masks = session.masks().clone();
                self.shortcut = taken.ok().map(|clusters| Shortcut {
                    segments: index + 1,
                    clusters,
                    masks,
                });
            }
        }
        Ok((session, &mut self.log))
    }
}
