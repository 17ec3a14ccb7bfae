//! A server's whole answer.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde_json::Value;

use crate::model::{Json, protobuf};

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    pub code: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        self.code.is_success()
    }

    pub fn json(&self) -> Option<Value> {
        serde_json::from_slice(&self.body).ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The Status in an answer that is a failure.
    pub fn status(&self) -> Option<Value> {
        self.json()
            .filter(|body| body.kind() == "Status")
            .or_else(|| protobuf::status(&self.body))
    }

    /// The texts of the Warning headers.
    pub fn warnings(&self) -> Vec<String> {
        warnings_in(&self.headers)
    }
}

pub(crate) fn warnings_in(headers: &HeaderMap) -> Vec<String> {
    headers
        .get_all("warning")
        .iter()
        .map(warning_text)
        .collect()
}

/// The text in a header that reads `299 - "text"`.
fn warning_text(header: &HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.splitn(3, ' ').nth(2).unwrap_or(&header);
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
}
