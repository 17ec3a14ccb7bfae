//! Turns a [`Node`] into a Rust type through serde, so that every error has a position.

use std::{borrow::Cow, fmt, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize,
    de::{
        self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor,
        value::SeqDeserializer,
    },
    forward_to_deserialize_any,
};
use serde_json::Value;

use super::{
    source::Problem,
    yaml::{Kind, Node},
};
use crate::model::{FieldPath, Minor, VersionRange};

impl Node {
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        self.decode_beside(&[])
    }

    /// Decodes a struct from a map that also holds `other_keys`.
    pub fn decode_beside<T: DeserializeOwned>(&self, other_keys: &[&str]) -> Result<T, Problem> {
        T::deserialize(Decoder {
            node: self,
            other_keys,
        })
        .map_err(|problem| problem.or_at(self.span))
    }

    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Problem> {
        self.get(key).map(Self::decode).transpose()
    }
}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is missing"))
    }
}

#[derive(Clone, Copy)]
struct Decoder<'a> {
    node: &'a Node,
    other_keys: &'a [&'a str],
}

impl<'a> Decoder<'a> {
    fn of(node: &'a Node) -> Self {
        Self {
            node,
            other_keys: &[],
        }
    }

    fn seed<'de, S: DeserializeSeed<'de>>(node: &Node, seed: S) -> Result<S::Value, Problem> {
        seed.deserialize(Decoder::of(node))
            .map_err(|problem| problem.or_at(node.span))
    }

    fn text(self) -> Result<&'a str, Problem> {
        self.node.text().ok_or_else(|| self.node.mismatch("text"))
    }

    fn entries(self, key_of: fn(&Node) -> String) -> Result<Entries<'a>, Problem> {
        let is_ours =
            |(key, _): &&(Node, Node)| !self.other_keys.contains(&key.text().unwrap_or_default());
        let entries: Vec<_> = self.node.entries()?.iter().filter(is_ours).collect();
        Ok(Entries {
            rest: entries.into_iter(),
            value: self.node,
            key_of,
        })
    }
}

fn as_written(key: &Node) -> String {
    key.text().unwrap_or_default().to_owned()
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            let Some(number) = self.node.to_json().as_i64() else {
                return Err(self.node.mismatch("a whole number"));
            };
            visitor
                .visit_i64(number)
                .map_err(|_: Problem| self.node.problem(format!("{number} is out of range")))
        }
    )*};
}

impl<'de> Deserializer<'de> for Decoder<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.node.kind {
            Kind::Null => visitor.visit_unit(),
            Kind::Text(text) => visitor.visit_str(text),
            Kind::Literal { value, .. } => (**value)
                .clone()
                .deserialize_any(visitor)
                .map_err(de::Error::custom),
            Kind::List(items) => visitor.visit_seq(Items(items.iter())),
            Kind::Map(_) => visitor.visit_map(self.entries(Node::json_key)?),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.to_json() {
            Value::Bool(value) => visitor.visit_bool(value),
            _ => Err(self.node.mismatch("true or false")),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.kind {
            Kind::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(Items(self.node.items()?.iter()))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if name == "OneOrMany" && !matches!(self.node.kind, Kind::List(_)) {
            return visitor.visit_newtype_struct(SeqDeserializer::new([self].into_iter()));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(self.entries(as_written)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.node.only_keys(&[self.other_keys, fields].concat())?;
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_enum(self.text()?.into_deserializer())
    }

    whole_numbers! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_i32 deserialize_i64
    }

    forward_to_deserialize_any! {
        i8 i16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Problem> for Decoder<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Items<'a>(std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.0
            .next()
            .map(|item| Decoder::seed(item, seed))
            .transpose()
    }
}

struct Entries<'a> {
    rest: std::vec::IntoIter<&'a (Node, Node)>,
    /// The value of the key that was read last.
    value: &'a Node,
    key_of: fn(&Node) -> String,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = value;
        let key_as_text = Node {
            kind: Kind::Text((self.key_of)(key)),
            span: key.span,
        };
        Decoder::seed(&key_as_text, seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        Decoder::seed(self.value, seed)
    }
}

/// A list, or its only item without the brackets.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "OneOrMany".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({"anyOf": [item, {"type": "array", "items": item}]})
    }
}

/// A length of time: `500ms`, `2m`, or a bare number of seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimeSpan(pub Duration);

impl std::str::FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const DAY_SECONDS: u64 = 24 * 60 * 60;
        let parsed = humantime::parse_duration(text)
            .or_else(|_| humantime::parse_duration(&format!("{text}s")));
        match parsed {
            Ok(duration) if duration.as_secs() <= DAY_SECONDS => Ok(Self(duration)),
            _ => Err(format!(
                "`{text}` is not a length of time such as 500ms, 10s or 2m, up to a day"
            )),
        }
    }
}

impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// Any scalar, as it was written: `--replicas, 3` in a list of arguments needs no quotes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Word(pub String);

impl std::str::FromStr for Word {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_owned()))
    }
}

/// A regular expression.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(pub regex::Regex);

impl std::str::FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, regex::Error> {
        text.parse().map(Self)
    }
}

/// Gives types that parse from text their `Deserialize` and their JSON Schema.
macro_rules! written_as_text {
    ($($name:ty: $json_types:tt),* $(,)?) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": $json_types})
            }
        }
    )*};
}

written_as_text! {
    Minor: ["string", "number"],
    VersionRange: ["string", "number"],
    TimeSpan: ["string", "number"],
    Word: ["string", "number", "boolean"],
    FieldPath: "string",
    Pattern: "string",
}
