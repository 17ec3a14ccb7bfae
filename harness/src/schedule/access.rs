//! What an actor does to an object, and when two such things affect each other.

use std::fmt;

use crate::{
    model::{ApiVerb, ObjectKey},
    proxy::Exchange,
};

/// The resource that stands for the list of API groups.
const DISCOVERY: &str = "discovery";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Act {
    Request(ApiVerb),
    DryRun(ApiVerb),
    /// A `wait` step: a read that cannot happen until its condition holds.
    Wait,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Access {
    pub actor: usize,
    pub cluster: usize,
    pub object: ObjectKey,
    pub act: Act,
    /// A `controller` watches or writes the object, and so ties it to its other objects.
    pub is_controlled: bool,
    /// The step has `as`, so roles decide what it may do.
    pub is_restricted: bool,
}

/// One request. It is known by what it is, never by when it arrived.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Move {
    pub access: Access,
    /// How many equal accesses the actor made before it.
    pub occurrence: u32,
}

impl Act {
    /// What a request does, and to what. `None` for one that no order is taken to affect.
    pub(super) fn of(exchange: &Exchange) -> Option<(Self, ObjectKey)> {
        let Some(call) = &exchange.call else {
            let groups = ObjectKey {
                resource: DISCOVERY.to_owned(),
                ..ObjectKey::default()
            };
            return (exchange.path() == "/apis").then_some((Self::Request(ApiVerb::List), groups));
        };
        if call.verb.writes() && !call.is_write() {
            return None;
        }
        let act = if call.dry_run {
            Self::DryRun(call.verb)
        } else {
            Self::Request(call.verb)
        };
        Some((act, call.object.clone()))
    }
}

impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(verb) => verb.fmt(f),
            Self::DryRun(verb) => write!(f, "dry-{verb}"),
            Self::Wait => f.write_str("wait"),
        }
    }
}

impl Access {
    pub fn writes(&self) -> bool {
        matches!(self.act, Act::Request(verb) if verb.writes())
    }

    /// Whether the order of the two can matter.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.cluster == other.cluster && (self.affects(other) || other.affects(self))
    }

    fn affects(&self, other: &Self) -> bool {
        let are_both_controlled = self.is_controlled && other.is_controlled;
        self.writes()
            && (self.overlaps(&other.object) || self.governs(other) || are_both_controlled)
    }

    /// Whether it is to the object with this name, or to a whole collection.
    fn covers(&self, name: &str) -> bool {
        self.object.is_collection() || self.object.name == name
    }

    fn overlaps(&self, theirs: &ObjectKey) -> bool {
        let ours = &self.object;
        let share_a_namespace = ours.namespace.is_none()
            || theirs.namespace.is_none()
            || ours.namespace == theirs.namespace;
        ours.has_resource_of(theirs)
            && share_a_namespace
            && (theirs.is_collection() || self.covers(&theirs.name))
    }

    /// Whether its object decides how the server treats `other`.
    fn governs(&self, other: &Self) -> bool {
        let ours = &self.object;
        let theirs = &other.object;
        let is_discovery = theirs.resource == DISCOVERY;
        match (ours.group.as_str(), ours.resource.as_str()) {
            ("", "namespaces") => theirs.namespace.as_ref().is_some_and(|it| self.covers(it)),
            ("", "resourcequotas" | "limitranges") => {
                other.writes() && ours.namespace == theirs.namespace
            }
            ("apiextensions.k8s.io", _) => {
                let crd = format!("{}.{}", theirs.resource, theirs.group);
                is_discovery || (theirs.group.contains('.') && self.covers(&crd))
            }
            ("apiregistration.k8s.io", _) => {
                let group = ours.name.split_once('.').map(|(_version, group)| group);
                is_discovery || group == Some(&theirs.group)
            }
            ("admissionregistration.k8s.io", _) => {
                other.writes() || matches!(other.act, Act::DryRun(_))
            }
            ("rbac.authorization.k8s.io", _) => other.is_restricted,
            _ => false,
        }
    }

    /// How an order names it: `helm:apply:deployments/web`.
    pub fn token(&self, actors: &[String]) -> String {
        let mut place = self.object.resource.clone();
        if let Some(namespace) = &self.object.namespace
            && namespace != "default"
        {
            place += &format!("/{namespace}");
        }
        if !self.object.is_collection() {
            place += &format!("/{}", self.object.name);
        }
        format!("{}:{}:{place}", actors[self.actor], self.act)
    }
}
