//! The proxy's journal, as a test reads it.

use std::fmt;

use kube::Resource;

use crate::{
    model::{ApiVerb, Call},
    proxy::Exchange,
};

/// What a request does to a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verb {
    /// Reads one object.
    Get,
    /// Reads a collection.
    List,
    /// Follows a collection's changes.
    Watch,
    /// A POST.
    Create,
    /// A PUT, as from `Api::replace`.
    Update,
    /// A JSON, merge or strategic patch.
    Patch,
    /// Server-side apply.
    Apply,
    /// Of an object or a collection.
    Delete,
}

/// One request, and what had become of it when the journal was read. It displays as a line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JournalEntry {
    /// Who it was made as. The administrator is `skewer`. `None` for credentials that only the
    /// server can tell.
    pub user: Option<String>,
    /// The field manager, or without one the client's name, if it has one.
    pub manager: Option<String>,
    /// `None` for discovery, OpenAPI and other requests that are for no resource.
    pub verb: Option<Verb>,
    /// `None` when `verb` is.
    pub object: Option<Target>,
    /// The URL's path.
    pub path: String,
    /// Whether it is a write that was to store nothing.
    pub is_dry_run: bool,
    /// The code that the client got, which a fault may have made up. `None` if the connection was
    /// closed, or there is no answer yet.
    pub status: Option<u16>,
    /// Whether a fault has hit it.
    pub met_fault: bool,
}

/// The object or the collection that a request is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    /// Empty for the core group.
    pub group: String,
    /// The plural, such as `deployments`.
    pub resource: String,
    /// Such as `status`.
    pub subresource: Option<String>,
    /// `None` for what is in no namespace, or across all.
    pub namespace: Option<String>,
    /// `None` for a collection, and for a create that leaves the name to the server.
    pub name: Option<String>,
}

fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

impl Verb {
    /// Whether it is any but get, list and watch.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Get | Self::List | Self::Watch)
    }

    fn of(verb: ApiVerb) -> Self {
        match verb {
            ApiVerb::Get => Self::Get,
            ApiVerb::List => Self::List,
            ApiVerb::Watch => Self::Watch,
            ApiVerb::Create => Self::Create,
            ApiVerb::Update => Self::Update,
            ApiVerb::Patch => Self::Patch,
            ApiVerb::Apply => Self::Apply,
            ApiVerb::Delete => Self::Delete,
        }
    }
}

impl Target {
    fn of(call: &Call) -> Self {
        Self {
            group: call.object.group.clone(),
            resource: call.object.resource.clone(),
            subresource: call.subresource.clone(),
            namespace: call.object.namespace.clone(),
            name: unless_empty(call.name()),
        }
    }
}

impl JournalEntry {
    pub(super) fn of(exchange: Exchange) -> Self {
        let call = exchange.call.as_ref();
        Self {
            manager: call.and_then(|call| unless_empty(&call.manager)),
            verb: call.map(|call| Verb::of(call.verb)),
            object: call.map(Target::of),
            path: exchange.path().to_owned(),
            is_dry_run: call.is_some_and(|call| call.dry_run),
            status: exchange.answer.map(|answer| answer.code.as_u16()),
            met_fault: !exchange.faults.is_empty(),
            user: exchange.user,
        }
    }

    /// Whether it has this verb, and is for this type or one of its subresources. As in a fault,
    /// [`Verb::Patch`] includes [`Verb::Apply`].
    pub fn is<K: Resource<DynamicType = ()>>(&self, verb: Verb) -> bool {
        let has_verb =
            self.verb == Some(verb) || (self.verb == Some(Verb::Apply) && verb == Verb::Patch);
        let is_of_type = |it: &Target| it.group == K::group(&()) && it.resource == K::plural(&());
        has_verb && self.object.as_ref().is_some_and(is_of_type)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for JournalEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.user.as_deref().unwrap_or("(unknown)"))?;
        if let Some(verb) = self.verb {
            write!(f, "{verb} ")?;
        }
        match self.status {
            Some(status) => write!(f, "{} -> {status}", self.path)?,
            None => write!(f, "{} -> no answer", self.path)?,
        }
        if self.met_fault {
            f.write_str(" (fault)")?;
        }
        Ok(())
    }
}
