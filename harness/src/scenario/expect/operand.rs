//! The values that the keys under `expect` have.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{Assertion, Check, Condition, Text};
use crate::{
    model::FieldPath,
    scenario::{
        decode::OneOrMany,
        source::{Problem, Span},
        verbs::Keys,
        yaml::Node,
    },
};

pub(super) trait Operand: Sized {
    /// `allowed` has the keys that make sense for the step's verb.
    fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem>;

    fn write(&self) -> Value;

    fn schema(generator: &mut SchemaGenerator) -> Schema;
}

/// Operands that serde reads, each with how it is written.
macro_rules! plain_operands {
    ($($operand:ty => $write:expr;)*) => {$(
        impl Operand for $operand {
            fn parse(node: &Node, _: &[&str]) -> Result<Self, Problem> {
                node.decode()
            }

            fn write(&self) -> Value {
                let write: fn(&Self) -> Value = $write;
                write(self)
            }

            fn schema(generator: &mut SchemaGenerator) -> Schema {
                generator.subschema_for::<Self>()
            }
        }
    )*};
}

plain_operands! {
    bool => |flag| (*flag).into();
    i32 => |number| (*number).into();
    u16 => |number| (*number).into();
    usize => |number| (*number).into();

    Value => Value::clone;

    OneOrMany<String> => |names| names.0.clone().into();
    OneOrMany<FieldPath> => |paths| paths.0.iter().map(FieldPath::to_string).collect();
    BTreeMap<String, OneOrMany<String>> =>
        |owners| owners.iter().map(|(path, names)| (path, names.write())).collect();
}

impl Operand for Text {
    fn parse(node: &Node, _: &[&str]) -> Result<Self, Problem> {
        Self::parse(node)
    }

    fn write(&self) -> Value {
        self.into()
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<Self>()
    }
}

impl Operand for OneOrMany<Text> {
    fn parse(node: &Node, _: &[&str]) -> Result<Self, Problem> {
        each_of(node, Text::parse)
    }

    fn write(&self) -> Value {
        one_or_list(self.0.iter().map(Value::from).collect())
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<Self>()
    }
}

impl Operand for OneOrMany<Assertion> {
    fn parse(node: &Node, _: &[&str]) -> Result<Self, Problem> {
        each_of(node, Assertion::parse)
    }

    fn write(&self) -> Value {
        one_or_list(self.0.iter().map(|it| it.to_string().into()).collect())
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<OneOrMany<String>>()
    }
}

fn each_of<T>(
    node: &Node,
    parse: fn(&Node) -> Result<T, Problem>,
) -> Result<OneOrMany<T>, Problem> {
    let items = node.items().unwrap_or(std::slice::from_ref(node));
    items
        .iter()
        .map(parse)
        .collect::<Result<_, _>>()
        .map(OneOrMany)
}

fn one_or_list(mut items: Vec<Value>) -> Value {
    if items.len() == 1 {
        items.remove(0)
    } else {
        items.into()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Checks(pub Vec<Check>);

impl Operand for Checks {
    fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
        if node.entries()?.is_empty() {
            return Err(node.problem("there is nothing to check here"));
        }
        Check::parse_all(node, allowed, &[]).map(Self)
    }

    fn write(&self) -> Value {
        Check::write_all(&self.0, Keys::new())
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"$ref": "#/definitions/Checks"})
    }
}

/// The maps under `oneOf`.
#[derive(Clone, Debug)]
pub(crate) struct Alternatives {
    pub allowed: Vec<Vec<Check>>,
    /// How each was written, which is what the transcript shows.
    pub written: Vec<Value>,
}

impl Alternatives {
    /// Any one of the conditions.
    pub fn of(conditions: impl IntoIterator<Item = Condition>) -> Self {
        let allowed: Vec<Vec<Check>> = conditions.into_iter().map(|it| vec![it.into()]).collect();
        let written = allowed
            .iter()
            .map(|checks| Check::write_all(checks, Keys::new()))
            .collect();
        Self { allowed, written }
    }
}

impl Operand for Alternatives {
    fn parse(node: &Node, allowed: &[&str]) -> Result<Self, Problem> {
        let items = node.items()?;
        if items.len() < 2 {
            return Err(node.problem("`oneOf` needs at least two outcomes"));
        }
        let parse = |item| Check::parse_all(item, allowed, &[]);
        Ok(Self {
            allowed: items.iter().map(parse).collect::<Result<_, _>>()?,
            written: items.iter().map(Node::to_json).collect(),
        })
    }

    fn write(&self) -> Value {
        self.written.clone().into()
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
        let mut allowed = Condition::KEYS.to_vec();
        allowed.retain(|key| !race_keys.contains(key) && *key != "findings");
        let mut claims = Vec::new();
        for claim in node.items().unwrap_or(std::slice::from_ref(node)) {
            claims.push(OrderClaim {
                checks: Check::parse_all(claim, &allowed, &["actor"])?,
                actor: claim.optional("actor")?,
                span: claim.span,
            });
        }
        Ok(Self(claims))
    }

    fn write(&self) -> Value {
        let write = |claim: &OrderClaim| {
            Check::write_all(&claim.checks, Keys::new().text("actor", &claim.actor))
        };
        one_or_list(self.0.iter().map(write).collect())
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let one = Checks::schema(generator);
        json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
    }
}
