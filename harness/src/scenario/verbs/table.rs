//! The list of verbs. A row compiles only for a type that is a whole [`Verb`].

use schemars::SchemaGenerator;

use super::*;
use crate::{
    model::JsonMap,
    scenario::{context::Context, schema::property, source::Problem, step::Step, yaml::Node},
};

macro_rules! verbs {
    ($(#[doc = $doc:literal] $key:literal => $variant:ident($arguments:ty);)*) => {
        /// A verb with its arguments.
        #[derive(Clone, Debug)]
        pub(crate) enum Action {
            $(#[doc = $doc] $variant(Box<$arguments>),)*
        }

        $(impl From<$arguments> for Action {
            fn from(arguments: $arguments) -> Self {
                Self::$variant(Box::new(arguments))
            }
        })*

        impl Action {
            pub const VERBS: &[&str] = &[$($key),*];

            pub fn parse(verb: &str, node: &Node, cx: &mut Context<'_>) -> Result<Self, Problem> {
                match verb {
                    $($key => <$arguments as Arguments>::parse(node, cx).map(Self::from),)*
                    _ => Err(Problem::unknown("verb", verb, Self::VERBS)),
                }
            }

            pub fn form_of(verb: &str) -> Option<Form> {
                match verb {
                    $($key => Some(<$arguments>::FORM),)*
                    _ => None,
                }
            }

            pub fn verb(&self) -> &'static str {
                match self { $(Self::$variant(_) => $key,)* }
            }

            /// Whether the scenario goes on in several ways from here.
            pub fn is_fork(&self) -> bool {
                match self { $(Self::$variant(_) => <$arguments>::FORM == Form::Fork,)* }
            }

            pub fn checks(&self) -> &'static [&'static str] {
                match self {
                    Self::Wait(wait) if matches!(**wait, Wait::Exit(_)) => checks::ENDED_PROGRAM,
                    Self::Wait(wait) if matches!(**wait, Wait::Selected(_)) => checks::SELECTED,
                    _ => self.checks_of_verb(),
                }
            }

            fn checks_of_verb(&self) -> &'static [&'static str] {
                match self { $(Self::$variant(_) => <$arguments>::CHECKS,)* }
            }

            pub fn traits(&self) -> Traits {
                match self { $(Self::$variant(arguments) => arguments.traits(),)* }
            }

            pub fn keys(&self) -> Keys {
                match self { $(Self::$variant(arguments) => arguments.keys(),)* }
            }

            pub fn export(&self) -> Export<'_> {
                match self { $(Self::$variant(arguments) => arguments.export(),)* }
            }

            pub fn nested(&self) -> Vec<&Step> {
                match self { $(Self::$variant(arguments) => arguments.nested(),)* }
            }

            pub fn schemas(generator: &mut SchemaGenerator) -> JsonMap {
                JsonMap::from_iter([
                    $(property($key, $doc, <$arguments as Arguments>::schema(generator))),*
                ])
            }
        }
    };
}

verbs! {
    /// Server-side apply.
    "apply" => Apply(On<Apply>);
    /// Create objects.
    "create" => Create(On<Create>);
    /// Replace objects whole.
    "replace" => Replace(On<Replace>);
    /// Patch objects.
    "patch" => Patch(On<Patch>);
    /// Delete objects.
    "delete" => Delete(On<Delete>);
    /// Read objects at any served version.
    "get" => Get(On<Get>);
    /// List the objects of a kind.
    "list" => List(List);
    /// Watch a kind for a bounded time or number of events.
    "watch" => Watch(Watch);
    /// Make any raw call.
    "request" => Request(Request);
    /// Read legacy and aggregated discovery.
    "discovery" => Discovery(Discovery);
    /// Read an OpenAPI document: its status, whether it is usable, and chosen definitions.
    "openapi" => OpenApi(OpenApi);
    /// Read objects as etcd holds them.
    "stored" => Stored(On<Stored>);
    /// Read the API server's log lines since the scenario began.
    "logs" => Logs(Logs);
    /// Wait for a condition, a field, presence, absence, a program's exit or some time.
    "wait" => Wait(Wait);
    /// Run the real kubectl.
    "kubectl" => Kubectl(Kubectl);
    /// Run the real Helm.
    "helm" => Helm(Helm);
    /// Edit the manifest that Helm has stored for a release.
    "helmRelease" => HelmRelease(HelmRelease);
    /// Run any program with KUBECONFIG set.
    "exec" => Exec(Exec);
    /// Start a program that keeps running, such as an operator.
    "start" => Start(Start);
    /// Stop a started program.
    "stop" => Stop(Stop);
    /// Wait until nothing changes any more, and record what the started programs did.
    "quiet" => Quiet(Quiet);
    /// Swap the control plane for another version on the same etcd.
    "upgrade" => Upgrade(Upgrade);
    /// Restart the control plane on the same etcd.
    "restart" => Restart(Restart);
    /// Copy etcd's data.
    "backup" => Backup(Backup);
    /// Start etcd on such a copy, which takes its revisions back.
    "restore" => Restore(Restore);
    /// Keep several requests in flight, until `heal`.
    "load" => Load(Load);
    /// Start or change an aggregated API behind a real APIService.
    "aggregatedApi" => AggregatedApi(AggregatedApi);
    /// Start or change a conversion webhook.
    "conversionWebhook" => ConversionWebhook(ConversionWebhook);
    /// Start or change an admission webhook.
    "admissionWebhook" => AdmissionWebhook(AdmissionWebhook);
    /// Say what the API server reaches at a Service.
    "route" => Route(Route);
    /// Make a simulated workload hang, fail or become ready.
    "workload" => Workload(Workload);
    /// Add a rule to the proxy, or break the control plane.
    "fault" => Fault(Fault);
    /// End a fault.
    "heal" => Heal(Heal);
    /// Start or stop a field manager that reacts to changes.
    "controller" => Controller(Controller);
    /// Move an ownership graph from one cluster to another.
    "move" => Move(Move);
    /// Run several actors in every order that can make a difference.
    "race" => Race(Race);
    /// Try every fault at every request, and report where a program does not recover.
    "sweep" => Sweep(Sweep);
    /// Try several continuations from one state.
    "branch" => Branch(Branch);
    /// Run a block of steps several times.
    "repeat" => Repeat(Repeat);
}
