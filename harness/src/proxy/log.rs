//! The latest requests, a line each. It has no headers and no bodies, and so no credentials.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, SystemTime},
};

use http::StatusCode;

use crate::support::Locked;

const MAX_LINES: usize = 5000;
const MAX_REQUEST_BYTES: usize = 500;

#[derive(Default)]
pub(super) struct Log(Mutex<VecDeque<Arc<Line>>>);

pub(super) struct Line {
    started: SystemTime,
    request: String,
    answer: OnceLock<(StatusCode, Duration)>,
}

impl Line {
    pub fn answered(&self, code: StatusCode) {
        self.answer
            .get_or_init(|| (code, self.started.elapsed().unwrap_or_default()));
    }

    fn text(&self) -> String {
        let answered = |(code, took): &(StatusCode, Duration)| {
            format!("{} in {} ms", code.as_u16(), took.as_millis())
        };
        let answer = self.answer.get().map_or("no answer".to_owned(), answered);
        format!(
            "{} {} → {answer}\n",
            humantime::format_rfc3339_millis(self.started),
            self.request
        )
    }
}

impl Log {
    /// A request is logged as it arrives, since the one that hangs is the one to see.
    pub fn add(&self, request: &str) -> Arc<Line> {
        let request = request[..request.floor_char_boundary(MAX_REQUEST_BYTES)].to_owned();
        let line = Arc::new(Line {
            started: SystemTime::now(),
            request,
            answer: OnceLock::new(),
        });
        let mut lines = self.0.locked();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(line.clone());
        line
    }

    pub fn take(&self) -> String {
        std::mem::take(&mut *self.0.locked())
            .iter()
            .map(|line| line.text())
            .collect()
    }
}
