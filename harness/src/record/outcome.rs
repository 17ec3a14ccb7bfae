//! What one request or program did.

use std::sync::Arc;

use http::StatusCode;
use serde_json::Value;

use super::{Detail, ObjectChange, distinct_lines};
use crate::{
    actors::Reaction,
    api::Reply,
    model::{FieldPath, Json},
    scenario::verbs::Fault,
};

/// Gives a text as a transcript would show it. Only the caller knows the masks.
pub(crate) type AsShown<'a> = &'a dyn Fn(&str) -> String;

#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// What was asked, in a line.
    pub asked: String,
    pub code: Option<StatusCode>,
    /// Every failure but a program's exit status.
    pub failure: Option<Failure>,
    pub warnings: Vec<String>,
    /// The object in the answer, or else what the verb offers to `expect.object` and `capture`.
    pub object: Option<Value>,
    /// A response body, or the problems of a document, for `expect.output`.
    pub text: Option<String>,
    /// The objects that it wrote to, in the order of its first write to each.
    pub changes: Vec<ObjectChange>,
    pub interference: Interference,
    pub detail: Detail,
    /// The paths under `absent` that its object lacks only because they are misspelt, each with
    /// what is there instead.
    pub doubts: Vec<(FieldPath, String)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Failure {
    pub reason: Option<String>,
    pub message: Option<String>,
    pub causes: Vec<Cause>,
    /// The Retry-After header.
    pub retry_after: Option<String>,
    /// The server's Status, for `capture`.
    pub status: Option<Value>,
}

/// One entry of a Status's `details.causes`. What the server leaves out is empty.
#[derive(Clone, Debug)]
pub(crate) struct Cause {
    pub field: String,
    pub reason: String,
}

/// What skewer's own faults, controllers and fixtures did meanwhile.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interference {
    pub injections: Vec<Injection>,
    pub reactions: Vec<Reaction>,
    /// For each webhook with `showCalls`, its name and a line for each call.
    pub received: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Injection {
    pub fault: Arc<Fault>,
    /// The request that met it, in a line.
    pub request: String,
}

impl Failure {
    pub fn saying(message: impl Into<String>) -> Self {
        Self {
            message: Some(message.into()),
            ..Self::default()
        }
    }

    pub fn of_status(status: &Value) -> Self {
        let text = |key: &str| {
            let text = status[key].text();
            (!text.is_empty()).then(|| text.to_owned())
        };
        let cause = |cause: &Value| Cause {
            field: cause["field"].text().to_owned(),
            reason: cause["reason"].text().to_owned(),
        };
        let causes = status["details"]["causes"].items().iter().map(cause);
        Self {
            reason: text("reason"),
            message: text("message"),
            causes: causes
                .filter(|it| !it.field.is_empty() || !it.reason.is_empty())
                .collect(),
            retry_after: None,
            status: Some(status.clone()),
        }
    }

    fn of_reply(reply: &Reply) -> Self {
        let failure = match reply.status() {
            Some(status) => Self::of_status(&status),
            None => Self::saying(reply.text()),
        };
        Self {
            retry_after: reply.header("retry-after").map(str::to_owned),
            ..failure
        }
    }
}

impl Outcome {
    pub fn new(asked: impl Into<String>) -> Self {
        Self {
            asked: asked.into(),
            ..Self::default()
        }
    }

    /// The status, warnings and failure of a reply. Its body is left to the step.
    pub fn of_reply(asked: impl Into<String>, reply: &Reply) -> Self {
        Self {
            code: Some(reply.code),
            warnings: reply.warnings(),
            failure: (!reply.is_success()).then(|| Failure::of_reply(reply)),
            ..Self::new(asked)
        }
    }

