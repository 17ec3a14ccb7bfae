//! The keys under `expect`.

use std::collections::BTreeMap;

use schemars::SchemaGenerator;
use serde_json::Value;

use super::{
    Assertion, Text,
    operand::{Alternatives, Checks, Operand, OrderClaims},
};
use crate::{
    model::{FieldPath, JsonMap},
    scenario::{
        decode::OneOrMany,
        schema::property,
        source::{Problem, Span},
        verbs::Keys,
        yaml::{Kind, Node},
    },
};

/// One key under `expect`, and where it stands.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub condition: Condition,
    pub span: Span,
}

macro_rules! conditions {
    ($(#[doc = $doc:literal] $key:literal => $variant:ident($operand:ty),)*) => {
        #[derive(Clone, Debug)]
        pub(crate) enum Condition {
            $(#[doc = $doc] $variant($operand),)*
        }

        impl Condition {
            pub(super) const KEYS: &[&str] = &[$($key),*];

            fn parse(key: &str, node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
                match key {
                    $($key => <$operand as Operand>::parse(node, allowed).map(Self::$variant),)*
                    _ => Err(Problem::unknown("key", key, Self::KEYS)),
                }
            }

            fn write(&self, keys: Keys) -> Keys {
                match self { $(Self::$variant(operand) => keys.value($key, operand.write()),)* }
            }

            pub fn schemas(generator: &mut SchemaGenerator) -> JsonMap {
                JsonMap::from_iter([
                    $(property($key, $doc, <$operand as Operand>::schema(generator))),*
                ])
            }
        }
    };
}

conditions! {
    /// The HTTP status.
    "code" => Code(u16),
    /// The `reason` of the server's Status.
    "reason" => Reason(Text),
    /// The program's exit status.
    "exit" => Exit(i32),
    /// Whether the API server came up.
    "ready" => Ready(bool),
    /// Text in the server's error message, or in a program's standard error.
    "message" => Message(OneOrMany<Text>),
    /// Text in a warning.
    "warning" => Warning(OneOrMany<Text>),
    /// Text in a program's standard output or error, in a response body or in the log lines.
    "output" => Output(OneOrMany<Text>),
    /// A subset of the returned object. Lists match whole, item by item.
    "object" => Object(Value),
    /// CEL expressions that are true of `object`.
    "assert" => Assert(OneOrMany<Assertion>),
    /// Paths that the returned object does not have.
    "absent" => Absent(OneOrMany<FieldPath>),
    /// The names of all the object's field managers, in any order.
    "managers" => Managers(OneOrMany<String>),
    /// For each path, all the managers that own it.
    "owners" => Owners(BTreeMap<String, OneOrMany<String>>),
    /// Whether the step changed what is stored, or for a dry-run would have.
    "changed" => Changed(bool),
    /// At most how many objects were changed.
    "writes" => Writes(usize),
    /// How many items, events or log lines there are.
    "count" => Count(usize),
    /// How many different outcomes a race has.
    "outcomes" => Outcomes(usize),
    /// How many findings a sweep has. The default is none.
    "findings" => Findings(usize),
    /// What holds in every order of a race.
    "always" => Always(OrderClaims),
    /// What holds in at least one order of a race.
    "sometimes" => Sometimes(OrderClaims),
    /// None of these may hold.
    "not" => Not(Checks),
    /// The allowed outcomes of a truly random step.
    "oneOf" => OneOf(Alternatives),
}

impl Condition {
    /// An expectation that cannot fail is a mistake.
    fn refuse_vacuous(&self, node: &Node) -> Result<(), Problem> {
        let is_vacuous = match self {
            Self::Message(texts) | Self::Warning(texts) | Self::Output(texts) => texts.0.is_empty(),
            Self::Absent(paths) => paths.0.is_empty(),
            Self::Assert(assertions) => assertions.0.is_empty(),
            Self::Always(claims) | Self::Sometimes(claims) => {
                claims.0.is_empty() || matches!(node.kind, Kind::Null)
            }
            Self::Object(object) => {
                object.is_null() || object.as_object().is_some_and(JsonMap::is_empty)
            }
            Self::Owners(owners) => {
                for (path, _) in node.entries()? {
                    path.decode::<FieldPath>()?;
                }
                owners.is_empty()
            }
            _ => false,
        };
        if is_vacuous {
            return Err(node.problem("there is nothing to check here"));
        }
        Ok(())
    }
}

impl Check {
    /// `allowed` has the keys that make sense for the step's verb. The caller reads those in
    /// `beside`.
    pub(super) fn parse_all(
        node: &Node,
        allowed: &[&str],
        beside: &[&str],
    ) -> Result<Vec<Self>, Problem> {
        node.only_keys(&[Condition::KEYS, beside].concat())?;
        let mut checks = Vec::new();
        for (key, value) in node.entries()? {
            let name = key.text().unwrap_or_default();
            if beside.contains(&name) {
                continue;
            }
            if !allowed.contains(&name) && !["not", "oneOf"].contains(&name) {
                let problem = key.problem(format!("this step has no `{name}` to check"));
                if allowed.is_empty() {
                    return Err(problem);
                }
                return Err(problem.help(format!("it has: {}", allowed.join(", "))));
            }
            let condition = Condition::parse(name, value, allowed)?;
            condition.refuse_vacuous(value)?;
            checks.push(Self {
                condition,
                span: key.span,
            });
        }
        Ok(checks)
    }

    /// This check and all that are nested in it.
    pub(super) fn flatten(&self) -> Vec<&Self> {
        let nested: Vec<&Self> = match &self.condition {
            Condition::Not(inner) => inner.0.iter().collect(),
            Condition::OneOf(alternatives) => alternatives.allowed.iter().flatten().collect(),
            Condition::Always(claims) | Condition::Sometimes(claims) => {
                claims.0.iter().flat_map(|claim| &claim.checks).collect()
            }
            _ => Vec::new(),
        };
        let nested = nested.into_iter().flat_map(Self::flatten);
        std::iter::once(self).chain(nested).collect()
    }

    /// Adds the checks to `keys`.
    pub(super) fn write_all(checks: &[Self], keys: Keys) -> Value {
        let add = |keys, check: &Self| check.condition.write(keys);
        checks.iter().fold(keys, add).into()
    }
}

impl From<Condition> for Check {
    fn from(condition: Condition) -> Self {
        Self {
            condition,
            span: Span::default(),
        }
    }
}
