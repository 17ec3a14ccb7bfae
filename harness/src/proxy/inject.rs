//! What a rule does to a request or a watch.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream;
use http::{StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::watch;

use super::{Call, Caller, Rule};
use crate::{
    scenario::verbs::Fault,
    support::serve::{Answer, Body, HangUp, json_response, status_object},
};

impl Fault {
    /// Whether the server's own answer never arrives.
    pub(super) fn replaces_answer(&self) -> bool {
        self.status.is_some() || self.drop || self.signal.is_some()
    }

    /// What it does, for the transcript.
    pub fn effect(&self) -> String {
        let retry = self
            .retry_after
            .map(|seconds| format!(" with Retry-After: {seconds}"))
            .unwrap_or_default();
        let effects = [
            self.after_commit.then(|| "let the server act".to_owned()),
            self.delay.map(|delay| format!("wait {delay}")),
            self.status.map(|code| format!("answer {code}{retry}")),
            self.drop.then(|| "drop the connection".to_owned()),
            self.signal.map(|signal| {
                format!(
                    "send the client SIG{}",
                    format!("{signal:?}").to_uppercase()
                )
            }),
            self.cut_watch.map(|events| {
                format!(
                    "cut the watch after {events} more event{}",
                    if events == 1 { "" } else { "s" }
                )
            }),
        ];
        effects
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", then ")
    }

    pub(super) async fn wait(&self) {
        if let Some(delay) = self.delay {
            tokio::time::sleep(delay.0).await;
        }
    }

    /// What the client gets instead of the server's answer.
    pub(super) async fn answer(&self, caller: Option<&Caller>) -> Answer {
        if let Some((signal, caller)) = self.signal.zip(caller)
            && caller.signal(signal)
        {
            // Until the client goes away, which drops this future.
            std::future::pending::<()>().await;
        }
        let code = self
            .status
            .and_then(|code| StatusCode::from_u16(code).ok())
            .ok_or(HangUp)?;
        let mut status = status_object(
            code,
            self.reason.as_deref(),
            self.message.as_deref().unwrap_or("injected by skewer"),
        );
        if let Some(seconds) = self.retry_after {
            status["details"] = serde_json::json!({"retryAfterSeconds": seconds});
        }
        let mut response = json_response(code, &status);
        response.headers_mut().extend(
            self.retry_after
                .map(|seconds| (header::RETRY_AFTER, seconds.into())),
        );
        Ok(response)
    }
}

/// A watch on its way through. It holds one chunk at a time, however long the watch runs.
pub(super) struct OpenWatch {
    pub events: Body,
    pub is_json: bool,
    pub call: Call,
    pub path: String,
    pub caller: Option<Arc<Caller>>,
    pub rules: watch::Receiver<Vec<Arc<Rule>>>,
}

struct Cutter {
    watch: OpenWatch,
    /// The rules that have counted this watch.
    considered: Vec<Arc<Rule>>,
    /// The rule that will cut it, and how many events may still pass.
    doom: Option<(Arc<Rule>, u32)>,
}

impl OpenWatch {
    pub fn cuttable(self) -> Body {
        let cutter = Cutter {
            watch: self,
            considered: Vec::new(),
            doom: None,
        };
        StreamBody::new(stream::unfold(cutter, async |mut cutter| {
            Some((cutter.next().await?.map(Frame::data), cutter))
        }))
        .boxed_unsync()
    }
}

impl Cutter {
    fn consider_rules(&mut self) {
        let rules = self.watch.rules.borrow_and_update().clone();
        let is_among = |rules: &[Arc<Rule>], rule: &Arc<Rule>| {
            rules.iter().any(|other| Arc::ptr_eq(other, rule))
        };
        self.doom.take_if(|(rule, _)| !is_among(&rules, rule));
        for rule in rules
            .iter()
            .filter(|rule| !is_among(&self.considered, rule))
        {
            if let Some(events) = rule
                .fault
                .cut_watch
                .filter(|_| rule.claims(Some(&self.watch.call), &self.watch.path))
            {
                self.doom.get_or_insert((rule.clone(), events));
            }
        }
        self.considered = rules;
    }

    async fn next(&mut self) -> Option<Result<Bytes, HangUp>> {
        let mut chunk = loop {
            self.consider_rules();
            if let Some((rule, 0)) = &self.doom {
                rule.fire();
                self.watch
                    .caller
                    .iter()
                    .for_each(|caller| caller.note_injection(rule, &self.watch.call.to_string()));
                // Lets what has passed be flushed before the connection closes.
                tokio::task::yield_now().await;
                return Some(Err(HangUp));
            }
            tokio::select! {
                biased;
                changed = self.watch.rules.changed() => changed.ok()?,
                frame = self.watch.events.frame() => match frame? {
                    Ok(frame) => break frame.into_data().unwrap_or_default(),
                    Err(error) => return Some(Err(error)),
                },
            }
        };
        match &mut self.doom {
            Some((_, left)) if self.watch.is_json => {
                let ends: Vec<usize> = (0..chunk.len())
                    .filter(|&index| chunk[index] == b'\n')
                    .take(*left as usize)
                    .collect();
                *left -= ends.len() as u32;
                if let (0, Some(last)) = (*left, ends.last()) {
                    chunk.truncate(last + 1);
                }
            }
            // The server flushes each protobuf event by itself.
            Some((_, left)) => *left -= 1,
            None => {}
        }
        Some(Ok(chunk))
    }
}
