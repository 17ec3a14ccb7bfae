//! What a step's outcome must be.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

use super::{
    decode::{OneOrMany, Word},
    source::{Problem, Span},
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

#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub condition: Condition,
    pub span: Span,
}

/// The maps under `oneOf`, and how they were written, which is what the transcript records.
#[derive(Clone, Debug)]
pub(crate) struct Alternatives {
    pub allowed: Vec<Vec<Check>>,
    pub written: Vec<Value>,
}

/// How one key's value is read. `allowed` has the keys that make sense for the step's verb.
trait Operand: Sized {
    fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem>;
    fn schema(generator: &mut SchemaGenerator) -> Schema;
}

impl<T: DeserializeOwned + JsonSchema> Operand for T {
    fn parse(node: &Node, _: &[&str]) -> Result<Self, Problem> {
        node.decode()
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Checks(pub Vec<Check>);

impl Operand for Checks {
    fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
        if node.entries()?.is_empty() {
            return Err(node.problem("there is nothing to check here"));
        }
        checks(node, allowed, &[]).map(Self)
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"$ref": "#/definitions/Checks"})
    }
}

impl Operand for Alternatives {
    fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
        let items = node.items()?;
        if items.len() < 2 {
            return Err(node.problem("`oneOf` needs at least two outcomes"));
        }
        Ok(Self {
            allowed: items
                .iter()
                .map(|item| checks(item, allowed, &[]))
                .collect::<Result<_, _>>()?,
            written: items.iter().map(Node::to_json).collect(),
        })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "array", "minItems": 2, "items": Checks::schema(generator)})
    }
}

