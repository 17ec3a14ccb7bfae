//! Faults, from Rust values or from YAML.

use std::time::Duration;

use kube::Resource;
use serde_json::Value;

use super::Verb;
use crate::{
    model::JsonMap,
    scenario::{Problem, Span, TimeSpan, verbs, yaml::Node},
};

/// What a scenario has under `fault:`. [`Cluster::arm`](crate::Cluster::arm) puts it in force.
#[derive(Clone, Debug)]
pub struct Fault(pub(super) verbs::Fault);

/// A fault of the control plane itself, which every client meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outage {
    /// Kills the API server and the controllers, until it is healed.
    Kill,
    /// Freezes etcd, until it is healed.
    PauseEtcd,
    /// Puts etcd over its quota, until it is healed.
    EtcdNoSpace,
    /// Discards etcd's history, so that earlier resource versions get 410.
    CompactEtcd,
}

/// Says which requests a [`Fault`] is for, by default all, and what it does to them.
///
/// ```
/// use k8s_openapi::api::core::v1::Secret;
/// use skewer::{Fault, Verb};
///
/// // The first Secret is created, but its client never hears so.
/// let first = Fault::builder().verb(Verb::Create).resource::<Secret>().nth(1);
/// assert!(first.clone().after_commit().drop_connection().build().is_ok());
///
/// let both = first.status(503).drop_connection().build().unwrap_err();
/// assert_eq!(both.message(), "`status` and `drop` exclude each other");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FaultBuilder {
    /// Both have the keys of the YAML, so that one parser checks either.
    matcher: JsonMap,
    effect: JsonMap,
    verbs: Vec<Verb>,
}

impl Fault {
    /// A fault from typed parts.
    pub fn builder() -> FaultBuilder {
        FaultBuilder::default()
    }

    /// Reads YAML such as
    /// `{match: {verb: create, resource: secrets}, afterCommit: true, drop: true}`.
    pub fn parse(yaml: &str) -> Result<Self, Problem> {
        verbs::Fault::from_yaml(yaml).map(Self)
    }
}

impl From<Outage> for Fault {
    fn from(outage: Outage) -> Self {
        let outage = match outage {
            Outage::Kill => verbs::Outage::Kill,
            Outage::PauseEtcd => verbs::Outage::PauseEtcd,
            Outage::EtcdNoSpace => verbs::Outage::EtcdNoSpace,
            Outage::CompactEtcd => verbs::Outage::CompactEtcd,
        };
        Self(verbs::Fault {
            control_plane: Some(outage),
            ..Default::default()
        })
    }
}

/// The dot stays even before the core group's empty name, or any group would match.
fn qualified_plural<K: Resource<DynamicType = ()>>() -> String {
    format!("{}.{}", K::plural(&()), K::group(&()))
}

/// Which requests.
impl FaultBuilder {
    /// Those with this verb, or with that of another call. [`Verb::Patch`] includes [`Verb::Apply`].
    pub fn verb(mut self, verb: Verb) -> Self {
        self.verbs.push(verb);
        self
    }

    /// Those for this type, but not for its subresources.
    pub fn resource<K: Resource<DynamicType = ()>>(self) -> Self {
        self.resource_named(&qualified_plural::<K>())
    }

    /// Those for a subresource of this type, such as `status`.
    pub fn subresource<K: Resource<DynamicType = ()>>(self, name: &str) -> Self {
        self.resource_named(&format!("{}/{name}", qualified_plural::<K>()))
    }

    /// Those for a resource that has no Rust type: `deployments.apps`, `widgets/status`.
    pub fn resource_named(self, resource: &str) -> Self {
        self.matching("resource", resource)
    }

    /// Those for an object of this name.
    pub fn name(self, name: &str) -> Self {
        self.matching("name", name)
    }

    /// Those in this namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        self.matching("namespace", namespace)
    }

    /// Those with this field manager.
    pub fn manager(self, manager: &str) -> Self {
        self.matching("manager", manager)
    }

    /// Those made as this user: see [`Cluster::client_as`](crate::Cluster::client_as).
    pub fn user(self, user: &str) -> Self {
        self.matching("user", user)
    }

    /// Those whose path starts like this, for discovery and OpenAPI.
    pub fn path(self, prefix: &str) -> Self {
        self.matching("path", prefix)
    }

    /// Begins at this matching request, counted from 1. Without [`Self::times`] it fires once.
    pub fn nth(self, number: u32) -> Self {
        self.matching("nth", number)
    }

    /// Stops after firing this often.
    pub fn times(self, count: u32) -> Self {
        self.matching("times", count)
    }

    fn matching(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.matcher.insert(key.to_owned(), value.into());
        self
    }
}

/// What it does to them.
impl FaultBuilder {
    /// Answers with a Status that has this code, from 400 to 599.
    pub fn status(self, code: u16) -> Self {
        self.with("status", code)
    }

    /// The Status's message.
    pub fn message(self, message: &str) -> Self {
        self.with("message", message)
    }

    /// The Status's reason. The default is the usual one for the code.
    pub fn reason(self, reason: &str) -> Self {
        self.with("reason", reason)
    }

    /// Adds a Retry-After header to the Status.
    pub fn retry_after_seconds(self, seconds: u32) -> Self {
        self.with("retryAfter", seconds)
    }

    /// Closes the connection without an answer.
    pub fn drop_connection(self) -> Self {
        self.with("drop", true)
    }

    /// Waits first. With no other effect, the request then goes on.
    pub fn delay(self, delay: Duration) -> Self {
        self.with("delay", TimeSpan(delay).to_string())
    }

    /// Lets the server act on the request first, so that only its answer is affected.
    pub fn after_commit(self) -> Self {
        self.with("afterCommit", true)
    }

    /// Cuts matching watches, open ones too, after this many more events.
    pub fn cut_watch(self, events: u32) -> Self {
        self.with("cutWatch", events)
    }

    /// Keeps back the events of matching watches, open ones too, until the fault is healed.
    pub fn hold_events(self) -> Self {
        self.with("holdEvents", true)
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.effect.insert(key.to_owned(), value.into());
        self
    }

    /// Refuses what a scenario would, in the words of the YAML: a fault that does nothing, effects
    /// that exclude each other, or a number out of range.
    pub fn build(self) -> Result<Fault, Problem> {
        let verbs: Vec<String> = self.verbs.iter().map(Verb::to_string).collect();
        let mut matcher = self.matcher;
        if !verbs.is_empty() {
            matcher.insert("verb".to_owned(), verbs.into());
        }
        let mut keys = self.effect;
        keys.insert("match".to_owned(), matcher.into());
        verbs::Fault::from_node(&Node::from_json(&keys.into(), Span::default())).map(Fault)
    }
}
