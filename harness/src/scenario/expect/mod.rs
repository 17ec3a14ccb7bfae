//! What a step's outcome must be.

mod assertion;
mod condition;
mod operand;
mod text;

use serde_json::Value;

pub(crate) use self::{
    assertion::Assertion,
    condition::{Check, Condition},
    operand::{Alternatives, OrderClaim},
    text::Text,
};
use super::{
    source::{Problem, Span},
    verbs::Keys,
    yaml::{Kind, Node},
};
use crate::model::{FieldPath, Minor, VersionRange};

#[derive(Clone, Debug)]
pub(crate) enum Expect {
    /// The step must succeed, except in a race.
    Unstated(Span),
    /// Record whatever happens.
    Any,
    /// The first case whose range has the cluster's version must hold.
    Cases(Vec<Case>, Span),
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub kubernetes: Option<VersionRange>,
    pub checks: Vec<Check>,
}

impl Case {
    pub fn is_for(&self, minor: Minor) -> bool {
        self.kubernetes
            .as_ref()
            .is_none_or(|range| range.contains(minor))
    }

    fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
        Ok(Self {
            checks: Check::parse_all(node, allowed, &["kubernetes"])?,
            kubernetes: node.optional("kubernetes")?,
        })
    }

    fn write(&self) -> Value {
        Check::write_all(
            &self.checks,
            Keys::new().text("kubernetes", &self.kubernetes),
        )
    }
}

impl Expect {
    /// All of the conditions, on every version.
    pub fn all(conditions: impl IntoIterator<Item = Condition>) -> Self {
        let case = Case {
            kubernetes: None,
            checks: conditions.into_iter().map(Check::from).collect(),
        };
        Self::Cases(vec![case], Span::default())
    }

    /// The checks of every case.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let cases = match self {
            Self::Cases(cases, _) => &cases[..],
            Self::Unstated(_) | Self::Any => &[],
        };
        cases.iter().flat_map(|case| &case.checks)
    }

    /// Every condition, however deep.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let checks = self.checks().flat_map(Check::flatten);
        checks.map(|check| &check.condition)
    }

    pub fn absent_paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.conditions().flat_map(|condition| match condition {
            Condition::Absent(paths) => &paths.0[..],
            _ => &[],
        })
    }

    pub(super) fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
        let cases = match &node.kind {
            Kind::Text(word) if word == "any" => return Ok(Self::Any),
            Kind::Map(_) => vec![Case::parse(node, allowed)?],
            Kind::List(items) if !items.is_empty() => cases_by_version(items, allowed)?,
            _ => {
                let expected = "`any`, a map of expectations, or a list of them by version";
                return Err(node.mismatch(expected));
            }
        };
        Ok(Self::Cases(cases, node.span))
    }

    pub(super) fn write(&self) -> Option<Value> {
        match self {
            Self::Unstated(_) => None,
            Self::Any => Some("any".into()),
            Self::Cases(cases, _) => Some(match &cases[..] {
                [only] => only.write(),
                several => several.iter().map(Case::write).collect(),
            }),
        }
    }
}

fn cases_by_version(items: &[Node], allowed: &[&str]) -> Result<Vec<Case>, Problem> {
    for item in items {
        // Otherwise a list meant as "all of these" would quietly check only its first item.
        item.require("kubernetes")?;
    }
    let cases = items.iter().map(|item| Case::parse(item, allowed));
    let cases = cases.collect::<Result<Vec<_>, _>>()?;
    let every_minor = Minor::new(0).through(Minor::new(999));
    let used: Vec<usize> = every_minor
        .filter_map(|minor| cases.iter().position(|case| case.is_for(minor)))
        .collect();
    if let Some(unused) = (0..cases.len()).find(|index| !used.contains(index)) {
        let message = "the ranges above cover all of this one, so it would never be checked";
        return Err(items[unused].problem(message));
    }
    Ok(cases)
}
