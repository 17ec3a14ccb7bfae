//! The steps that lead to an arm or an order, which every pass must get through alike.

use super::{
    scope::Scope,
    sequence::{Halt, Progress, Sequence},
};
use crate::{
    model::KnownNoise,
    record::StepRecord,
    scenario::{Problem, Step},
    testbed::{Lease, Testbed, TestbedCheckpoint},
    transcript::{self, Entry, Masks},
};

#[derive(Default)]
pub(super) struct Prefix<'a> {
    /// The scenario's own steps, and then those of each arm on the way.
    segments: Vec<Segment<'a>>,
    shortcut: Option<Shortcut>,
}

struct Segment<'a> {
    steps: &'a [Step],
    scope: Scope<'a>,
    /// What they did the first time, which is what the run's record keeps.
    first: Option<Vec<StepRecord>>,
    /// The same, rendered when it is first compared.
    first_entries: Option<Vec<Entry>>,
}

/// The state after the first `segments` segments, where that state is all in etcd.
struct Shortcut {
    segments: usize,
    clusters: Vec<TestbedCheckpoint>,
    noise: KnownNoise,
}

/// How many segments, from the first, are worth a checkpoint.
#[derive(Clone, Copy)]
pub(super) enum Reused {
    None,
    /// An arm's own steps run only once.
    AllButLast,
    All,
}

pub(super) fn is_all_in_etcd(steps: &[Step]) -> bool {
    let mut all = steps.iter().flat_map(Step::flatten);
    all.all(|step| step.captures.is_empty() && !step.action.traits().leaves_state_outside_etcd)
}

impl<'a> Prefix<'a> {
    pub fn push(&mut self, steps: &'a [Step], scope: Scope<'a>) {
        self.segments.push(Segment {
            steps,
            scope,
            first: None,
            first_entries: None,
        });
    }

    /// Removes the last segment, and returns what it did.
    pub fn pop(&mut self) -> Vec<StepRecord> {
        let segment = self.segments.pop();
        self.shortcut
            .take_if(|shortcut| shortcut.segments > self.segments.len());
        segment.and_then(|it| it.first).unwrap_or_default()
    }

    /// Every step that leads here, for whoever plays them without [`Self::replay`].
    pub fn steps(&self) -> Vec<(&'a Step, Scope<'a>)> {
        let scoped = |segment: &Segment<'a>| {
            let scope = segment.scope;
            segment.steps.iter().map(move |step| (step, scope))
        };
        self.segments.iter().flat_map(scoped).collect()
    }

    /// Takes what [`Self::steps`] did as their first record, where they have none yet.
    pub fn adopt(&mut self, records: Vec<StepRecord>) {
        let mut records = records.into_iter();
        for segment in &mut self.segments {
            let own = records.by_ref().take(segment.steps.len()).collect();
            segment.first.get_or_insert(own);
        }
    }

    /// What the testbeds are to be reset to, if not how they booted.
    pub fn checkpoints(&self) -> Option<&[TestbedCheckpoint]> {
        self.shortcut.as_ref().map(|it| &it.clusters[..])
    }

    pub fn forget_checkpoints(&mut self) {
        self.shortcut = None;
    }

    /// Runs the segments that come after the checkpoints.
    pub async fn replay(
        &mut self,
        sequence: Sequence<'_>,
        lease: &Lease,
        reused: Reused,
        unmet: &mut Vec<Problem>,
    ) -> Result<(), Halt> {
        let noise = &sequence.pass.noise;
        let mut start = 0;
        if let Some(shortcut) = &self.shortcut {
            start = shortcut.segments;
            for known in shortcut.noise.to_vec() {
                noise.add(known);
            }
        }
        let worth_a_checkpoint = match reused {
            Reused::None => 0,
            Reused::AllButLast => self.segments.len().saturating_sub(1),
            Reused::All => self.segments.len(),
        };
        // Real controllers may be in the middle of their work.
        let mut is_in_etcd = !lease.testbeds().iter().any(Testbed::has_controller_manager);
        for (index, segment) in self.segments.iter_mut().enumerate().skip(start) {
            segment.replay(sequence, unmet).await?;
            is_in_etcd &= is_all_in_etcd(segment.steps);
            if is_in_etcd && index < worth_a_checkpoint {
                self.shortcut = lease.checkpoints().await.map(|clusters| Shortcut {
                    segments: index + 1,
                    clusters,
                    noise: noise.so_far(),
                });
            }
        }
        Ok(())
    }
}

impl Segment<'_> {
    async fn replay(
        &mut self,
        sequence: Sequence<'_>,
        unmet: &mut Vec<Problem>,
    ) -> Result<(), Halt> {
        let mut progress = Progress::default();
        let result = sequence.run(self.steps, self.scope, &mut progress).await;
        if self.first.is_none() {
            self.first = Some(progress.steps);
            unmet.extend(progress.unmet);
            return result;
        }
        if matches!(result, Err(Halt::Environment(_)))
            || self.did_the_same(&progress.steps, sequence.masks)
        {
            return result;
        }
        let message =
            "when replayed for the next arm or order, the steps from here gave another transcript";
        let first = self.first.as_deref().unwrap_or_default();
        let masks = &sequence.masks.without_digests();
        let lines = transcript::differing_lines(
            &transcript::entries(first, masks),
            &transcript::entries(&progress.steps, masks),
        );
        let message = format!("{message}\n{lines}");
        let mut help =
            "the steps before a `branch` or a `race` must do the same every time".to_owned();
        if let Some(mask) = transcript::mask_for(first, &progress.steps, masks) {
            help += &format!("\nif what differs is noise, this covers it:\n{mask}");
        }
        let start = self.steps.first().map(|step| step.span).unwrap_or_default();
        unmet.extend(progress.unmet);
        unmet.push(Problem::at(start, message).help(help));
        Err(Halt::Failed)
    }

    fn did_the_same(&mut self, again: &[StepRecord], masks: &Masks) -> bool {
        let first = self.first.as_deref().unwrap_or_default();
        // What no one can read in a transcript should not stop a run.
        let masks = &masks.without_digests();
        let render_first = || transcript::entries(first, masks);
        *self.first_entries.get_or_insert_with(render_first) == transcript::entries(again, masks)
    }
}
