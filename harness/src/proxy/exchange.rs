//! One request, and what became of it. It has no headers, and so no credentials.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use http::{Method, StatusCode, request::Parts};

use super::{Identity, ObjectState, Origin};
use crate::{model::Call, scenario::verbs::Fault};

const MAX_TARGET_BYTES: usize = 500;

#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    /// `None` for a client with credentials of its own, at an address that is no one program's.
    pub caller: Option<Arc<Identity>>,
    /// Who it is made as, if that can be told without asking the server.
    pub user: Option<String>,
    /// Whether it is made as anyone but the administrator.
    pub is_restricted: bool,
    pub arrived: SystemTime,
    pub method: Method,
    /// The path, and the query, which is cut if it is very long.
    pub target: String,
    pub call: Option<Call>,
    pub faults: Vec<Arc<Fault>>,
    /// For a step's write, once the server is done with it.
    pub write: Option<Write>,
    /// What the client got, which a fault may have made up.
    pub answer: Option<Answered>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Answered {
    pub code: StatusCode,
    pub after: Duration,
}

/// What the server did with a write.
#[derive(Clone, Debug)]
pub(crate) struct Write {
    /// With the name that the server generated, if it did.
    pub call: Call,
    /// `None` if the server did not answer.
    pub code: Option<StatusCode>,
    pub warnings: Vec<String>,
    pub finished: Instant,
    /// Only for a step's first write to the object.
    pub before: Option<ObjectState>,
    /// Only for a write that succeeded.
    pub after: Option<ObjectState>,
    /// What skewer's simulation then made of the workload.
    pub simulated: Option<String>,
}

impl Exchange {
    pub fn new(caller: Option<Arc<Identity>>, head: &Parts) -> Self {
        let target = head.uri.path_and_query().map_or("/", |it| it.as_str());
        let max_bytes = MAX_TARGET_BYTES.max(head.uri.path().len());
        Self {
            caller,
            user: None,
            is_restricted: false,
            arrived: SystemTime::now(),
            method: head.method.clone(),
            target: target[..target.floor_char_boundary(max_bytes)].to_owned(),
            call: None,
            faults: Vec::new(),
            write: None,
            answer: None,
        }
    }

    /// The name of the started program that made it.
    pub fn program(&self) -> Option<&str> {
        match &self.caller.as_ref()?.origin {
            Origin::Program { name } => Some(name),
            _ => None,
        }
    }

    pub fn is_observers(&self) -> bool {
        let caller = self.caller.as_ref();
        caller.is_some_and(|it| it.origin == Origin::Observer)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// What it asks for, in a line.
    pub fn subject(&self) -> String {
        match &self.call {
            Some(call) => call.to_string(),
            None => format!("{} {}", self.method, self.path()),
        }
    }
}

impl Write {
    pub fn succeeded(&self) -> bool {
        self.code.is_some_and(|code| code.is_success())
    }

    pub fn was_stored(&self) -> bool {
        self.succeeded() && !self.call.dry_run
    }
}
