//! How a scenario's last step ended, beyond what it expects.
//!
//! `expect: {code: 422}` also holds for an object that has lost a required field. So a smaller
//! scenario must fail in the same way, or it would show another bug than the one it was given.

use std::collections::BTreeSet;

use http::StatusCode;

use crate::{record::RunRecord, transcript::Masks};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Ending {
    /// The code, the reason and the exit status of each failure.
    statuses: BTreeSet<(Option<StatusCode>, Option<String>, Option<i32>)>,
    /// Masked.
    messages: BTreeSet<String>,
    /// The difference that each finding of a sweep makes.
    pub findings: BTreeSet<Vec<String>>,
}

impl Ending {
    pub fn of(record: &RunRecord, masks: &Masks) -> Self {
        let mut ending = Self::default();
        for step in record.steps.last().into_iter().flat_map(|it| it.flatten()) {
            let outcomes = step.outcomes().iter().map(|judged| &judged.outcome);
            for failed in outcomes.filter(|it| !it.succeeded()) {
                let reason = failed.reason().map(str::to_owned);
                ending.statuses.insert((failed.code, reason, failed.exit()));
                let message = failed.message().or(failed.stderr()).unwrap_or_default();
                let message = masks.knowing(&step.noise).output(message);
                ending.messages.insert(message);
            }
        }
        let findings = record.sweeps().flat_map(|sweep| sweep.open_findings());
        ending.findings = findings.map(|it| it.difference.clone()).collect();
        ending
    }

    /// Without numbers, since an index or a count changes when an item goes.
    fn words(&self) -> BTreeSet<&str> {
        let messages = self.messages.iter();
        let words = messages.flat_map(|it| it.split(|c: char| !c.is_alphabetic()));
        words.filter(|word| !word.is_empty()).collect()
    }

    /// Where the step says which words matter, others may go, but no complaint may be added.
    pub fn is_like(&self, original: &Self, expects_words: bool) -> bool {
        let longest = |it: &Self| it.messages.iter().map(String::len).max();
        let says_the_same = if expects_words {
            longest(self) <= longest(original) && self.words().is_subset(&original.words())
        } else {
            self.messages.is_subset(&original.messages)
        };
        says_the_same && self.statuses == original.statuses && self.findings == original.findings
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::another_index("spec.ports[1].name: Duplicate value", true)]
    #[case::another_cause("spec.ports: Required value", false)]
    fn a_message_may_lose_words_but_gain_none(#[case] message: &str, #[case] expected: bool) {
        let ending = |message: &str| Ending {
            messages: [message.to_owned()].into(),
            ..Ending::default()
        };
        let original = ending("[spec.ports[3].name: Duplicate value, spec.type: Invalid value]");
        assert_eq!(ending(message).is_like(&original, true), expected);
        assert!(!ending(message).is_like(&original, false));
    }
}
