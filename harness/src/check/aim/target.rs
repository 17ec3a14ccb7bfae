//! One version in both releases, and whole objects for it.

use serde_json::{Value, json};

use super::Trial;
use crate::{
    check::{
        crd::Crd,
        generate::{Builder, Pin, Search, flaws},
        manifest::contents_of,
        schema::is_required,
    },
    model::{FieldPath, Json},
};

/// It stands for whatever name skewer gives an object.
const ANY_NAME: &str = "example";

/// Its schemas declare the object's name, since rules may read that.
pub(super) struct Target {
    pub old: Value,
    pub new: Value,
}

impl Target {
    pub fn new(old: &Crd, new: &Crd, version: &str) -> Self {
        Self {
            old: with_name(old.schema(version)),
            new: with_name(new.schema(version)),
        }
    }

    /// A small object with these pins that the old release accepts, and the new one too as far as
    /// can be, except at `place`.
    pub fn object(&self, pins: &[Pin], place: &FieldPath) -> Option<Value> {
        let mut guess = Builder::MINIMAL.build(&self.old);
        *FieldPath::default().field("metadata").make(&mut guess)? = json!({"name": ANY_NAME});
        if let Some(spec) = self.old["properties"].get("spec") {
            guess["spec"] = Builder::MINIMAL.build(spec);
        }
        let search = Search {
            schema: &self.old,
            pins,
        };
        Some(search.also_for(search.valid(guess)?, &self.new, place))
    }

    /// Splits `object` among those who write it.
    pub fn trial(&self, object: &Value, place: &FieldPath) -> Trial {
        let mut renamed = object.clone();
        renamed["metadata"] = json!({"name": ANY_NAME});
        let needs_name = [&self.old, &self.new]
            .iter()
            .any(|schema| flaws(schema, object, None) != flaws(schema, &renamed, None));
        Trial {
            place: place.clone(),
            contents: contents_of(object, &self.old),
            status: object.get("status").cloned(),
            name: needs_name.then(|| object.name().to_owned()),
            ..Trial::default()
        }
    }
}

fn with_name(schema: &Value) -> Value {
    let mut name = json!({
        "type": "string",
        "maxLength": 253,
        "pattern": "^[a-z0-9]+([.-][a-z0-9]+)*$",
    });
    let declared = &schema["properties"]["metadata"]["properties"]["name"];
    for (key, value) in declared.as_object().into_iter().flatten() {
        name[key] = value.clone();
    }
    let metadata = json!({"type": "object", "required": ["name"], "properties": {"name": name}});

    let mut whole = schema.clone();
    let root = FieldPath::default();
    if let Some(place) = root.field("properties").field("metadata").make(&mut whole) {
        *place = metadata;
    }
    if !is_required(schema, "metadata")
        && let Some(place) = root.field("required").make(&mut whole)
    {
        *place = [schema["required"].items(), &["metadata".into()]]
            .concat()
            .into();
    }
    whole
}
