//! The verbs of the Kubernetes API itself.

use std::{collections::BTreeMap, num::NonZeroUsize};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{ObjectOptions, Plain, exactly_one_of};
use crate::scenario::{
    context::Context,
    decode::{TimeSpan, Word},
    source::Problem,
    yaml::Node,
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Apply {
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Take over conflicting fields.
    pub force: bool,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Create {
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Replace {
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Patch {
    /// A JSON merge patch.
    pub merge: Option<Value>,
    /// A JSON patch: a list of operations.
    pub json: Option<Vec<Value>>,
    /// A strategic merge patch.
    pub strategic: Option<Value>,
    /// The field manager. The default is `skewer`.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Delete {
    /// Who deletes, for the transcript. The server records no manager for a deletion.
    pub manager: Option<String>,
    /// Ask the server what would happen.
    pub dry_run: bool,
    /// What becomes of dependants.
    pub propagation: Option<Propagation>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub(crate) enum Propagation {
    Background,
    Foreground,
    Orphan,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Get {
    /// Such as `status` or `scale`.
    pub subresource: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct List {
    /// The version to read at.
    pub api_version: String,
    /// The kind of the items.
    pub kind: String,
    /// The default is `default`; `*` is every namespace.
    pub namespace: Option<String>,
    /// Such as `app=shop`.
    pub label_selector: Option<String>,
    /// Such as `metadata.name=shop`.
    pub field_selector: Option<String>,
    /// Sent as it is.
    pub resource_version: Option<Word>,
    /// `Exact` or `NotOlderThan`.
    pub resource_version_match: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Watch {
    /// The version to read at.
    pub api_version: String,
    /// The kind to watch.
    pub kind: String,
    /// Watch only the object with this name.
    pub name: Option<String>,
    /// The default is `default`; `*` is every namespace.
    pub namespace: Option<String>,
    /// Such as `app=shop`.
    pub label_selector: Option<String>,
    /// Where to start. Without it, existing objects arrive as ADDED.
    pub resource_version: Option<Word>,
    /// Stop after this many events.
    pub events: Option<NonZeroUsize>,
    /// Have the server end the watch after this long, in whole seconds. The default is 1s without `events`.
    #[serde(rename = "for")]
    pub duration: Option<TimeSpan>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    /// The default is GET.
    pub method: Option<String>,
    /// From the first `/`, with any query, already percent-encoded.
    pub path: String,
    /// Request headers.
    #[serde(default)]
    pub headers: BTreeMap<String, Word>,
    /// Text is sent as it is, anything else as JSON.
    pub body: Option<Value>,
}

impl ObjectOptions for Apply {
    const SENDS_OBJECTS: bool = true;
}

impl ObjectOptions for Create {
    const SENDS_OBJECTS: bool = true;
}

impl ObjectOptions for Replace {
    const SENDS_OBJECTS: bool = true;
}

impl ObjectOptions for Patch {
    fn check(&self, node: &Node) -> Result<(), Problem> {
        exactly_one_of(node, &["merge", "json", "strategic"])
    }
}

impl ObjectOptions for Delete {}

impl ObjectOptions for Get {}

impl Plain for List {}

impl Plain for Watch {}

impl Plain for Request {
    fn prepare(&mut self, node: &Node, _: &mut Context<'_>) -> Result<(), Problem> {
        if self
            .method
            .as_ref()
            .is_some_and(|method| method.parse::<http::Method>().is_err())
        {
            return Err(node.at("method").problem("this is not an HTTP method"));
        }
        let is_path = || {
            self.path
                .parse::<http::uri::PathAndQuery>()
                .is_ok_and(|path| path.as_str() == self.path)
        };
        if !self.path.starts_with('/') || !(node.at("path").is_template() || is_path()) {
            return Err(node
                .at("path")
                .problem("expected a percent-encoded path that starts with `/`"));
        }
        for (name, value) in &self.headers {
            if name.parse::<http::HeaderName>().is_err()
                || value.0.parse::<http::HeaderValue>().is_err()
            {
                return Err(node
                    .at("headers")
                    .at(name)
                    .problem("this is not a valid HTTP header"));
            }
        }
        Ok(())
    }
}
