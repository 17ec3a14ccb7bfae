//! Holds an outcome against what was expected of it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    model::{FieldPath, Minor, diff::first_mismatch, owners},
    scenario::{
        OneOrMany, Problem, Span, Word,
        expect::{Alternatives, Check, Condition, Expect},
    },
    transcript::{Masks, Outcome},
};

#[derive(Default)]
pub(super) struct Verdict<'a> {
    pub unmet: Vec<Problem>,
    /// For a random step: what it allows, and which of those happened.
    pub drawn: Option<(&'a Alternatives, usize)>,
}

/// One thing that an expectation says, and whether it is so.
struct Claim {
    /// `None` if there is nothing to check it on, which fails under `not` as well.
    holds: Option<bool>,
    expected: String,
    found: String,
}

pub(super) fn judge<'a>(
    expect: &'a Expect,
    outcome: &Outcome,
    minor: Minor,
    masks: &Masks,
) -> Verdict<'a> {
    let (cases, span) = match expect {
        Expect::Any => return Verdict::default(),
        Expect::Unstated(span) => return Judge { outcome, masks }.all(&[], *span),
        Expect::Cases(cases, span) => (cases, span),
    };
    match cases.iter().find(|case| {
        case.kubernetes
            .as_ref()
            .is_none_or(|range| range.contains(minor))
    }) {
        Some(case) => Judge { outcome, masks }.all(&case.checks, *span),
        None => {
            let problem = Problem::at(
                *span,
                format!(
                    "no expectation here is for Kubernetes {minor}\ngot {}",
                    summary(outcome)
                ),
            );
            Verdict {
                unmet: vec![problem],
                drawn: None,
            }
        }
    }
}

pub(super) fn unmet_checks(
    checks: &[Check],
    span: Span,
    outcome: &Outcome,
    masks: &Masks,
) -> Vec<Problem> {
    Judge { outcome, masks }.all(checks, span).unmet
}

fn summary(outcome: &Outcome) -> String {
    let status = outcome
        .code
        .map(|code| code.to_string())
        .or(outcome.exit.map(|exit| format!("exit status {exit}")));
    let words = outcome
        .message
        .as_deref()
        .or(outcome.stderr.as_deref())
        .map(excerpt)
        .filter(|words| !words.is_empty());
    let parts: Vec<_> = status.into_iter().chain(words).collect();
    if parts.is_empty() {
        "success".to_owned()
    } else {
        parts.join(": ")
    }
}

fn excerpt(text: &str) -> String {
    let (text, end) = (text.trim(), text.trim().floor_char_boundary(1500));
    if end < text.len() {
        format!("{}…", &text[..end])
    } else {
        text.to_owned()
    }
}

/// Whether the checks say anything about how the step ends. If not, it must succeed.
fn speaks_of_failure(checks: &[Check]) -> bool {
    checks.iter().any(|check| match &check.condition {
        Condition::Code(_)
        | Condition::Reason(_)
        | Condition::Message(_)
        | Condition::Exit(_)
        | Condition::OneOf(_) => true,
        Condition::Not(inner) => speaks_of_failure(&inner.0),
        _ => false,
    })
}

struct Judge<'a> {
    outcome: &'a Outcome,
    masks: &'a Masks,
}

