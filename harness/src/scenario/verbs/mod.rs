//! The verbs and their keys. The table at the end of this file is the list of them.

mod blocks;
mod clients;
mod faults;
mod fixtures;
mod inspect;
mod managers;
mod objects;
mod target;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub(crate) use self::{
    blocks::*, clients::*, faults::*, fixtures::*, inspect::*, managers::*, objects::*, target::*,
};
use super::{context::Context, source::Problem, step::Step, yaml::Node};

/// How the value under a verb is read.
trait Arguments: Sized {
    /// A block holds steps, whose references are filled in one step at a time.
    const IS_BLOCK: bool = false;
    /// A fixture keeps the keys that a later step with its name leaves out.
    const IS_FIXTURE: bool = false;

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem>;

    fn schema(generator: &mut SchemaGenerator) -> Schema;

    fn nested(&self) -> Vec<&Step> {
        Vec::new()
    }
}

/// Arguments that serde can read.
trait Plain: DeserializeOwned + JsonSchema {
    const IS_FIXTURE: bool = false;

    /// Checks what types cannot say, and loads the files that the keys name.
    fn prepare(&mut self, _node: &Node, _cx: &mut Context<'_>) -> Result<(), Problem> {
        Ok(())
    }
}

impl<T: Plain> Arguments for T {
    const IS_FIXTURE: bool = <T as Plain>::IS_FIXTURE;

