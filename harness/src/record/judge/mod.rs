//! Holds an outcome against what was expected of it.

mod claims;
#[cfg(test)]
mod tests;

use self::claims::summary;
use super::{AsShown, Draw, Outcome};
use crate::{
    model::Minor,
    scenario::{
        Problem, Span,
        expect::{Alternatives, Check, Condition, Expect},
    },
};

#[derive(Default)]
pub(crate) struct Verdict {
    pub unmet: Vec<Problem>,
    pub draw: Option<Draw>,
}

pub(crate) struct Judge<'a> {
    pub outcome: &'a Outcome,
    /// Text matches as it was sent or as the transcript shows it, so that either can be pasted in.
    pub as_shown: AsShown<'a>,
}

impl Judge<'_> {
    pub fn expectation(&self, expect: &Expect, minor: Minor) -> Verdict {
        let (cases, span) = match expect {
            Expect::Any => return Verdict::default(),
            Expect::Unstated(span) => return self.checks(&[], *span),
            Expect::Cases(cases, span) => (cases, *span),
        };
        if let Some(case) = cases.iter().find(|case| case.is_for(minor)) {
            return self.checks(&case.checks, span);
        }
        let found = summary(self.outcome);
        let message = format!("no expectation here is for Kubernetes {minor}\ngot {found}");
        Verdict {
            unmet: vec![Problem::at(span, message)],
            draw: None,
        }
    }

    /// `span` is blamed if the step fails and no check speaks of that.
    pub fn checks(&self, checks: &[Check], span: Span) -> Verdict {
        let mut verdict = Verdict::default();
        if !speaks_of_failure(checks) && !self.outcome.succeeded() {
            let problem = self.unmet(span, "the step to succeed", &summary(self.outcome));
            verdict
                .unmet
                .push(problem.help("if the failure is the point, say so under `expect`"));
            return verdict;
        }
        for check in checks {
            if let Condition::OneOf(alternatives) = &check.condition {
                verdict.draw = self.first_holding(alternatives).map(|index| Draw {
                    alternatives: alternatives.written.clone(),
                    index,
                });
            }
            for (span, claim) in self.claims(check) {
                if claim.holds != Some(true) {
                    verdict
                        .unmet
                        .push(self.unmet(span, &claim.expected, &claim.found));
                }
            }
        }
        verdict
    }

    fn unmet(&self, span: Span, expected: &str, found: &str) -> Problem {
        let asked = &self.outcome.asked;
        Problem::at(span, format!("expected {expected}\n{asked}\ngot {found}"))
    }

    fn first_holding(&self, alternatives: &Alternatives) -> Option<usize> {
        let holds = |checks: &Vec<Check>| self.checks(checks, Span::default()).unmet.is_empty();
        alternatives.allowed.iter().position(holds)
    }
}

/// Whether the checks say anything about how the step ends. If not, it must succeed.
fn speaks_of_failure(checks: &[Check]) -> bool {
    checks.iter().any(|check| match &check.condition {
        Condition::Code(_)
        | Condition::Reason(_)
        | Condition::Message(_)
        | Condition::Exit(_)
        | Condition::Ready(_)
        | Condition::OneOf(_) => true,
        Condition::Not(inner) => speaks_of_failure(&inner.0),
        _ => false,
    })
}
