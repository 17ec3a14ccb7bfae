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

    /// Where the step says which words matter, the rest may change, but no complaint may be added.
    pub fn is_like(&self, original: &Self, expects_words: bool) -> bool {
        let longest = |it: &Self| it.messages.iter().map(String::len).max();
        let says_the_same = if expects_words {
            longest(self) <= longest(original)
        } else {
            self.messages.is_subset(&original.messages)
        };
        says_the_same && self.statuses == original.statuses && self.findings == original.findings
    }
}
