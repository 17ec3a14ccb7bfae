//! What each key under `expect` claims, and whether that is so.

use std::{collections::BTreeSet, fmt::Display, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::Judge;
use crate::{
    model::{
        FieldPath,
        absence::with_dotted_keys,
        diff::{broken_pattern, first_mismatch},
        owners,
    },
    record::{Detail, Outcome},
    scenario::{
        Span,
        expect::{Assertion, Check, Condition, Text},
    },
    support::{pattern, shortened},
};

const MAX_EXCERPT_BYTES: usize = 1500;

/// One thing that an expectation says.
pub(super) struct Claim {
    /// `None` if there is nothing to check it on, which fails under `not` as well.
    pub holds: Option<bool>,
    pub expected: String,
    pub found: String,
}

impl Claim {
    fn negated(self) -> Self {
        Self {
            holds: self.holds.map(|holds| !holds),
            expected: format!("anything but {}", self.expected),
            found: self.found,
        }
    }
}

/// How the step ended.
pub(super) fn summary(outcome: &Outcome) -> String {
    let status = match outcome.code {
        Some(code) => Some(code.to_string()),
        None if outcome.stdout().is_none() => None,
        None => Some(match outcome.exit() {
            Some(exit) => format!("exit status {exit}"),
            None => "a program that still ran".to_owned(),
        }),
    };
    let words = excerpt(outcome.message().or(outcome.stderr()).unwrap_or_default());
    match status {
        Some(status) if words.is_empty() => status,
        Some(status) => format!("{status}: {words}"),
        None if words.is_empty() => "success".to_owned(),
        None => words,
    }
}

fn excerpt(text: &str) -> String {
    shortened(text.trim(), MAX_EXCERPT_BYTES)
}

impl Judge<'_> {
    /// Each with the key that makes it.
    pub(super) fn claims(&self, check: &Check) -> Vec<(Span, Claim)> {
        let outcome = self.outcome;
        let claims = match &check.condition {
            Condition::Not(inner) => {
                let claims = inner.0.iter().flat_map(|check| self.claims(check));
                return claims
                    .map(|(span, claim)| (span, claim.negated()))
                    .collect();
            }
            // These are about all the runs of a race or a sweep, and are judged there.
            Condition::Outcomes(_)
            | Condition::Always(_)
            | Condition::Sometimes(_)
            | Condition::Findings(_) => Vec::new(),
            Condition::OneOf(alternatives) => {
                let holds = self.first_holding(alternatives).is_some();
                vec![self.ending(Some(holds), "one of these outcomes".to_owned())]
            }
            Condition::Code(code) => {
                let holds = outcome.code.map(|actual| actual == *code);
                vec![self.ending(holds, format!("code {code}"))]
            }
            Condition::Exit(exit) => {
                let holds = outcome.exit() == Some(*exit);
                vec![self.ending(Some(holds), format!("exit status {exit}"))]
            }
            Condition::Ready(is_ready) => {
                let holds = outcome.is_ready().map(|actual| actual == *is_ready);
                let expected = if *is_ready {
                    "the server to come up"
                } else {
                    "the server not to come up"
                };
                vec![self.ending(holds, expected.to_owned())]
            }
            Condition::Reason(reason) => vec![self.reason(reason)],
            Condition::Message(parts) => self.contains("a message", &parts.0, &self.message_text()),
            Condition::Warning(parts) => self.contains("a warning", &parts.0, &self.warning_text()),
            Condition::Output(parts) => self.contains("output", &parts.0, &self.output_text()),
            Condition::Changed(changed) => {
                vec![self.equals("`changed` to be", *changed, outcome.changed())]
            }
            Condition::Count(count) => {
                vec![self.equals("a count of", *count, outcome.count(self.as_shown))]
            }
            Condition::Writes(most) => vec![self.writes_at_most(*most)],
            Condition::Object(subset) => vec![self.has_values(subset)],
            Condition::Assert(all) => all.0.iter().map(|it| self.is_true(it)).collect(),
            Condition::Absent(paths) => paths.0.iter().map(|path| self.lacks(path)).collect(),
            Condition::Managers(managers) => vec![self.has_managers(&managers.0)],
            Condition::Owners(owners) => owners
                .iter()
                .map(|(path, managers)| self.is_owned(path, &managers.0))
                .collect(),
        };
        claims.into_iter().map(|it| (check.span, it)).collect()
    }

    fn ending(&self, holds: Option<bool>, expected: String) -> Claim {
        Claim {
            holds,
            expected,
            found: summary(self.outcome),
        }
    }

    /// What was found where there is `nothing` of the kind that was expected.
    fn instead(&self, nothing: &str) -> String {
        format!("{nothing}, and {}", summary(self.outcome))
    }

    fn reason(&self, wanted: &Text) -> Claim {
        let actual = self.outcome.reason();
        let (holds, expected) = match wanted {
            Text::Words(words) => (actual == Some(words), format!("reason {words}")),
            Text::Matches(pattern) => (
                actual.is_some_and(|it| pattern.0.is_match(it)),
                format!("a reason {wanted}"),
            ),
        };
        Claim {
            holds: Some(holds),
            expected,
            found: actual.map_or_else(|| self.instead("no reason"), str::to_owned),
        }
    }

    fn message_text(&self) -> String {
        let last_words = match &self.outcome.detail {
            Detail::Start(start) => Some(start.lines.join("\n")),
            _ => None,
        };
        lines([
            self.outcome.message(),
            self.outcome.stderr(),
            last_words.as_deref(),
        ])
    }

    fn warning_text(&self) -> String {
        let warnings = self.outcome.warnings.iter().map(|it| Some(it.as_str()));
        lines(warnings.chain([self.outcome.stderr()]))
    }

    fn output_text(&self) -> String {
        let outcome = self.outcome;
        let body = outcome.body(self.as_shown);
        // The body of a refusal is its message.
        let refusal = outcome.code.and(outcome.message());
        lines([outcome.stdout(), outcome.stderr(), body.as_deref(), refusal])
    }

    fn contains(&self, what: &str, parts: &[Text], text: &str) -> Vec<Claim> {
        let shown = (self.as_shown)(text);
        let found = if text.trim().is_empty() {
            self.instead("none")
        } else if let Detail::Start(start) = &self.outcome.detail
            && !start.lines.is_empty()
        {
            // The start of a server's log says nothing about its end.
            excerpt(&start.lines.join("\n"))
        } else {
            excerpt(text)
        };
        let claim = |wanted: &Text| {
            let holds = match wanted {
                Text::Words(part) if part.is_empty() => text.is_empty(),
                Text::Words(part) => text.contains(part) || contains_with_whole_masks(&shown, part),
                Text::Matches(_) => wanted.is_in(text),
            };
            Claim {
                holds: Some(holds),
                expected: format!("{what} {wanted}"),
                found: found.clone(),
            }
        };
        parts.iter().map(claim).collect()
    }

    fn equals<T: Copy + PartialEq + Display>(
        &self,
        what: &str,
        wanted: T,
        actual: Option<T>,
    ) -> Claim {
        Claim {
            holds: actual.map(|actual| actual == wanted),
            expected: format!("{what} {wanted}"),
            found: actual.map_or_else(|| self.instead("none"), |actual| actual.to_string()),
        }
    }

    fn writes_at_most(&self, most: usize) -> Claim {
        let changed = self.outcome.changed_objects();
        let list =
            |objects: &Vec<String>| excerpt(&format!("{}: {}", objects.len(), objects.join(", ")));
        Claim {
            holds: changed.as_ref().map(|objects| objects.len() <= most),
            expected: format!("at most {most} changed objects"),
            found: changed
                .as_ref()
                .map_or("no program that could write".to_owned(), list),
        }
    }

    fn is_true(&self, assertion: &Assertion) -> Claim {
        let object = self.outcome.object.as_ref();
        let (holds, found) = match object.map(|it| assertion.holds_for(it)) {
            Some(Ok(holds)) => (Some(holds), holds.to_string()),
            Some(Err(error)) => (None, excerpt(&error)),
            None => (None, self.instead("no object")),
        };
        Claim {
            holds,
            expected: format!("`{}`", assertion.to_string().trim()),
            found,
        }
    }

    fn has_values(&self, subset: &Value) -> Claim {
        let expected = "the object to have these values".to_owned();
        let object = self.outcome.object.as_ref();
        if let Some(error) = object.and_then(|it| broken_pattern(it, subset)) {
            return Claim {
                holds: None,
                expected,
                found: format!("a {error}"),
            };
        }
        self.of_object(expected, |object| {
            let Some(path) = first_mismatch(object, subset) else {
                return (true, "them all".to_owned());
            };
            let show = |root| match path.get(root) {
                Some(value) => excerpt(&value.to_string()),
                None => "nothing".to_owned(),
            };
            (
                false,
                format!("{} at {path}, not {}", show(object), show(subset)),
            )
        })
    }

    fn lacks(&self, path: &FieldPath) -> Claim {
        let expected = format!("no {path}");
        let object = self.outcome.object.as_ref();
        let meant = object.and_then(|object| with_dotted_keys(path, object));
        let mut doubts = self.outcome.doubts.iter();
        if meant.is_none()
            && let Some((_, found)) = doubts.find(|(doubted, _)| doubted == path)
        {
            return Claim {
                holds: None,
                expected,
                found: found.clone(),
            };
        }
        self.of_object(expected, |object| match (path.get(object), &meant) {
            (Some(value), _) => (false, excerpt(&value.to_string())),
            (None, Some(meant)) => (false, format!("the key {meant}")),
            (None, None) => (true, "none".to_owned()),
        })
    }

    fn has_managers(&self, wanted: &[String]) -> Claim {
        self.of_object(format!("the managers {wanted:?}"), |object| {
            let owners = owners::of(object);
            same_names(wanted, owners.iter().map(|owner| owner.manager).collect())
        })
    }

    fn is_owned(&self, path: &str, wanted: &[String]) -> Claim {
        let expected = format!("{path} to be owned by {wanted:?}");
        let object = self.outcome.object.as_ref();
        match path.parse::<FieldPath>() {
            Ok(path) if object.is_none_or(|object| path.get(object).is_some()) => self
                .of_object(expected, |object| {
                    same_names(wanted, owners::managers_of(object, &path))
                }),
            _ => Claim {
                holds: None,
                expected,
                found: "no such field".to_owned(),
            },
        }
    }

    /// `check` says whether the claim holds for an object, and what it found there.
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
                found: self.instead("no object"),
            },
        }
    }
}

fn lines<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> String {
    let texts = texts.into_iter().flatten().filter(|text| !text.is_empty());
    texts.collect::<Vec<_>>().join("\n")
}

/// A mask may be quoted, but its letters are not the program's: `time` is not in `<time>`.
fn contains_with_whole_masks(shown: &str, part: &str) -> bool {
    static MASK: LazyLock<Regex> = LazyLock::new(|| pattern("<[a-z]+(?: [0-9a-f]{8})?>"));
    let masks: Vec<_> = MASK.find_iter(shown).map(|mask| mask.range()).collect();
    let splits_a_mask = |offset: usize| {
        let next = masks.get(masks.partition_point(|mask| mask.end <= offset));
        next.is_some_and(|mask| mask.start < offset)
    };
    let mut starts = shown.match_indices(part).map(|(start, _)| start);
    starts.any(|start| !splits_a_mask(start) && !splits_a_mask(start + part.len()))
}

fn same_names(wanted: &[String], actual: BTreeSet<&str>) -> (bool, String) {
    let wanted: BTreeSet<&str> = wanted.iter().map(String::as_str).collect();
    (wanted == actual, format!("{:?}", Vec::from_iter(&actual)))
}
