//! The verbs that start servers for the API server to call.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Plain, at_most_one_of};
use crate::{
    fixtures::Relay,
    model::FieldPath,
    scenario::{
        context::Context,
        decode::{OneOrMany, Pattern, TimeSpan, Word},
        source::{Problem, Source},
        yaml::{self, Duplicates, Node},
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    /// It answers.
    #[default]
    Up,
    /// Connections are refused.
    Down,
    /// Requests are accepted and never answered.
    Hang,
    /// Every answer is the HTTP error in `status`.
    Error,
    /// Its certificate is not signed by its `caBundle`.
    Untrusted,
}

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

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ConversionWebhook {
    /// The fixture's name. A later step with the same name changes only the keys that it has.
    pub name: String,
    /// The default is `up`.
    #[serde(default)]
    pub state: State,
    /// The HTTP status for `state: error`. The default is 500.
    pub status: Option<u16>,
    /// The CRDs to point at it, by name.
    #[serde(default)]
    pub crd: OneOrMany<String>,
    /// What to do between two versions. With no rule for a pair, only `apiVersion` changes.
    #[serde(default)]
    pub rules: Vec<ConversionRule>,
    /// Hand each request on to the real webhook at this URL.
    pub url: Option<String>,
    /// With `url`, a PEM file with the authority that signed that webhook's certificate.
    pub ca_file: Option<String>,
    /// Start a real webhook with this program and its arguments, and hand each request on to it.
    #[serde(default)]
    pub command: Vec<Word>,
    #[serde(skip)]
    pub relay: Option<Relay>,
    /// Show in each step what the webhook received.
    #[serde(default)]
    pub show_calls: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConversionRule {
    /// The version that objects arrive at, such as `v1beta1`.
    pub from: String,
    /// The version that they are wanted at.
    pub to: String,
    /// Only objects of this kind.
    pub kind: Option<String>,
    /// Changes to make, in order.
    pub edits: Vec<Edit>,
}

/// One change to an object. A path that leads nowhere is passed over, except by `set` and `append`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Edit {
    /// Move this field to the path in `to`.
    #[serde(rename = "move")]
    pub move_from: Option<FieldPath>,
    /// Give this field the `value`.
    pub set: Option<FieldPath>,
    /// Add the `value` to this list.
    pub append: Option<FieldPath>,
    /// Remove this field.
    pub drop: Option<FieldPath>,
    /// Rewrite this field: `replace` a regular expression `with` text, and then make it a `type`.
    pub transform: Option<FieldPath>,
    /// For `move`.
    pub to: Option<FieldPath>,
    /// For `set` and `append`.
    #[serde(default)]
    pub value: Value,
    /// For `transform`.
    pub replace: Option<Pattern>,
    /// For `transform`; `$1` is the first group.
    #[serde(default)]
    pub with: String,
    /// For `transform`.
    #[serde(rename = "type")]
    pub scalar: Option<Scalar>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scalar {
    String,
    Number,
    Boolean,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct AdmissionWebhook {
    /// The fixture's name. A later step with the same name changes only the keys that it has.
    pub name: String,
    /// The default is `up`.
    #[serde(default)]
    pub state: State,
    /// The HTTP status for `state: error`. The default is 500.
    pub status: Option<u16>,
    /// What to register it for, such as `configmaps` or `deployments.apps/scale`.
    #[serde(default)]
    pub resources: OneOrMany<String>,
    /// The default is CREATE and UPDATE.
    #[serde(default)]
    pub operations: OneOrMany<Operation>,
    /// The default is true if a rule changes objects.
    pub mutating: Option<bool>,
    /// The default is `Fail`.
    pub failure_policy: Option<FailurePolicy>,
    /// How long the API server waits for it, from 1 to 30. The default is 10.
    pub timeout_seconds: Option<u8>,
    /// The first rule that fits decides. If none does, the request is allowed.
    #[serde(default)]
    pub rules: Vec<AdmissionRule>,
    /// Show in each step what the webhook received.
    #[serde(default)]
    pub show_calls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Clone, Copy, Debug, Deserialize, serde::Serialize, JsonSchema)]
pub(crate) enum FailurePolicy {
    Fail,
    Ignore,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AdmissionRule {
    /// Which requests the rule fits. The default is all.
    pub when: When,
    /// Refuse with this message.
    pub deny: Option<String>,
    /// The status of the refusal. The default is 400.
    pub code: Option<u16>,
    /// Warnings to return.
    pub warn: OneOrMany<String>,
    /// A JSON patch to return.
    pub patch: Vec<BTreeMap<String, Value>>,
    /// Changes to make, in order; the webhook returns them as a patch.
    pub edits: Vec<Edit>,
    /// Answer only after this long.
    pub delay: Option<TimeSpan>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct When {
    /// One of these operations.
    pub operation: OneOrMany<Operation>,
    /// Only dry-runs, or only real requests.
    pub dry_run: Option<bool>,
    /// The object has these values.
    pub object: Option<Value>,
    /// The object has none of these paths.
    pub absent: OneOrMany<FieldPath>,
}

/// Checks the keys that every fixture has, and makes its addresses available to later steps.
fn declare(
    name: &str,
    status: Option<u16>,
    node: &Node,
    cx: &mut Context<'_>,
) -> Result<(), Problem> {
    let is_label = name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-');
    if !is_label
        || !name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    {
        return Err(node
            .at("name")
            .problem("a fixture's name is a DNS label: lower-case letters, digits and `-`"));
    }
    check_error_status(status, node.at("status"))?;
    for field in ["url", "host", "port", "caBundle"] {
        cx.define_value(&format!("{name}.{field}"));
    }
    Ok(())
}

pub(super) fn check_error_status(status: Option<u16>, node: &Node) -> Result<(), Problem> {
    if status.is_some_and(|code| !(400..600).contains(&code)) {
        Err(node.mismatch("an HTTP error from 400 to 599"))
    } else {
        Ok(())
    }
}

/// YAML is served as JSON. Anything else is served byte for byte, so that it can be broken on purpose.
fn document(
    written: Option<&str>,
    node: &Node,
    cx: &Context<'_>,
) -> Result<Option<String>, Problem> {
    let Some(written) = written else {
        return Ok(None);
    };
    let source = cx
        .files
        .locate(written)
        .and_then(|path| Source::read(&path))
        .map_err(|problem| problem.or_at(node.span))?;
    if written.ends_with(".yaml") || written.ends_with(".yml") {
        return Ok(Some(
            yaml::parse(&source, Duplicates::LastWins)?
                .first()
                .map(Node::to_json)
                .unwrap_or_default()
                .to_string(),
        ));
    }
    Ok(Some(source.text.clone()))
}

impl Plain for AggregatedApi {
    const IS_FIXTURE: bool = true;

    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        declare(&self.name, self.status, node, cx)?;
        self.loaded = Arc::new(Loaded {
            objects: self
                .objects
                .as_ref()
                .map(|_| cx.objects_in(node.at("objects")))
                .transpose()?
                .unwrap_or_default(),
            discovery: document(self.discovery.as_deref(), node.at("discovery"), cx)?,
            openapi_v2: document(self.openapi_v2.as_deref(), node.at("openapiV2"), cx)?,
            openapi_v3: document(self.openapi_v3.as_deref(), node.at("openapiV3"), cx)?,
        });
        match self.loaded.objects.iter().find(|object| {
            !self
                .resources
                .iter()
                .any(|resource| object["kind"] == resource.kind)
        }) {
            Some(object) => Err(node
                .at("objects")
                .problem(format!("`resources` has no kind {}", object["kind"]))),
            None => Ok(()),
        }
    }
}

fn check_edits(rules: Option<&Node>) -> Result<(), Problem> {
    let rules = rules
        .and_then(|rules| rules.items().ok())
        .unwrap_or_default();
    for edit in rules
        .iter()
        .filter_map(|rule| rule.get("edits")?.items().ok())
        .flatten()
    {
        super::exactly_one_of(edit, &["move", "set", "append", "drop", "transform"])?;
        let shapes: [(&str, &[&str]); 4] = [
            ("move", &["to"]),
            ("set", &["value"]),
            ("append", &["value"]),
            ("drop", &[]),
        ];
        match shapes
            .into_iter()
            .find(|(verb, _)| edit.get(verb).is_some())
        {
            Some((verb, needed)) => {
                edit.only_keys(&[&[verb], needed].concat())?;
                needed
                    .iter()
                    .try_for_each(|key| edit.require(key).map(drop))?;
            }
            None => {
                edit.only_keys(&["transform", "replace", "with", "type"])?;
                edit.get("type")
                    .map_or_else(|| edit.require("replace"), Ok)?;
            }
        }
    }
    Ok(())
}

impl Plain for ConversionWebhook {
    const IS_FIXTURE: bool = true;

    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        check_edits(node.get("rules"))?;
        at_most_one_of(node, &["rules", "url", "command"])?;
        if self.ca_file.is_some() {
            node.require("url")?;
        }
        if let Some(url) = self.url.as_ref().filter(|_| !node.at("url").is_template()) {
            let read = |file: &String| Source::read(&cx.files.locate(file)?);
            let authority = self.ca_file.as_ref().map(read).transpose();
            let authority = authority.map_err(|problem| problem.or_at(node.at("caFile").span))?;
            let relay = Relay::to(url, authority.as_ref().map(|source| source.text.as_str()));
            self.relay = Some(relay.map_err(|why| node.at("url").problem(why))?);
        }
        declare(&self.name, self.status, node, cx)
    }
}

impl AdmissionWebhook {
    fn changes_objects(&self) -> bool {
        self.rules
            .iter()
            .any(|rule| !rule.patch.is_empty() || !rule.edits.is_empty())
    }

    pub fn is_mutating(&self) -> bool {
        self.mutating.unwrap_or(self.changes_objects())
    }
}

impl Plain for AdmissionWebhook {
    const IS_FIXTURE: bool = true;

    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        check_edits(node.get("rules"))?;
        for (rule, node) in self
            .rules
            .iter()
            .zip(node.at("rules").items().unwrap_or_default())
        {
            at_most_one_of(node, &["deny", "patch", "edits"])?;
            check_error_status(rule.code, node.at("code"))?;
        }
        if self.changes_objects() && !self.is_mutating() {
            return Err(node
                .at("mutating")
                .problem("a rule changes objects, which only a mutating webhook may do"));
        }
        if self
            .timeout_seconds
            .is_some_and(|seconds| !(1..=30).contains(&seconds))
        {
            return Err(node.at("timeoutSeconds").mismatch("a number from 1 to 30"));
        }
        declare(&self.name, self.status, node, cx)
    }
}