    pub fn with(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// Makes it a failure with this message. Any reason and causes stay.
    pub fn fail(&mut self, message: impl Into<String>) {
        self.failure.get_or_insert_default().message = Some(message.into());
    }

    pub fn succeeded(&self) -> bool {
        let stopped_by = match self.detail {
            Detail::Started { stopped_by, .. } => stopped_by,
            _ => None,
        };
        let is_fine = |exit| exit == 0 || Some(exit) == stopped_by;
        self.failure.is_none() && self.exit().is_none_or(is_fine)
    }

    pub fn reason(&self) -> Option<&str> {
        self.failure.as_ref()?.reason.as_deref()
    }

    pub fn message(&self) -> Option<&str> {
        self.failure.as_ref()?.message.as_deref()
    }

    pub fn causes(&self) -> &[Cause] {
        self.failure.as_ref().map_or(&[], |it| &it.causes)
    }

    pub fn exit(&self) -> Option<i32> {
        match self.detail {
            Detail::Program { exit, .. } | Detail::Started { exit, .. } => exit,
            _ => None,
        }
    }

    /// `None` if the step started no API server.
    pub fn is_ready(&self) -> Option<bool> {
        match &self.detail {
            Detail::Start(start) => Some(start.is_ready),
            _ => None,
        }
    }

    pub fn stdout(&self) -> Option<&str> {
        match &self.detail {
            Detail::Program { stdout, .. } | Detail::Started { stdout, .. } => Some(stdout),
            _ => None,
        }
    }

    /// The output of a program that was asked for a resourceVersion, and printed only that.
    pub fn printed_version(&self) -> Option<&str> {
        let printed = self.stdout()?.trim();
        let was_asked = self.asked.contains(".metadata.resourceVersion}");
        (was_asked && printed.parse::<u64>().is_ok()).then_some(printed)
    }

    pub fn stderr(&self) -> Option<&str> {
        match &self.detail {
            Detail::Program { stderr, .. } | Detail::Started { stderr, .. } => Some(stderr),
            _ => None,
        }
    }

    /// What stands for standard output in a step that runs no program.
    pub fn body(&self, as_shown: AsShown<'_>) -> Option<String> {
        match &self.detail {
            Detail::Log(lines) => Some(distinct_lines(lines, as_shown).join("\n")),
            _ => self.text.clone(),
        }
    }

    /// Whether it changed what is stored, or as a dry-run would have. `None` if it could not have.
    pub fn changed(&self) -> Option<bool> {
        match self.detail {
            Detail::Write { .. } => self.changes.last().map(ObjectChange::is_changed),
            Detail::Program { .. } => Some(self.changes.iter().any(ObjectChange::is_changed)),
            Detail::Move(_) => Some(self.changes.iter().any(ObjectChange::was_stored)),
            _ => None,
        }
    }

    /// The names of the objects that its programs changed. `None` if it has no program.
    pub fn changed_objects(&self) -> Option<Vec<String>> {
        match &self.detail {
            Detail::Quiet(programs) if programs.is_empty() => None,
            Detail::Program { .. } | Detail::Quiet(_) => {
                let changed = self.all_changes().filter(|change| change.is_changed());
                Some(changed.map(|change| change.object.to_string()).collect())
            }
            _ => None,
        }
    }

    /// Its own changes, and for a `quiet` those of the programs.
    pub fn all_changes(&self) -> impl Iterator<Item = &ObjectChange> {
        let programs = match &self.detail {
            Detail::Quiet(programs) => &programs[..],
            _ => &[],
        };
        self.changes
            .iter()
            .chain(programs.iter().flat_map(|work| &work.changes))
    }

    /// The objects that it read, and those that it wrote as they were before and after.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects: Vec<Value> = self.all_changes().flat_map(ObjectChange::states).collect();
        let (Some(object), false) = (&self.object, matches!(self.detail, Detail::Quiet(_))) else {
            return objects;
        };
        if object["items"].is_array() && object.name().is_empty() {
            objects.extend(object.typed_items());
        } else if matches!(self.detail, Detail::Events) {
            objects.extend(
                object["events"]
                    .items()
                    .iter()
                    .map(|event| event["object"].clone()),
            );
        } else if object["metadata"].is_object() && self.changes.is_empty() {
            objects.push(object.clone());
        }
        objects
    }

    /// How many items, events, log lines or moved objects there are.
    pub fn count(&self, as_shown: AsShown<'_>) -> Option<usize> {
        let length_of = |key: &str| Some(self.object.as_ref()?[key].items().len());
        match &self.detail {
            Detail::Items => length_of("items"),
            Detail::Events => length_of("events"),
            Detail::Move(_) => length_of("moved"),
            Detail::Log(lines) => Some(distinct_lines(lines, as_shown).len()),
            _ => None,
        }
    }
}
