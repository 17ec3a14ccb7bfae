//! `admissionWebhook`.

use std::{collections::BTreeMap, num::NonZeroU16};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Edit, Export, Form, Keys, Plain, RealWebhook, State, Traits, Verb, at_most_one_of,
    check_error_status, checks, edit::check_edits, fixture,
};
use crate::{
    model::FieldPath,
    scenario::{
        context::Context,
        decode::{OneOrMany, TimeSpan, Word},
        source::Problem,
        yaml::Node,
    },
};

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
    /// Hand each request on to the real webhook at this URL.
    pub url: Option<String>,
    /// With `url`, a PEM file with the authority that signed that webhook's certificate.
    pub ca_file: Option<String>,
    /// Start a real webhook with this program and its arguments, and hand each request on to it.
    #[serde(default)]
    pub command: Vec<Word>,
    /// With `command`, the port on loopback at which it listens. The default is its $SKEWER_PORT.
    pub port: Option<NonZeroU16>,
    /// With `command`, the path at which it serves. The default is `/admit`.
    pub path: Option<String>,
    /// `url` and `caFile`, read and checked.
    #[serde(skip)]
    pub real: Option<RealWebhook>,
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
    fn prepare(&mut self, node: &Node, cx: &mut Context<'_>) -> Result<(), Problem> {
        check_edits(node)?;
        self.real = RealWebhook::in_step(node, cx)?;
        if self.path.is_some() {
            node.require("command")?;
        }
        let rule_nodes = node.at("rules").items().unwrap_or_default();
        for (rule, node) in self.rules.iter().zip(rule_nodes) {
            at_most_one_of(node, &["deny", "patch", "edits"])?;
            check_error_status(rule.code, node.at("code"))?;
        }
        if self.changes_objects() && !self.is_mutating() {
            return Err(node
                .at("mutating")
                .problem("a rule changes objects, which only a mutating webhook may do"));
        }
        if let Some(seconds) = self.timeout_seconds
            && !(1..=30).contains(&seconds)
        {
            return Err(node.at("timeoutSeconds").mismatch("a number from 1 to 30"));
        }
        fixture::declare(&self.name, self.status, node, cx)
    }
}

impl AdmissionRule {
    fn keys(&self) -> Keys {
        let when = Keys::new()
            .list(
                "operation",
                self.when.operation.0.iter().map(|it| json!(it)),
            )
            .optional("dryRun", self.when.dry_run)
            .optional("object", self.when.object.clone())
            .list(
                "absent",
                self.when.absent.0.iter().map(FieldPath::to_string),
            );
        Keys::new()
            .nested("when", when)
            .text("deny", &self.deny)
            .optional("code", self.code)
            .list("warn", self.warn.0.clone())
            .list("patch", self.patch.iter().map(|operation| json!(operation)))
            .list("edits", self.edits.iter().map(Edit::keys))
            .text("delay", &self.delay)
    }
}

impl Verb for AdmissionWebhook {
    const FORM: Form = Form::Fixture;
    const CHECKS: &[&str] = checks::NOTHING;

    fn traits(&self) -> Traits {
        Traits::of_set_up()
    }

    fn keys(&self) -> Keys {
        fixture::common_keys(&self.name, self.state, self.status)
            .list("resources", self.resources.0.clone())
            .list("operations", self.operations.0.iter().map(|it| json!(it)))
            .optional("mutating", self.mutating)
            .optional("failurePolicy", self.failure_policy.map(|it| json!(it)))
            .optional("timeoutSeconds", self.timeout_seconds)
            .list("rules", self.rules.iter().map(AdmissionRule::keys))
            .text("url", &self.url)
            .text("caFile", &self.ca_file)
            .list("command", &self.command)
            .optional("port", self.port.map(u16::from))
            .text("path", &self.path)
            .flag("showCalls", self.show_calls)
    }

    fn export(&self) -> Export<'_> {
        Export::LeftOut
    }
}
