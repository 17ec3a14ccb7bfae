//! What one request or program did: the facts that expectations check, and what is shown of them.

use http::StatusCode;
use serde_json::{Map, Value};

use super::Masks;
use crate::{api::Reply, model::Json};

/// A part of a transcript. Keys keep their order.
pub(crate) type Entry = Map<String, Value>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// What was asked, in a line.
    pub asked: String,
    pub code: Option<StatusCode>,
    pub exit: Option<i32>,
    /// A failure that neither `code` nor `exit` shows, such as an ERROR event or no answer at all.
    pub failed: bool,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub causes: Vec<String>,
    pub warnings: Vec<String>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    /// Text for `expect.output` that the step shows in its own way.
    pub body: Option<String>,
    pub object: Option<Value>,
    pub changed: Option<bool>,
    pub count: Option<usize>,
    /// What the transcript shows after the status.
    pub details: Entry,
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
        let mut outcome = Self {
            code: Some(reply.code),
            warnings: reply.warnings(),
            ..Self::new(asked)
        };
        if !reply.is_success() {
            match reply.status() {
                Some(status) => outcome.fail_with(&status),
                None => outcome.message = Some(reply.text()),
            }
            if let Some(seconds) = reply.header("retry-after") {
                outcome.show("retryAfter", format!("{seconds}s"));
            }
        }
        outcome
    }

    /// Takes the reason, message and causes from a Status.
    pub fn fail_with(&mut self, status: &Value) {
        let text = |key: &str| Some(status[key].text().to_owned()).filter(|text| !text.is_empty());
        (self.failed, self.reason, self.message) = (true, text("reason"), text("message"));
        let cause = |cause: &Value| {
            [&cause["field"], &cause["reason"]]
                .map(Json::text)
                .join(" ")
                .trim()
                .to_owned()
        };
        self.causes = status["details"]["causes"]
            .items()
            .iter()
            .map(cause)
            .filter(|cause| !cause.is_empty())
            .collect();
    }

    pub fn succeeded(&self) -> bool {
        !self.failed
            && self.code.is_none_or(|code| code.is_success())
            && self.exit.is_none_or(|exit| exit == 0)
    }

    pub fn show(&mut self, key: &str, value: impl Into<Value>) {
        self.details.insert(key.to_owned(), value.into());
    }

    pub fn entry(&self, masks: &Masks) -> Entry {
        let sorted = |texts: &[String]| {
            let mut texts: Vec<_> = texts.iter().map(|text| masks.text(text)).collect();
            texts.sort();
            texts.dedup();
            (!texts.is_empty()).then(|| Value::from(texts))
        };
        let stream = |text: &Option<String>| {
            text.as_deref()
                .filter(|text| !text.trim().is_empty())
                .map(|text| masks.output(text).into())
        };
        let status = self.code.map(|code| {
            let usual = code.canonical_reason().unwrap_or_default();
            format!(
                "{} {}",
                code.as_u16(),
                self.reason
                    .as_deref()
                    .filter(|_| !code.is_success())
                    .unwrap_or(usual)
            )
            .trim()
            .into()
        });
        let message = self.message.as_deref().map(|text| {
            if text.is_empty() {
                "(empty body)".into()
            } else {
                masks.output(text).into()
            }
        });
        let parts = [
            ("do", Some(masks.text(&self.asked).into())),
            ("status", status),
            ("exit", self.exit.map(Value::from)),
            ("message", message),
            ("causes", sorted(&self.causes)),
            // A program's warnings are in its standard error.
            (
                "warnings",
                sorted(&self.warnings).filter(|_| self.exit.is_none()),
            ),
            ("stdout", stream(&self.stdout)),
            ("stderr", stream(&self.stderr)),
        ];
        let mut entry: Entry = parts
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect();
        entry.extend(
            self.details
                .iter()
                .map(|(key, value)| (key.clone(), masks.value(value))),
        );
        entry
    }
}
