//! Decodes the protobuf form of OpenAPI (gnostic's messages) as far as the shape of each
//! definition: its type, format, required fields, nested schemas, references and extensions.

use prost::{DecodeError, Message};
use serde_json::{Map, Value};

use crate::{model::JsonMap, scenario::verbs::OpenApiVersion};

/// A message whose only field is a list of `$item`.
macro_rules! list_of {
    ($name:ident: $item:ty) => {
        #[derive(Clone, PartialEq, Message)]
        struct $name {
            #[prost(message, repeated, tag = "1")]
            all: Vec<$item>,
        }
    };
}

/// A message that pairs a name with a `$value`.
macro_rules! named {
    ($name:ident: $value:ty) => {
        #[derive(Clone, PartialEq, Message)]
        struct $name {
            #[prost(string, tag = "1")]
            name: String,
            #[prost(message, optional, tag = "2")]
            value: Option<$value>,
        }
    };
}

named!(Extension: Any);

#[derive(Clone, PartialEq, Message)]
struct Any {
    #[prost(string, tag = "2")]
    yaml: String,
}

/// A JSON schema from the parts that are not empty.
fn schema<const N: usize>(parts: [(&str, Value); N], extensions: Vec<Extension>) -> Value {
    let is_empty = |value: &Value| {
        value.is_null() || *value == "" || value.as_array().is_some_and(Vec::is_empty)
    };
    let mut schema = Map::new();
    for (key, value) in parts {
        if !is_empty(&value) {
            schema.insert(key.to_owned(), value);
        }
    }
    for Extension { name, value } in extensions {
        let yaml = value.unwrap_or_default().yaml;
        schema.insert(name, serde_yaml::from_str(&yaml).unwrap_or_default());
    }
    schema.into()
}

pub(super) fn definitions(body: &[u8], version: OpenApiVersion) -> Result<JsonMap, DecodeError> {
    if version == OpenApiVersion::V2 {
        v2::definitions(body)
    } else {
        v3::definitions(body)
    }
}

mod v2 {
    use super::*;

    #[derive(Message)]
    struct Document {
        #[prost(message, optional, tag = "9")]
        definitions: Option<ByName>,
    }

    list_of!(ByName: Named);
    named!(Named: Schema);
    list_of!(Schemas: Schema);

    #[derive(Clone, PartialEq, Message)]
    struct Types {
        #[prost(string, repeated, tag = "1")]
        all: Vec<String>,
    }

    #[derive(Clone, PartialEq, Message)]
    struct Schema {
        #[prost(string, tag = "1")]
        reference: String,
        #[prost(string, tag = "2")]
        format: String,
        #[prost(string, repeated, tag = "19")]
        required: Vec<String>,
        #[prost(message, optional, tag = "21")]
        additional_properties: Option<Schemas>,
        #[prost(message, optional, tag = "22")]
        types: Option<Types>,
        #[prost(message, optional, tag = "23")]
        items: Option<Schemas>,
        #[prost(message, repeated, tag = "24")]
        all_of: Vec<Schema>,
        #[prost(message, optional, tag = "25")]
        properties: Option<ByName>,
        #[prost(message, repeated, tag = "31")]
        extensions: Vec<Extension>,
    }

    pub fn definitions(body: &[u8]) -> Result<JsonMap, DecodeError> {
        let document = Document::decode(body)?;
        Ok(by_name(document.definitions.unwrap_or_default()))
    }

    fn by_name(schemas: ByName) -> JsonMap {
        schemas
            .all
            .into_iter()
            .map(|Named { name, value }| (name, json(value.unwrap_or_default())))
            .collect()
    }

    fn json(from: Schema) -> Value {
        let first = |schemas: Option<Schemas>| {
            schemas
                .and_then(|schemas| schemas.all.into_iter().next())
                .map(json)
                .into()
        };
        let parts = [
            ("$ref", from.reference.into()),
            ("type", from.types.unwrap_or_default().all.join(",").into()),
            ("format", from.format.into()),
            ("required", from.required.into()),
            ("properties", from.properties.map(by_name).into()),
            ("items", first(from.items)),
            ("additionalProperties", first(from.additional_properties)),
            ("allOf", from.all_of.into_iter().map(json).collect()),
        ];
        schema(parts, from.extensions)
    }
}

mod v3 {
    use super::*;

    #[derive(Message)]
    struct Document {
        #[prost(message, optional, tag = "5")]
        components: Option<Components>,
    }

    #[derive(Clone, PartialEq, Message)]
    struct Components {
        #[prost(message, optional, tag = "1")]
        schemas: Option<ByName>,
    }

    list_of!(ByName: Named);
    named!(Named: SchemaOrReference);
    list_of!(Schemas: SchemaOrReference);

    #[derive(Clone, PartialEq, Message)]
    struct SchemaOrReference {
        #[prost(message, optional, tag = "1")]
        schema: Option<Schema>,
        #[prost(message, optional, tag = "2")]
        reference: Option<Reference>,
    }

    #[derive(Clone, PartialEq, Message)]
    struct Reference {
        #[prost(string, tag = "1")]
        target: String,
    }

    #[derive(Clone, PartialEq, Message)]
    struct Schema {
        #[prost(string, repeated, tag = "23")]
        required: Vec<String>,
        #[prost(string, tag = "25")]
        kind: String,
        #[prost(message, repeated, tag = "26")]
        all_of: Vec<SchemaOrReference>,
        #[prost(message, optional, tag = "30")]
        items: Option<Schemas>,
        #[prost(message, optional, tag = "31")]
        properties: Option<ByName>,
        #[prost(message, optional, tag = "32")]
        additional_properties: Option<Schemas>,
        #[prost(string, tag = "35")]
        format: String,
        #[prost(message, repeated, tag = "36")]
        extensions: Vec<Extension>,
    }

    pub fn definitions(body: &[u8]) -> Result<JsonMap, DecodeError> {
        let components = Document::decode(body)?.components.unwrap_or_default();
        Ok(by_name(components.schemas.unwrap_or_default()))
    }

    fn by_name(schemas: ByName) -> JsonMap {
        schemas
            .all
            .into_iter()
            .map(|Named { name, value }| (name, json(value.unwrap_or_default())))
            .collect()
    }

    fn json(either: SchemaOrReference) -> Value {
        let from = either.schema.unwrap_or_default();
        let first = |schemas: Option<Schemas>| {
            schemas
                .and_then(|schemas| schemas.all.into_iter().next())
                .map(json)
                .into()
        };
        let parts = [
            (
                "$ref",
                either.reference.map(|reference| reference.target).into(),
            ),
            ("type", from.kind.into()),
            ("format", from.format.into()),
            ("required", from.required.into()),
            ("properties", from.properties.map(by_name).into()),
            ("items", first(from.items)),
            ("additionalProperties", first(from.additional_properties)),
            ("allOf", from.all_of.into_iter().map(json).collect()),
        ];
        schema(parts, from.extensions)
    }
}
