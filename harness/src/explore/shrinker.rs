//! The search for the parts that a reproduction can do without.

use std::{collections::BTreeSet, ops::Range};

/// Proposes sets of parts to leave out: all at once, and then halves of what had to stay, the later
/// half first, since later parts lean on earlier ones. The caller tries each.
pub(crate) struct Shrinker {
    gone: BTreeSet<usize>,
    /// The next is the last.
    groups: Vec<Range<usize>>,
    /// The groups that could not go, each with how many parts would have been gone with it.
    refused: Vec<(Range<usize>, usize)>,
}

impl Shrinker {
    pub fn new(parts: usize) -> Self {
        Self {
            gone: BTreeSet::new(),
            groups: Vec::from([0..parts; 1]),
            refused: Vec::new(),
        }
    }

    /// For parts of which most are known to be needed.
    pub fn one_by_one(parts: usize) -> Self {
        Self {
            groups: (0..parts).map(|part| part..part + 1).collect(),
            ..Self::new(0)
        }
    }

    /// The parts that are gone, and some more.
    pub fn propose(&mut self) -> Option<BTreeSet<usize>> {
        while let Some(group) = self.groups.pop() {
            let mut proposal = self.gone.clone();
            proposal.extend(group.clone());
            if proposal.len() == self.gone.len() {
                continue;
            }
            if group.len() > 1 {
                let middle = group.start + group.len() / 2;
                self.groups.extend([group.start..middle, middle..group.end]);
            }
            // Once one half is gone, the other makes the proposal that was refused for both.
            let is_same = |(earlier, size): &(Range<usize>, usize)| {
                *size == proposal.len() && earlier.clone().all(|part| proposal.contains(&part))
            };
            if !self.refused.iter().any(is_same) {
                self.refused.push((group, proposal.len()));
                return Some(proposal);
            }
        }
        None
    }

    /// These parts can go: the latest proposal, and any that went with it.
    pub fn accept(&mut self, gone: BTreeSet<usize>) {
        self.refused.pop();
        self.gone = gone;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// What is left, and every proposal.
    fn shrink(parts: usize, needed: &BTreeSet<usize>) -> (BTreeSet<usize>, Vec<BTreeSet<usize>>) {
        let mut shrinker = Shrinker::new(parts);
        let mut left = BTreeSet::from_iter(0..parts);
        let mut proposals = Vec::new();
        while let Some(gone) = shrinker.propose() {
            proposals.push(gone.clone());
            if gone.is_disjoint(needed) {
                left.retain(|part| !gone.contains(part));
                shrinker.accept(gone);
            }
        }
        (left, proposals)
    }

    #[test]
    fn one_part_in_a_thousand_takes_few_trials() {
        let (left, proposals) = shrink(1000, &[617].into());
        assert_eq!(left, [617].into());
        assert!(proposals.len() <= 21, "{}", proposals.len());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn just_the_needed_parts_stay_and_nothing_is_tried_twice(
            is_needed in prop::collection::vec(prop::bool::weighted(0.2), 0..40)
        ) {
            let needed = BTreeSet::from_iter((0..is_needed.len()).filter(|&it| is_needed[it]));
            let (left, proposals) = shrink(is_needed.len(), &needed);
            prop_assert_eq!(left, needed);
            prop_assert_eq!(BTreeSet::from_iter(&proposals).len(), proposals.len());
        }
    }
}
