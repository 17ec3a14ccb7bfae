//! The objects that a verb acts on.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Arguments, Keys, at_most_one_of};
use crate::{
    model::{Json, JsonMap},
    scenario::{
        context::Context, manifest::collect_objects, source::Problem, step::Step, yaml::Node,
    },
};

/// A verb's own keys, beside those that name its objects.
#[derive(Clone, Debug)]
pub(crate) struct On<T> {
    pub target: Target,
    /// Whole manifests, or stubs with no more than the keys that name an object.
    pub objects: Arc<[Value]>,
    pub options: T,
}

/// How a step gives its objects.
#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// With what the step changes about the file's objects.
    File {
        path: String,
        api_version: Option<String>,
        namespace: Option<String>,
    },
    Manifest,
    Name,
}

pub(super) trait ObjectOptions: DeserializeOwned + JsonSchema {
    /// Whether the verb sends the objects, so that naming one is not enough.
    const SENDS_OBJECTS: bool;

    fn check(&self, _node: &Node) -> Result<(), Problem> {
        Ok(())
    }
}

impl<T> On<T> {
    pub fn manifest(object: Value, options: T) -> Self {
        Self {
            target: Target::Manifest,
            objects: [object].into(),
            options,
        }
    }

    pub fn named(api_version: &str, kind: &str, name: &str, options: T) -> Self {
        let stub = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
        Self {
            target: Target::Name,
            objects: [stub].into(),
            options,
        }
    }

    /// An object that is kept in the file at `path` when the step is written down.
    pub fn in_file(path: &str, object: Value, options: T) -> Self {
        let target = Target::File {
            path: path.to_owned(),
            api_version: None,
            namespace: None,
        };
        Self {
            target,
            ..Self::manifest(object, options)
        }
    }

    pub(super) fn target_keys(&self) -> Keys {
        match (&self.target, &self.objects[..]) {
            (
                Target::File {
                    path,
                    api_version,
                    namespace,
                },
                _,
            ) => Keys::new()
                .value("file", path.as_str())
                .text("apiVersion", api_version)
                .text("namespace", namespace),
            (Target::Name, [stub]) => Keys::new()
                .value("apiVersion", stub.api_version())
                .value("kind", stub.kind())
                .value("name", stub.name())
                .optional("namespace", stub.namespace()),
            (_, [only]) => Keys::new().value("manifest", only.clone()),
            (_, several) => Keys::new().value("manifest", several),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TargetKeys {
    /// A file with one or more objects, or a folder of such files.
    file: Option<String>,
    /// An object, or a list of objects, written in place.
    #[expect(dead_code, reason = "it is read from the tree, with its positions")]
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

pub(in crate::scenario) const TARGET_KEYS: [&str; 6] = [
    "file",
    "manifest",
    "apiVersion",
    "kind",
    "name",
    "namespace",
];

impl TargetKeys {
    fn parse(node: &Node) -> Result<Self, Problem> {
        let keys = node.entries()?.iter().filter_map(|(key, _)| key.text());
        let others: Vec<&str> = keys.filter(|key| !TARGET_KEYS.contains(key)).collect();
        let target = node.decode_beside(&others)?;
        at_most_one_of(node, &["file", "manifest", "kind"])?;
        at_most_one_of(node, &["file", "manifest", "name"])?;
        Ok(target)
    }

    fn load(
        &self,
        node: &Node,
        cx: &mut Context<'_>,
        needs_manifests: bool,
    ) -> Result<(Target, Vec<Value>), Problem> {
        if let Some(file) = node.get("file") {
            let target = Target::File {
                path: self.file.clone().unwrap_or_default(),
                api_version: self.api_version.clone(),
                namespace: self.namespace.clone(),
            };
            return Ok((target, cx.objects_in(file)?));
        }
        if let Some(manifest) = node.get("manifest") {
            let mut objects = Vec::new();
            collect_objects(manifest, &mut objects)?;
            return Ok((Target::Manifest, objects));
        }
        if needs_manifests {
            return Err(node.problem("expected `file` or `manifest`"));
        }
        let (Some(_), Some(kind), Some(name)) = (&self.api_version, &self.kind, &self.name) else {
            let message = "expected `file`, `manifest`, or all of `apiVersion`, `kind` and `name`";
            return Err(node.problem(message));
        };
        if name.is_empty() {
            return Err(node.at("name").problem("the name is empty"));
        }
        let stub = json!({"kind": kind, "metadata": {"name": name}});
        Ok((Target::Name, vec![stub]))
    }

    /// Gives an object the step's `apiVersion` and `namespace`.
    fn address(&self, object: &mut Value, node: &Node) -> Result<(), Problem> {
        if let Some(api_version) = &self.api_version {
            object["apiVersion"] = json!(api_version);
        }
        let Some(namespace) = &self.namespace else {
            return Ok(());
        };
        if let Some(own) = object.namespace()
            && !own.is_empty()
            && own != namespace
        {
            let message = format!("an object here says it is in `{own}`");
            return Err(node.at("namespace").problem(message));
        }
        object["metadata"]["namespace"] = json!(namespace);
        Ok(())
    }
}

impl<T: ObjectOptions> Arguments for On<T> {
    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        let options: T = node.decode_beside(&TARGET_KEYS)?;
        options.check(node)?;
        let keys = TargetKeys::parse(node)?;
        let (target, mut objects) = keys.load(node, cx, T::SENDS_OBJECTS)?;
        if objects.is_empty() {
            return Err(node.at("file").problem("there are no objects in this"));
        }
        for object in &mut objects {
            keys.address(object, node)?;
        }
        Ok(Self {
            target,
            objects: objects.into(),
            options,
        })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = T::json_schema(generator);
        let own = schema.remove("properties");
        let shared = TargetKeys::json_schema(generator).remove("properties");
        let mut properties = JsonMap::new();
        for part in [shared, own] {
            if let Some(Value::Object(part)) = part {
                properties.extend(part);
            }
        }
        schema.insert("properties".into(), properties.into());
        schema
    }

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}
