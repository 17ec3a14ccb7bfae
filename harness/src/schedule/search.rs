//! Which orders to run. No I/O.
//!
//! Two things keep the number small. Only accesses that conflict with another actor's are held at
//! all. And a depth-first search with sleep sets runs one order of each class that differs only in
//! the order of moves that do not conflict.

use std::collections::BTreeSet;

use super::{Access, Move};

/// A point in an order at which a move was chosen.
struct Choice {
    enabled: Vec<Move>,
    /// Moves whose orders from here are covered already.
    asleep: Vec<Move>,
    chosen: Move,
}

impl Choice {
    /// The sleep set of the next choice: the chosen move wakes those that it conflicts with.
    fn still_asleep(&self) -> Vec<Move> {
        self.asleep
            .iter()
            .filter(|other| !other.access.conflicts_with(&self.chosen.access))
            .cloned()
            .collect()
    }
}

fn first_awake(enabled: &[Move], asleep: &[Move]) -> Option<Move> {
    enabled
        .iter()
        .find(|candidate| !asleep.contains(candidate))
        .cloned()
}

/// What to do after a run.
#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    Another,
    /// More accesses turned out to be contested. The runs so far did not hold them, so they do not
    /// count.
    StartOver,
    Done,
}

pub(crate) struct Search {
    seen: BTreeSet<Access>,
    contested: BTreeSet<Access>,
    path: Vec<Choice>,
    depth: usize,
    runs: usize,
    budget: usize,
    seed: u64,
    /// Set once the budget is spent.
    sampler: Option<fastrand::Rng>,
}

impl Search {
    /// After `budget` runs without reaching the end, it samples as many again at random.
    pub fn new(budget: usize, seed: u64) -> Self {
        Self {
            seen: BTreeSet::new(),
            contested: BTreeSet::new(),
            path: Vec::new(),
            depth: 0,
            runs: 0,
            budget,
            seed,
            sampler: None,
        }
    }

    pub fn contested(&self) -> &BTreeSet<Access> {
        &self.contested
    }

    pub fn is_partial(&self) -> bool {
        self.sampler.is_some()
    }

    /// Records accesses. If that makes more of them contested, it starts over and returns true.
    pub fn learn(&mut self, accesses: impl IntoIterator<Item = Access>) -> bool {
        self.seen.extend(accesses);
        let is_contested = |ours: &&Access| {
            self.seen
                .iter()
                .any(|theirs| ours.actor != theirs.actor && ours.conflicts_with(theirs))
        };
        let contested: BTreeSet<_> = self.seen.iter().filter(is_contested).cloned().collect();
        let has_grown = contested != self.contested;
        if has_grown {
            *self = Self {
                seen: std::mem::take(&mut self.seen),
                contested,
                ..Self::new(self.budget, self.seed)
            };
        }
        has_grown
    }

    /// The moves that were enabled when an earlier run reached the current point.
    pub fn expected(&self) -> Option<&[Move]> {
        self.path.get(self.depth).map(|choice| &choice.enabled[..])
    }

    /// The next move. `None` means that other runs cover every order that continues from here.
    pub fn choose(&mut self, enabled: Vec<Move>) -> Option<Move> {
        if let Some(sampler) = &mut self.sampler {
            return sampler.choice(enabled);
        }
        if self.depth == self.path.len() {
            let asleep = self
                .path
                .last()
                .map(Choice::still_asleep)
                .unwrap_or_default();
            let chosen = first_awake(&enabled, &asleep)?;
            self.path.push(Choice {
                enabled,
                asleep,
                chosen,
            });
        } else {
            // A concurrent request may have come too late for the first run that reached this
            // point.
            let known = &mut self.path[self.depth].enabled;
            known.extend(enabled);
            known.sort();
            known.dedup();
        }
        let chosen = self.path[self.depth].chosen.clone();
        self.depth += 1;
        Some(chosen)
    }

    /// Ends a run in which the actors made these accesses.
    pub fn finish_run(&mut self, accesses: impl IntoIterator<Item = Access>) -> Next {
        if self.learn(accesses) {
            return Next::StartOver;
        }
        self.runs += 1;
        self.depth = 0;
        if self.is_partial() {
            return if self.runs < 2 * self.budget {
                Next::Another
            } else {
                Next::Done
            };
        }
        if !self.backtrack() {
            return Next::Done;
        }
        if self.runs >= self.budget {
            self.path.clear();
            self.sampler = Some(fastrand::Rng::with_seed(self.seed));
        }
        Next::Another
    }

    /// Takes the next move at the deepest choice that has one left. Returns false if none has.
    fn backtrack(&mut self) -> bool {
        while let Some(mut last) = self.path.pop() {
            last.asleep.push(last.chosen.clone());
            if let Some(next) = first_awake(&last.enabled, &last.asleep) {
                last.chosen = next;
                self.path.push(last);
                return true;
            }
        }
        false
    }
}