impl Judge<'_> {
    fn all<'c>(&self, checks: &'c [Check], span: Span) -> Verdict<'c> {
        let mut verdict = Verdict::default();
        let asked = &self.outcome.asked;
        if !speaks_of_failure(checks) && !self.outcome.succeeded() {
            let problem = Problem::at(
                span,
                format!(
                    "expected the step to succeed\n{asked}\ngot {}",
                    summary(self.outcome)
                ),
            );
            verdict
                .unmet
                .push(problem.help("if the failure is the point, say so under `expect`"));
            return verdict;
        }
        for check in checks {
            if let Condition::OneOf(alternatives) = &check.condition {
                verdict.drawn = self
                    .first_holding(alternatives)
                    .map(|index| (alternatives, index));
            }
            for (span, claim) in self
                .claims(check)
                .into_iter()
                .filter(|(_, claim)| claim.holds != Some(true))
            {
                verdict.unmet.push(Problem::at(
                    span,
                    format!("expected {}\n{asked}\ngot {}", claim.expected, claim.found),
                ));
            }
        }
        verdict
    }

    fn first_holding(&self, alternatives: &Alternatives) -> Option<usize> {
        alternatives
            .allowed
            .iter()
            .position(|checks| self.all(checks, Span::default()).unmet.is_empty())
    }

    fn claims(&self, check: &Check) -> Vec<(Span, Claim)> {
        let outcome = self.outcome;
        let of_ending = |holds: bool, expected: String| {
            vec![Claim {
                holds: Some(holds),
                expected,
                found: summary(outcome),
            }]
        };
        let claims = match &check.condition {
            Condition::Not(inner) => {
                let negate = |(span, claim): (Span, Claim)| {
                    (
                        span,
                        Claim {
                            holds: claim.holds.map(|holds| !holds),
                            expected: format!("anything but {}", claim.expected),
                            ..claim
                        },
                    )
                };
                return inner
                    .0
                    .iter()
                    .flat_map(|check| self.claims(check))
                    .map(negate)
                    .collect();
            }
            Condition::OneOf(alternatives) => of_ending(
                self.first_holding(alternatives).is_some(),
                "one of these outcomes".to_owned(),
            ),
            // These are about all the orders of a race, and are judged there.
            Condition::Outcomes(_) | Condition::Always(_) | Condition::Sometimes(_) => Vec::new(),
            Condition::Code(code) => {
                vec![Claim {
                    holds: outcome.code.map(|actual| actual == *code),
                    expected: format!("code {code}"),
                    found: summary(outcome),
                }]
            }
            Condition::Exit(exit) => {
                of_ending(outcome.exit == Some(*exit), format!("exit status {exit}"))
            }
            Condition::Reason(reason) => {
                let found = outcome
                    .reason
                    .clone()
                    .unwrap_or_else(|| format!("no reason, and {}", summary(outcome)));
                vec![Claim {
                    holds: Some(outcome.reason.as_ref() == Some(reason)),
                    expected: format!("reason {reason}"),
                    found,
                }]
            }
            Condition::Message(texts) => self.containing(
                "a message",
                &texts.0,
                outcome.message.iter().chain(&outcome.stderr),
            ),
            Condition::Warning(texts) => self.containing(
                "a warning",
                &texts.0,
                outcome.warnings.iter().chain(&outcome.stderr),
            ),
            Condition::Output(texts) => self.containing(
                "output",
                &texts.0,
                outcome
                    .stdout
                    .iter()
                    .chain(&outcome.stderr)
                    .chain(&outcome.body),
            ),
            Condition::Changed(changed) => {
                vec![self.equal("`changed` to be", changed, outcome.changed.as_ref())]
            }
            Condition::Count(count) => {
                vec![self.equal("a count of", count, outcome.count.as_ref())]
            }
            Condition::Object(subset) => {
                vec![
                    self.of_object("the object to have these values".to_owned(), |object| {
                        let Some(path) = first_mismatch(object, subset) else {
                            return (true, "them all".to_owned());
                        };
                        let show = |root| {
                            path.get(root)
                                .map_or("nothing".to_owned(), |value| excerpt(&value.to_string()))
                        };
                        (
                            false,
                            format!("{} at {path}, not {}", show(object), show(subset)),
                        )
                    }),
                ]
            }
            Condition::Absent(paths) => {
                let absent = |path: &FieldPath, object: &Value| {
                    path.get(object).map_or((true, "none".to_owned()), |value| {
                        (false, excerpt(&value.to_string()))
                    })
                };
                paths
                    .0
                    .iter()
                    .map(|path| self.of_object(format!("no {path}"), |object| absent(path, object)))
                    .collect()
            }
            Condition::Managers(managers) => {
                vec![
                    self.of_object(format!("the managers {:?}", managers.0), |object| {
                        same_names(
                            &managers.0,
                            owners::of(object)
                                .iter()
                                .map(|owner| owner.manager)
                                .collect(),
                        )
                    }),
                ]
            }
            Condition::Owners(all) => {
                let owned = |(path, managers): (&String, &OneOrMany<String>)| {
                    let expected = format!("{path} to be owned by {:?}", managers.0);
                    match path.parse::<FieldPath>() {
                        Ok(path)
                            if outcome
                                .object
                                .as_ref()
                                .is_none_or(|object| path.get(object).is_some()) =>
                        {
                            self.of_object(expected, |object| {
                                same_names(&managers.0, owners::managers_of(object, &path))
                            })
                        }
                        _ => Claim {
                            holds: None,
                            expected,
                            found: "no such field".to_owned(),
                        },
                    }
                };
                all.iter().map(owned).collect()
            }
        };
        claims
            .into_iter()
            .map(|claim| (check.span, claim))
            .collect()
    }

    /// Text matches as it was sent or as the transcript shows it, so either can be pasted in.
    fn containing<'t>(
        &self,
        what: &str,
        wanted: &[Word],
        texts: impl Iterator<Item = &'t String>,
    ) -> Vec<Claim> {
        let text = texts.map(String::as_str).collect::<Vec<_>>().join("\n");
        let masked = self.masks.output(&text);
        let found = if text.trim().is_empty() {
            format!("none, and {}", summary(self.outcome))
        } else {
            excerpt(&text)
        };
        let claim = |Word(part): &Word| {
            let holds = if part.is_empty() {
                text.is_empty()
            } else {
                text.contains(part) || masked.contains(part)
            };
            Claim {
                holds: Some(holds),
                expected: format!("{what} with `{part}`"),
                found: found.clone(),
            }
        };
        wanted.iter().map(claim).collect()
    }

    fn equal<T: PartialEq + std::fmt::Display>(
        &self,
        what: &str,
        wanted: &T,
        actual: Option<&T>,
    ) -> Claim {
        let found = actual.map_or_else(
            || format!("none, and {}", summary(self.outcome)),
            T::to_string,
        );
        Claim {
            holds: actual.map(|actual| actual == wanted),
            expected: format!("{what} {wanted}"),
            found,
        }
    }

    fn of_object(&self, expected: String, check: impl Fn(&Value) -> (bool, String)) -> Claim {
        match self.outcome.object.as_ref().map(check) {
            Some((holds, found)) => Claim {
                holds: Some(holds),
                expected,
                found,
            },
            None => Claim {
                holds: None,
                expected,
                found: format!("no object, and {}", summary(self.outcome)),
            },
        }
    }
}

