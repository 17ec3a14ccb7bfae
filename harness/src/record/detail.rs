//! The part of an outcome that depends on its verb.

use bytes::Bytes;
use http::StatusCode;
use serde_json::Value;

use super::{AsShown, Injection, ObjectChange};
use crate::{
    model::JsonMap,
    proxy::Refusal,
    scenario::verbs::{Corruption, Fault, Method, State},
};

const MAX_LISTED_PROBLEMS: usize = 20;

#[derive(Clone, Debug, Default)]
pub(crate) enum Detail {
    /// There is no more to it than its status.
    #[default]
    None,
    /// The outcome's object was read.
    Object,
    /// The outcome's object is a list.
    Items,
    /// The outcome's object has the `events` of a watch.
    Events,
    /// The outcome's object sums up discovery, or the OpenAPI index.
    Index,
    /// One request, whose effect is the outcome's only change.
    Write {
        patch: Option<Value>,
    },
    /// An answer that is not an object. It is the outcome's text.
    Body {
        bytes: Bytes,
        content_type: Option<String>,
    },
    Program {
        /// `None` for one that still runs in the background.
        exit: Option<i32>,
        stdout: String,
        stderr: String,
    },
    /// A started program, at its `start` or at its end.
    Started {
        /// `None` while it runs.
        exit: Option<i32>,
        /// The exit status that the step's own signal causes, which is no failure.
        stopped_by: Option<i32>,
        stdout: String,
        stderr: String,
    },
    /// With an item for each program that has been started.
    Quiet(Vec<ProgramWork>),
    /// With the objects that lead to the Service.
    Route(Vec<String>),
    /// With a line for each workload that it changed.
    Workload(Vec<String>),
    OpenApi(Document),
    /// The outcome's object was read from etcd.
    Stored {
        key: String,
        encoding: Encoded,
    },
    /// The lines of the server's log that match.
    Log(Vec<String>),
    /// The outcome's object came to have the condition of this type.
    Condition(String),
    Fixture {
        state: State,
        error_status: StatusCode,
        corruption: Corruption,
    },
    Fault(Box<Fault>),
    /// With the titles of the objects that it writes, and of the one that it watches.
    Controller {
        method: Method,
        objects: Vec<String>,
        watched: Option<String>,
    },
    Move(MoveReport),
    /// An API server was started. If it did not come up, its log is the outcome's text.
    Start(Box<Start>),
}

#[derive(Clone, Debug)]
pub(crate) struct Start {
    /// The flags and gates that the step changed, as it wrote them.
    pub changes: Value,
    pub is_ready: bool,
    /// The readiness checks that failed.
    pub checks: Vec<String>,
    /// Those in which a server that exited said why.
    pub lines: Vec<String>,
}

/// What a started program did between one `quiet` and the next.
#[derive(Clone, Debug)]
pub(crate) struct ProgramWork {
    pub name: String,
    pub changes: Vec<ObjectChange>,
    pub injections: Vec<Injection>,
    pub refusals: Vec<Refusal>,
    /// The statuses of the exits that no step had as its outcome.
    pub exits: Vec<i32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Encoded {
    Json,
    Protobuf,
    Encrypted,
}

/// An OpenAPI document.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    /// What would make a client reject it.
    pub problems: Vec<String>,
    /// The definitions of the step's group, if it named one and asked for no definition.
    pub names: Option<Vec<String>>,
    pub definitions: Vec<Definitions>,
}

#[derive(Clone, Debug)]
pub(crate) struct Definitions {
    /// A name, or the end of one.
    pub asked_for: String,
    /// The schemas that it stands for, by full name.
    pub found: JsonMap,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MoveReport {
    /// Each write, and any read that failed.
    pub requests: Vec<MoveRequest>,
    /// By object, the paths that the target does not have.
    pub lost: JsonMap,
}

#[derive(Clone, Debug)]
pub(crate) struct MoveRequest {
    pub cluster: String,
    pub purpose: String,
    /// `None` if there was no answer.
    pub code: Option<StatusCode>,
}

impl Document {
    /// The first problems, and how many more there are.
    pub fn listed_problems(&self) -> Vec<String> {
        let mut listed = self.problems.clone();
        if listed.len() > MAX_LISTED_PROBLEMS {
            let more = listed.split_off(MAX_LISTED_PROBLEMS).len();
            listed.push(format!("and {more} more"));
        }
        listed
    }
}

/// The server repeats and throttles its complaints by the clock, so only the set of its log lines,
/// noise aside, is the same on every run.
pub(crate) fn distinct_lines(lines: &[String], as_shown: AsShown<'_>) -> Vec<String> {
    let mut lines: Vec<String> = lines.iter().map(|line| as_shown(line)).collect();
    lines.sort();
    lines.dedup();
    lines
}
