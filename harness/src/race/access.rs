//! What an actor does to an object, and when two such things affect each other.

use std::fmt;

use crate::model::{ApiVerb, ObjectKey};

/// The resource that stands for the list of API groups.
pub(super) const DISCOVERY: &str = "discovery";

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
        let (ours, theirs) = (&self.object, &other.object);
        let is_named = |name: &str| ours.name.is_empty() || ours.name == name;
        let overlaps = (&ours.group, &ours.resource) == (&theirs.group, &theirs.resource)
            && (ours.namespace.is_none()
                || theirs.namespace.is_none()
                || ours.namespace == theirs.namespace)
            && (theirs.name.is_empty() || is_named(&theirs.name));
        let is_discovery = theirs.resource == DISCOVERY;
        let governs = match (ours.group.as_str(), ours.resource.as_str()) {
            ("", "namespaces") => theirs.namespace.as_deref().is_some_and(is_named),
            ("apiextensions.k8s.io", _) => {
                is_discovery
                    || (theirs.group.contains('.')
                        && is_named(&format!("{}.{}", theirs.resource, theirs.group)))
            }
            ("admissionregistration.k8s.io", _) => {
                other.writes() || matches!(other.act, Act::DryRun(_))
            }
            ("", "resourcequotas" | "limitranges") => {
                other.writes() && ours.namespace == theirs.namespace
            }
            ("apiregistration.k8s.io", _) => {
                is_discovery
                    || ours
                        .name
                        .split_once('.')
                        .is_some_and(|(_, group)| group == theirs.group)
            }
            ("rbac.authorization.k8s.io", _) => other.is_restricted,
            _ => false,
        };
        self.writes() && (overlaps || governs || (self.is_controlled && other.is_controlled))
    }

    /// How an order names it: `helm:apply:deployments/web`.
    pub fn token(&self, actors: &[&str]) -> String {
        let namespace = self
            .object
            .namespace
            .as_deref()
            .filter(|name| *name != "default");
        let place = [
            Some(self.object.resource.as_str()),
            namespace,
            Some(self.object.name.as_str()).filter(|name| !name.is_empty()),
        ];
        format!(
            "{}:{}:{}",
            actors[self.actor],
            self.act,
            place.into_iter().flatten().collect::<Vec<_>>().join("/")
        )
    }
}