fn same_names(wanted: &[String], actual: BTreeSet<&str>) -> (bool, String) {
    (
        wanted.iter().map(String::as_str).collect::<BTreeSet<_>>() == actual,
        format!("{:?}", Vec::from_iter(&actual)),
    )
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::testing::scenario;

    fn unmet(expect: &str, outcome: &Outcome) -> usize {
        let scenario = scenario(&format!(
            "steps: [{{request: {{path: /}}, expect: {expect}}}]"
        ))
        .unwrap();
        judge(
            &scenario.steps[0].expect,
            outcome,
            Minor::new(30),
            &Masks::default(),
        )
        .unmet
        .len()
    }

    #[rstest]
    #[case("{}", 0)]
    #[case("{code: 201, changed: true, count: 1}", 3)]
    #[case("{object: {spec: {list: [{a: 1}, {}]}}}", 0)]
    #[case("{object: {spec: {list: [{a: 1}]}}}", 1)]
    #[case("{object: {spec: {gone: null}}}", 1)]
    #[case("{absent: [.spec.gone, .spec.nothing]}", 1)]
    #[case(
        "{managers: deployer, owners: {.spec.list: deployer, .spec.nothing: []}}",
        0
    )]
    #[case("{managers: [], owners: {.spec.typo: []}}", 2)]
    #[case("{not: {owners: {.spec.typo: bob}}}", 1)]
    #[case("{warning: [old, older]}", 1)]
    #[case("{not: {warning: [old, older]}}", 1)]
    #[case("[{kubernetes: '<1.30', code: 500}, {kubernetes: 1.30, code: 200}]", 0)]
    #[case("[{kubernetes: '>1.30', code: 200}]", 1)]
    fn a_success_is_judged(#[case] expect: &str, #[case] failures: usize) {
        let owner = json!({"manager": "deployer", "fieldsV1": {"f:spec": {"f:list": {}}}});
        let object = json!({"metadata": {"managedFields": [owner]}, "spec": {"list": [{"a": 1, "b": 2}, {"a": 2}], "nothing": null}});
        let outcome = Outcome {
            code: Some(http::StatusCode::OK),
            warnings: vec!["old".into()],
            object: Some(object),
            changed: Some(false),
            ..Outcome::default()
        };
        assert_eq!(unmet(expect, &outcome), failures);
    }

    #[test]
    fn no_answer_is_not_another_code() {
        assert_eq!(
            unmet(
                "{not: {code: 500}}",
                &Outcome {
                    failed: true,
                    ..Outcome::default()
                }
            ),
            1
        );
    }

    #[rstest]
    #[case("any", 0)]
    #[case("{}", 1)]
    #[case("{not: {warning: x}}", 1)]
    #[case("{code: 409, reason: Conflict, message: [dial, '<address>']}", 0)]
    #[case("{code: 409, not: {absent: .spec}}", 1)]
    #[case("{oneOf: [{}, {code: 409}]}", 0)]
    #[case("{oneOf: [{}, {code: 500}]}", 1)]
    fn a_failure_is_judged(#[case] expect: &str, #[case] failures: usize) {
        let mut outcome = Outcome {
            code: Some(http::StatusCode::CONFLICT),
            ..Outcome::default()
        };
        outcome.fail_with(&json!({"reason": "Conflict", "message": "dial 127.0.0.1:40000"}));
        assert_eq!(unmet(expect, &outcome), failures);
    }
}
