//! The objects that a verb acts on.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Arguments, at_most_one_of};
use crate::scenario::{context::Context, manifest::collect_objects, source::Problem, yaml::Node};

/// A verb's own keys, beside those that name its objects.
#[derive(Clone, Debug)]
pub(crate) struct On<T> {
    /// Whole manifests, or stubs with no more than the keys that name an object.
    pub objects: Arc<[Value]>,
    pub options: T,
}

pub(crate) trait ObjectOptions: DeserializeOwned + JsonSchema {
    /// Whether the verb sends the objects, so that naming one is not enough.
    const SENDS_OBJECTS: bool = false;

    fn check(&self, _node: &Node) -> Result<(), Problem> {
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(
    dead_code,
    reason = "`file` and `manifest` are read from the tree, with their positions"
)]
struct Target {
    /// A file with one or more objects, or a folder of such files.
    file: Option<String>,
    /// An object, or a list of objects, written in place.
    manifest: Option<Value>,
    /// With `kind` and `name`, names an object. Beside `file`, the version to address its objects at.
    api_version: Option<String>,
    /// The object's kind.
    kind: Option<String>,
    /// The object's name.
    name: Option<String>,
    /// The namespace of objects that name none. The default is `default`.
    namespace: Option<String>,
}

const TARGET_KEYS: [&str; 6] = [
    "file",
    "manifest",
    "apiVersion",
    "kind",
    "name",
    "namespace",
];

fn objects(
    node: &Node,
    cx: &mut Context<'_>,
    needs_manifests: bool,
) -> Result<Vec<Value>, Problem> {
    let keys = node.entries()?.iter().filter_map(|(key, _)| key.text());
    let target: Target = node.decode_beside(
        &keys
            .filter(|key| !TARGET_KEYS.contains(key))
            .collect::<Vec<_>>(),
    )?;
    at_most_one_of(node, &["file", "manifest", "kind"])?;
    at_most_one_of(node, &["file", "manifest", "name"])?;
    let mut objects = Vec::new();
    if let Some(file) = node.get("file") {
        objects = cx.objects_in(file)?;
    } else if let Some(manifest) = node.get("manifest") {
        collect_objects(manifest, &mut objects)?;
    } else if needs_manifests {
        return Err(node.problem("expected `file` or `manifest`"));
    } else if let (Some(_), Some(kind), Some(name)) =
        (&target.api_version, &target.kind, &target.name)
    {
        if name.is_empty() {
            return Err(node.at("name").problem("the name is empty"));
        }
        objects.push(json!({"kind": kind, "metadata": {"name": name}}));
    } else {
        return Err(
            node.problem("expected `file`, `manifest`, or all of `apiVersion`, `kind` and `name`")
        );
    }
    if objects.is_empty() {
        return Err(node.at("file").problem("there are no objects in this"));
    }
    for object in &mut objects {
        if let Some(api_version) = &target.api_version {
            object["apiVersion"] = json!(api_version);
        }
        if let Some(namespace) = &target.namespace {
            match object["metadata"]["namespace"].as_str() {
                Some(own) if !own.is_empty() && own != namespace => {
                    return Err(node
                        .at("namespace")
                        .problem(format!("an object here says it is in `{own}`")));
                }
                _ => object["metadata"]["namespace"] = json!(namespace),
            }
        }
    }
    Ok(objects)
}

impl<T: ObjectOptions> Arguments for On<T> {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        let options: T = node.decode_beside(&TARGET_KEYS)?;
        options.check(node)?;
        let objects = objects(node, cx, T::SENDS_OBJECTS)?;
        Ok(Self {
            objects: objects.into(),
            options,
        })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = T::json_schema(generator);
        let own = schema.remove("properties").unwrap_or_default();
        let shared = Target::json_schema(generator)
            .remove("properties")
            .unwrap_or_default();
        let properties = [shared, own]
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect();
        schema.insert("properties".into(), Value::Object(properties));
        schema
    }
}
