//! `aggregatedApi`.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Export, Form, Keys, Plain, State, Traits, Verb, checks, fixture};
use crate::scenario::{
    context::Context,
    source::{Problem, Source},
    yaml::{self, Duplicates, Node},
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct AggregatedApi {
    /// The fixture's name. A later step with the same name changes only the keys that it has.
    pub name: String,
    /// The default is `up`.
    #[serde(default)]
    pub state: State,
    /// The HTTP status for `state: error`. The default is 500.
    pub status: Option<u16>,
    /// The API group. Needed the first time.
    #[schemars(default)]
    pub group: String,
    /// The API version. Needed the first time.
    #[schemars(default)]
    pub version: String,
    /// What discovery and OpenAPI describe.
    #[serde(default)]
    pub resources: Vec<ServedResource>,
    /// A file or folder of objects to serve.
    pub objects: Option<String>,
    /// A file to serve as the version's discovery document.
    pub discovery: Option<String>,
    /// A file to serve as OpenAPI v2.
    pub openapi_v2: Option<String>,
    /// A file to serve as the version's OpenAPI v3.
    pub openapi_v3: Option<String>,
    /// What is wrong with its documents.
    #[serde(default)]
    pub corruption: Corruption,
    #[serde(skip)]
    pub loaded: Arc<Loaded>,
}

/// The contents of the files that an [`AggregatedApi`] names.
#[derive(Debug, Default)]
pub(crate) struct Loaded {
    pub objects: Vec<Value>,
    pub discovery: Option<String>,
    pub openapi_v2: Option<String>,
    pub openapi_v3: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServedResource {
    /// The plural, as in URLs.
    pub name: String,
    /// The objects' kind.
    pub kind: String,
    /// The default is true.
    pub namespaced: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Corruption {
    /// Nothing.
    #[default]
    None,
    /// Each OpenAPI definition is wrapped in the names of Go struct fields.
    LeakedGoFields,
    /// Each OpenAPI definition refers to one that does not exist.
    DanglingReference,
    /// The OpenAPI documents stop half-way.
    TruncatedJson,
    /// Discovery lists no resources.
    EmptyResourceList,
}

impl fmt::Display for Corruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::LeakedGoFields => "leakedGoFields",
            Self::DanglingReference => "danglingReference",
            Self::TruncatedJson => "truncatedJson",
            Self::EmptyResourceList => "emptyResourceList",
        })
    }
}

/// YAML is served as JSON. Anything else is served byte for byte, so that it can be broken on
/// purpose.
fn document(
    written: Option<&str>,
    node: &Node,
    cx: &Context<'_>,
) -> Result<Option<String>, Problem> {
    let Some(written) = written else {
        return Ok(None);
    };
    let source = cx
        .locate(written, node.span)
        .and_then(|path| Source::read(&path));
    let source = source.map_err(|problem| problem.or_at(node.span))?;
    if !written.ends_with(".yaml") && !written.ends_with(".yml") {
        return Ok(Some(source.text.clone()));
    }
    let documents = yaml::parse(&source, Duplicates::LastWins)?;
    let first = documents.first().map(Node::to_json).unwrap_or_default();
    Ok(Some(first.to_string()))
}

impl Plain for AggregatedApi {
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        fixture::declare(&self.name, self.status, node, cx)?;
        let objects = match self.objects {
            Some(_) => cx.objects_in(node.at("objects"))?,
            None => Vec::new(),
        };
        self.loaded = Arc::new(Loaded {
            objects,
            discovery: document(self.discovery.as_deref(), node.at("discovery"), cx)?,
            openapi_v2: document(self.openapi_v2.as_deref(), node.at("openapiV2"), cx)?,
            openapi_v3: document(self.openapi_v3.as_deref(), node.at("openapiV3"), cx)?,
        });
        for object in &self.loaded.objects {
            let kind = &object["kind"];
            if !self.resources.iter().any(|resource| *kind == resource.kind) {
                let message = format!("`resources` has no kind {kind}");
                return Err(node.at("objects").problem(message));
            }
        }
        Ok(())
    }
}

impl ServedResource {
    fn keys(&self) -> Keys {
        Keys::new()
            .value("name", &*self.name)
            .value("kind", &*self.kind)
            .optional("namespaced", self.namespaced)
    }
}

impl Verb for AggregatedApi {
    const FORM: Form = Form::Fixture;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        fixture::common_keys(&self.name, self.state, self.status)
            .value("group", &*self.group)
            .value("version", &*self.version)
            .list("resources", self.resources.iter().map(ServedResource::keys))
            .text("objects", &self.objects)
            .text("discovery", &self.discovery)
            .text("openapiV2", &self.openapi_v2)
            .text("openapiV3", &self.openapi_v3)
            .unless_default("corruption", self.corruption)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
