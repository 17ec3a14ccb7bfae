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

/// What to do after a run.
#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    Another,
    /// More turned out to be contested, so the runs so far were not under control.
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

    /// Takes note of accesses, and starts over if that makes more of them contested.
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

    /// The moves that were enabled when an earlier run stood where this one stands.
    pub fn expected(&self) -> Option<&[Move]> {
        self.path.get(self.depth).map(|choice| &choice.enabled[..])
    }

    /// The next move. `None` means that every way on from here is covered by another run.
    pub fn choose(&mut self, enabled: Vec<Move>) -> Option<Move> {
        if let Some(sampler) = &mut self.sampler {
            return sampler.choice(enabled);
        }
        if self.depth == self.path.len() {
            let inherit = |last: &Choice| {
                last.asleep
                    .iter()
                    .filter(|other| !other.access.conflicts_with(&last.chosen.access))
                    .cloned()
                    .collect()
            };
            let asleep: Vec<Move> = self.path.last().map(inherit).unwrap_or_default();
            let chosen = enabled
                .iter()
                .find(|candidate| !asleep.contains(candidate))?
                .clone();
            self.path.push(Choice {
                enabled,
                asleep,
                chosen,
            });
        } else {
            // A concurrent request may have come too late for the first run that stood here.
            let known = &mut self.path[self.depth].enabled;
            known.extend(enabled);
            known.sort();
            known.dedup();
        }
        self.depth += 1;
        Some(self.path[self.depth - 1].chosen.clone())
    }

    /// Ends a run in which the actors made these accesses.
    pub fn finish_run(&mut self, accesses: impl IntoIterator<Item = Access>) -> Next {
        if self.learn(accesses) {
            return Next::StartOver;
        }
        (self.runs, self.depth) = (self.runs + 1, 0);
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

    fn backtrack(&mut self) -> bool {
        while let Some(mut last) = self.path.pop() {
            last.asleep.push(last.chosen.clone());
            if let Some(next) = last
                .enabled
                .iter()
                .find(|candidate| !last.asleep.contains(candidate))
                .cloned()
            {
                self.path.push(Choice {
                    chosen: next,
                    ..last
                });
                return true;
            }
        }
        false
    }
}
