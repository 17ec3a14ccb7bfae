//! The latest requests, a line each. It has no headers and no bodies, and so no credentials.

use std::{collections::VecDeque, sync::Mutex, time::SystemTime};

use http::StatusCode;

use crate::sync::Locked;

const MAX_LINES: usize = 5000;
const MAX_REQUEST_BYTES: usize = 500;

#[derive(Default)]
pub(super) struct Log(Mutex<VecDeque<String>>);

impl Log {
    pub fn add(&self, started: SystemTime, request: &str, answer: Option<StatusCode>) {
        let (time, took) = (humantime::format_rfc3339_millis(started), started.elapsed().unwrap_or_default());
        let answer = answer.map_or("no answer".to_owned(), |code| code.as_u16().to_string());
        let request = &request[..request.floor_char_boundary(MAX_REQUEST_BYTES)];
        let mut lines = self.0.locked();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(format!("{time} {request} → {answer} in {} ms\n", took.as_millis()));
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut *self.0.locked()).into_iter().collect()
    }
}
