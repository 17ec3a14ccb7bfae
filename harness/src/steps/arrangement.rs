//! What a step arranges for later steps to meet. One that none met was not tested.

use crate::scenario::{Problem, Span};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Arrangement {
    Fault(Span),
    Route(Span),
    Workload(Span),
}

impl Arrangement {
    pub fn never_met(self) -> Problem {
        match self {
            Self::Fault(step) => Problem::at(step, "this fault never fired")
                .help("no request matched it, so the scenario did not test what it says"),
            Self::Route(step) => Problem::at(step, "nothing ever led to this Service")
                .help("no webhook, CRD or APIService named it, so check its name and namespace"),
            Self::Workload(step) => Problem::at(step, "no such workload was ever simulated").help(
                "check its name and namespace; one with a real controller is steered by its Pods",
            ),
        }
    }
}