/// Checks on how an actor, or else the last `then` step, ended in one order of a race.
#[derive(Clone, Debug)]
pub(crate) struct OrderClaim {
    pub actor: Option<String>,
    pub checks: Vec<Check>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct OrderClaims(pub Vec<OrderClaim>);

impl Operand for OrderClaims {
    fn parse(node: &Node, race_keys: &[&str]) -> Result<Self, Problem> {
        let allowed: Vec<&str> = Condition::KEYS
            .iter()
            .copied()
            .filter(|key| !race_keys.contains(key))
            .collect();
        let claim = |node: &Node| {
            Ok(OrderClaim {
                checks: checks(node, &allowed, &["actor"])?,
                actor: node.optional("actor")?,
                span: node.span,
            })
        };
        node.items()
            .unwrap_or(std::slice::from_ref(node))
            .iter()
            .map(claim)
            .collect::<Result<_, Problem>>()
            .map(Self)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let one = Checks::schema(generator);
        json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
    }
}

macro_rules! conditions {
    ($(#[doc = $doc:literal] $key:literal => $variant:ident($operand:ty),)*) => {
        #[derive(Clone, Debug)]
        pub(crate) enum Condition {
            $(#[doc = $doc] $variant($operand),)*
        }

        impl Condition {
            const KEYS: &[&str] = &[$($key),*];

            fn parse(key: &str, node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
                match key {
                    $($key => <$operand as Operand>::parse(node, allowed).map(Self::$variant),)*
                    _ => Err(Problem::unknown("key", key, Self::KEYS)),
                }
            }

            pub(super) fn schemas(generator: &mut SchemaGenerator) -> Map<String, Value> {
                [$(super::schema::property($key, $doc, <$operand as Operand>::schema(generator))),*].into_iter().collect()
            }
        }
    };
}

conditions! {
    /// The HTTP status.
    "code" => Code(u16),
    /// The `reason` of the server's Status.
    "reason" => Reason(String),
    /// The program's exit status.
    "exit" => Exit(i32),
    /// Text in the server's error message, or in a program's standard error.
    "message" => Message(OneOrMany<Word>),
    /// Text in a warning.
    "warning" => Warning(OneOrMany<Word>),
    /// Text in a program's standard output or error, in a response body or in the log lines.
    "output" => Output(OneOrMany<Word>),
    /// A subset of the returned object. Lists match whole, item by item.
    "object" => Object(Value),
    /// Paths that the returned object does not have.
    "absent" => Absent(OneOrMany<FieldPath>),
    /// The names of all the object's field managers, in any order.
    "managers" => Managers(OneOrMany<String>),
    /// For each path, all the managers that own it.
    "owners" => Owners(BTreeMap<String, OneOrMany<String>>),
    /// Whether the step changed what is stored, or for a dry-run would have.
    "changed" => Changed(bool),
    /// How many items, events or log lines there are.
    "count" => Count(usize),
    /// How many different outcomes a race has.
    "outcomes" => Outcomes(usize),
    /// What holds in every order of a race.
    "always" => Always(OrderClaims),
    /// What holds in at least one order of a race.
    "sometimes" => Sometimes(OrderClaims),
    /// None of these may hold.
    "not" => Not(Checks),
    /// The allowed outcomes of a truly random step.
    "oneOf" => OneOf(Alternatives),
}

fn checks(node: &Node, allowed: &[&str], beside: &[&str]) -> Result<Vec<Check>, Problem> {
    node.only_keys(&[Condition::KEYS, beside].concat())?;
    let mut checks = Vec::new();
    for (key, value) in node.entries()? {
        let name = key.text().unwrap_or_default();
        if beside.contains(&name) {
            continue;
        }
        if !allowed.contains(&name) && !["not", "oneOf"].contains(&name) {
            let problem = key.problem(format!("this step has no `{name}` to check"));
            return Err(if allowed.is_empty() {
                problem
            } else {
                problem.help(format!("it has: {}", allowed.join(", ")))
            });
        }
        let condition = Condition::parse(name, value, allowed)?;
        condition.refuse_vacuous(value)?;
        checks.push(Check {
            condition,
            span: key.span,
        });
    }
    Ok(checks)
}

impl Condition {
    /// An expectation that cannot fail is a mistake.
    fn refuse_vacuous(&self, node: &Node) -> Result<(), Problem> {
        let is_vacuous = match self {
            Self::Message(texts) | Self::Warning(texts) | Self::Output(texts) => texts.0.is_empty(),
            Self::Absent(paths) => paths.0.is_empty(),
            Self::Object(object) => {
                object.is_null() || object.as_object().is_some_and(Map::is_empty)
            }
            Self::Owners(owners) => {
                node.entries()?
                    .iter()
                    .try_for_each(|(path, _)| path.decode::<FieldPath>().map(drop))?;
                owners.is_empty()
            }
            _ => false,
        };
        if is_vacuous {
            Err(node.problem("there is nothing to check here"))
        } else {
            Ok(())
        }
    }
}

impl Expect {
    /// The checks of every case.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let cases = if let Self::Cases(cases, _) = self {
            &cases[..]
        } else {
            &[]
        };
        cases.iter().flat_map(|case| &case.checks)
    }

    pub(super) fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
        let case = |node: &Node| {
            Ok(Case {
                checks: checks(node, allowed, &["kubernetes"])?,
                kubernetes: node.optional("kubernetes")?,
            })
        };
        match &node.kind {
            Kind::Text(word) if word == "any" => Ok(Self::Any),
            Kind::Map(_) => Ok(Self::Cases(vec![case(node)?], node.span)),
            Kind::List(items) if !items.is_empty() => {
                // Otherwise a list meant as "all of these" would quietly check only its first item.
                items
                    .iter()
                    .try_for_each(|item| item.require("kubernetes").map(drop))?;
                let cases: Vec<Case> = items.iter().map(case).collect::<Result<_, Problem>>()?;
                let first_for = |minor| {
                    cases.iter().position(|case| {
                        case.kubernetes
                            .as_ref()
                            .is_none_or(|range| range.contains(minor))
                    })
                };
                let used: Vec<_> = Minor::new(0)
                    .through(Minor::new(999))
                    .filter_map(first_for)
                    .collect();
                match (0..cases.len()).find(|index| !used.contains(index)) {
                    Some(unused) => Err(items[unused].problem(
                        "the ranges above cover all of this one, so it would never be checked",
                    )),
                    None => Ok(Self::Cases(cases, node.span)),
                }
            }
            _ => Err(node.mismatch("`any`, a map of expectations, or a list of them by version")),
        }
    }
}