    fn parse(node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
        let mut arguments: T = node.decode()?;
        arguments.prepare(node, cx)?;
        Ok(arguments)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// Refuses a map that has more than one of `keys`, and says whether it has one.
fn at_most_one_of(node: &Node, keys: &[&str]) -> Result<bool, Problem> {
    let mut given = keys.iter().filter(|key| node.get(key).is_some());
    match (given.next(), given.next()) {
        (Some(first), Some(second)) => Err(node
            .at(second)
            .problem(format!("`{first}` and `{second}` exclude each other"))),
        (first, _) => Ok(first.is_some()),
    }
}

fn exactly_one_of(node: &Node, keys: &[&str]) -> Result<(), Problem> {
    if at_most_one_of(node, keys)? {
        return Ok(());
    }
    Err(node.problem(format!("expected one of these keys: {}", keys.join(", "))))
}

// Which expectations make sense for which verbs.
const WRITE: &[&str] = &[
    "code", "reason", "message", "warning", "object", "absent", "managers", "owners", "changed",
];
const READ: &[&str] = &[
    "code", "reason", "message", "warning", "object", "absent", "managers", "owners",
];
const COLLECTION: &[&str] = &[
    "code", "reason", "message", "warning", "object", "absent", "count",
];
const RAW: &[&str] = &[
    "code", "reason", "message", "warning", "output", "object", "absent", "managers", "owners",
    "changed", "count",
];
const DOCUMENT: &[&str] = &["code", "reason", "message", "output", "object", "absent"];
const OBJECT: &[&str] = &["message", "object", "absent", "managers", "owners"];
const PROGRAM: &[&str] = &[
    "exit", "message", "warning", "output", "object", "absent", "managers", "owners", "changed",
];
const LINES: &[&str] = &["output", "count"];
const MESSAGE: &[&str] = &["message"];
const MOVE: &[&str] = &[
    "code", "reason", "message", "object", "absent", "changed", "count",
];
const ORDERS: &[&str] = &["outcomes", "always", "sometimes"];
const NOTHING: &[&str] = &[];

macro_rules! verbs {
    ($(#[doc = $doc:literal] $key:literal => $variant:ident($arguments:ty), $checks:expr;)*) => {
        #[derive(Clone, Debug)]
        pub(crate) enum Action {
            $(#[doc = $doc] $variant(Box<$arguments>),)*
        }

        impl Action {
            pub const VERBS: &[&str] = &[$($key),*];

            pub(super) fn parse(verb: &str, node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
                match verb {
                    $($key => <$arguments as Arguments>::parse(node, cx).map(Box::new).map(Self::$variant),)*
                    _ => Err(Problem::unknown("verb", verb, Self::VERBS)),
                }
            }

            pub(super) fn is_block(verb: &str) -> bool {
                [$(($key, <$arguments as Arguments>::IS_BLOCK)),*].contains(&(verb, true))
            }

            pub(super) fn is_fixture(verb: &str) -> bool {
                [$(($key, <$arguments as Arguments>::IS_FIXTURE)),*].contains(&(verb, true))
            }

            pub fn verb(&self) -> &'static str {
                match self { $(Self::$variant(_) => $key,)* }
            }

            /// The keys that `expect` may have.
            pub(super) fn checks(&self) -> &'static [&'static str] {
                match self { $(Self::$variant(_) => $checks,)* }
            }

            pub fn nested(&self) -> Vec<&Step> {
                match self { $(Self::$variant(arguments) => arguments.nested(),)* }
            }

            pub(super) fn schemas(generator: &mut SchemaGenerator) -> Map<String, Value> {
                [$(super::schema::property($key, $doc, <$arguments as Arguments>::schema(generator))),*].into_iter().collect()
            }
        }
    };
}

verbs! {
    /// Server-side apply.
    "apply" => Apply(On<Apply>), WRITE;
    /// Create objects.
    "create" => Create(On<Create>), WRITE;
    /// Replace objects whole.
    "replace" => Replace(On<Replace>), WRITE;
    /// Patch objects.
    "patch" => Patch(On<Patch>), WRITE;
    /// Delete objects.
    "delete" => Delete(On<Delete>), WRITE;
    /// Read objects at any served version.
    "get" => Get(On<Get>), READ;
    /// List the objects of a kind.
    "list" => List(List), COLLECTION;
    /// Watch a kind for a bounded time or number of events.
    "watch" => Watch(Watch), COLLECTION;
    /// Make any raw call.
    "request" => Request(Request), RAW;
    /// Read legacy and aggregated discovery.
    "discovery" => Discovery(Discovery), DOCUMENT;
    /// Read an OpenAPI document: its status, whether it is usable, and chosen definitions.
    "openapi" => OpenApi(OpenApi), DOCUMENT;
    /// Read objects as etcd holds them.
    "stored" => Stored(On<Stored>), OBJECT;
    /// Read the API server's log lines since the scenario began.
    "logs" => Logs(Logs), LINES;
    /// Wait for a condition, a field, presence or absence.
    "wait" => Wait(Wait), OBJECT;
    /// Run the real kubectl.
    "kubectl" => Kubectl(Kubectl), PROGRAM;
    /// Run the real Helm.
    "helm" => Helm(Helm), PROGRAM;
    /// Edit the manifest that Helm has stored for a release.
    "helmRelease" => HelmRelease(HelmRelease), WRITE;
    /// Run any program with KUBECONFIG set.
    "exec" => Exec(Exec), PROGRAM;
    /// Swap the control plane for another version on the same etcd.
    "upgrade" => Upgrade(Upgrade), NOTHING;
    /// Restart the control plane on the same etcd.
    "restart" => Restart(Restart), NOTHING;
    /// Start or change an aggregated API behind a real APIService.
    "aggregatedApi" => AggregatedApi(AggregatedApi), NOTHING;
    /// Start or change a conversion webhook.
    "conversionWebhook" => ConversionWebhook(ConversionWebhook), NOTHING;
    /// Start or change an admission webhook.
    "admissionWebhook" => AdmissionWebhook(AdmissionWebhook), NOTHING;
    /// Add a rule to the proxy, or break the control plane.
    "fault" => Fault(Fault), NOTHING;
    /// End a fault.
    "heal" => Heal(Heal), NOTHING;
    /// Start or stop a field manager that reacts to changes.
    "controller" => Controller(Controller), MESSAGE;
    /// Move an ownership graph from one cluster to another.
    "move" => Move(Move), MOVE;
    /// Run several actors in every order that can make a difference.
    "race" => Race(Race), ORDERS;
    /// Try several continuations from one state.
    "branch" => Branch(Branch), NOTHING;
    /// Run a block of steps several times.
    "repeat" => Repeat(Repeat), NOTHING;
}
