//! What an actor does to an object, and when two such things affect each other.

use std::{collections::BTreeSet, fmt};

use super::shared::{self, Shared};
use crate::{
    model::{ApiVerb, Call, ObjectKey},
    proxy::Exchange,
};

// Resources that stand for what is not an object. Those of one API group have it as their name.
const DISCOVERY: &str = "discovery";
const OPENAPI: &str = "openapi";
const LOG: &str = "log";
/// Such as `/version`, which no write changes.
const OTHER_PATH: &str = "path";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Act {
    Request(ApiVerb),
    DryRun(ApiVerb),
    /// A POST that stores nothing, such as a review or a request for a token.
    Ask,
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
    /// It is not the administrator's, so roles decide whether it is allowed.
    pub is_restricted: bool,
    pub shares: BTreeSet<Shared>,
}

/// An act, and what it is done to.
pub(crate) struct Subject {
    pub(super) act: Act,
    pub(super) object: ObjectKey,
}

/// One request. It is known by what it is, never by when it arrived.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Move {
    pub access: Access,
    /// How many equal accesses the actor made before it.
    pub occurrence: u32,
}

impl Subject {
    pub(super) fn of(exchange: &Exchange) -> Self {
        match &exchange.call {
            Some(call) => Self::of_call(call),
            None => Self::document(exchange.path()),
        }
    }

    /// A GET of this URL.
    pub fn at(path: &str) -> Self {
        match ObjectKey::at(path) {
            Some(object) => Self::read(object),
            None => Self::document(path),
        }
    }

    pub fn log() -> Self {
        Self::stand_in(LOG, "")
    }

    pub(super) fn discovery_of(group: &str) -> Self {
        Self::stand_in(DISCOVERY, group)
    }

    fn of_call(call: &Call) -> Self {
        let act = if call.verb.writes() && !call.is_write() {
            Act::Ask
        } else if call.dry_run {
            Act::DryRun(call.verb)
        } else {
            Act::Request(call.verb)
        };
        let object = call.object.clone();
        Self { act, object }
    }

    fn document(path: &str) -> Self {
        match Vec::from_iter(path.trim_matches('/').split('/'))[..] {
            ["apis"] => Self::discovery_of(""),
            ["apis", group, ..] => Self::discovery_of(group),
            ["openapi", _] => Self::stand_in(OPENAPI, ""),
            ["openapi", _, "apis", group, ..] => Self::stand_in(OPENAPI, group),
            _ => Self::stand_in(OTHER_PATH, path.trim_matches('/')),
        }
    }

    fn stand_in(resource: &str, name: &str) -> Self {
        Self::read(ObjectKey {
            resource: resource.to_owned(),
            name: name.to_owned(),
            ..ObjectKey::default()
        })
    }

    fn read(object: ObjectKey) -> Self {
        let verb = if object.is_collection() {
            ApiVerb::List
        } else {
            ApiVerb::Get
        };
        let act = Act::Request(verb);
        Self { act, object }
    }
}

impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(verb) => verb.fmt(f),
            Self::DryRun(verb) => write!(f, "dry-{verb}"),
            Self::Ask => f.write_str("ask"),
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
        self.cluster == other.cluster
            && (self.affects(other) || other.affects(self) || shared::conflict(self, other))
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
        let is_admitted = other.writes() || matches!(other.act, Act::DryRun(_));
        let is_published = |group: Option<&str>| {
            let is_document =
                theirs.group.is_empty() && [DISCOVERY, OPENAPI].contains(&&*theirs.resource);
            is_document && group.is_none_or(|group| other.covers(group))
        };
        // A CRD is named PLURAL.GROUP, and an APIService VERSION.GROUP.
        let served_group = ours.name.split_once('.').map(|(_, group)| group);
        match (ours.group.as_str(), ours.resource.as_str()) {
            _ if theirs.group.is_empty() && theirs.resource == LOG => true,
            ("", "namespaces") => theirs.namespace.as_ref().is_some_and(|it| self.covers(it)),
            ("", "resourcequotas" | "limitranges") => {
                is_admitted && ours.namespace == theirs.namespace
            }
            ("", "serviceaccounts") => other.act == Act::Ask && theirs.resource == "tokenreviews",
            ("apiextensions.k8s.io", _) => {
                let crd = format!("{}.{}", theirs.resource, theirs.group);
                is_published(served_group) || (theirs.group.contains('.') && self.covers(&crd))
            }
            ("apiregistration.k8s.io", _) => {
                is_published(served_group) || served_group == Some(&theirs.group)
            }
            ("admissionregistration.k8s.io", _) => is_admitted,
            ("rbac.authorization.k8s.io", _) => {
                other.is_restricted || theirs.group == "authorization.k8s.io"
            }
            // Only one may be the default.
            ("scheduling.k8s.io", _) if ours.has_resource_of(theirs) => is_admitted,
            ("scheduling.k8s.io" | "node.k8s.io", _) => is_admitted && theirs.resource == "pods",
            (_, "storageclasses") => is_admitted && theirs.resource == "persistentvolumeclaims",
            (_, "ingressclasses") => is_admitted && theirs.resource == "ingresses",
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
