//! The harm that a tap does, and the request that it waits for.

use std::{collections::BTreeSet, fmt, time::Duration};

use bytes::Bytes;
use http::Request;

use super::{Asked, Preview, Tap, events::Flow};
use crate::{
    model::Naming,
    proxy::Caller,
    scenario::{
        TimeSpan,
        verbs::{Fault, Signal},
    },
    support::Locked,
};

/// As priority and fairness says.
const RETRY_AFTER_SECONDS: u32 = 1;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sabotage {
    Request(Target, Harm),
    /// Those of this kind, until [`Tap::stop_dropping`].
    DropEvents(String),
}

/// One request of a step, known by what it does and not by its place among the others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    pub request: String,
    pub fields: BTreeSet<String>,
    /// Among the requests that are alike in all that, counted from 1.
    pub nth: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Harm {
    Crash,
    LoseAnswer,
    Fail,
    Throttle,
    /// The object gets a new resourceVersion first, so the 409 is the server's own, and the event
    /// that goes with a real conflict follows.
    Conflict,
    Delay,
    /// Those of this kind.
    HoldEvents(String),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.request)?;
        if !self.fields.is_empty() {
            write!(
                f,
                " [{}]",
                Vec::from_iter(self.fields.iter().map(String::as_str)).join(" ")
            )?;
        }
        if self.nth > 1 {
            write!(f, " #{}", self.nth)?;
        }
        Ok(())
    }
}

impl Tap {
    /// Counts the request, and disarms the tap if it is the one.
    pub(super) async fn harm_due(
        &self,
        naming: &Naming,
        asked: &Asked,
        request: &Request<Bytes>,
    ) -> Option<(Harm, Preview)> {
        if self.state.locked().armed.as_ref()?.0.request != asked.in_words(naming) {
            return None;
        }
        let preview = Preview::of(&self.upstream, asked, request).await;
        let mut state = self.state.locked();
        let (_, harm, _) = state.armed.take_if(|(target, _, matched)| {
            *matched += u32::from(target.fields == preview.fields);
            *matched == target.nth
        })?;
        Some((harm, preview))
    }

    /// Does the part of the harm that no rule could, and gives the rule for the rest.
    pub(super) async fn inflict(
        &self,
        harm: Harm,
        preview: &Preview,
        caller: &Caller,
    ) -> Option<Fault> {
        let mut fault = Fault {
            name: Some("sweep".to_owned()),
            ..Fault::default()
        };
        let mut length = Duration::ZERO;
        match harm {
            Harm::Crash => {
                caller.restart_after_kill();
                fault.after_commit = true;
                fault.signal = Some(Signal::Kill);
            }
            Harm::LoseAnswer => {
                fault.after_commit = true;
                fault.drop = true;
            }
            Harm::Fail => fault.status = Some(500),
            Harm::Throttle => {
                fault.status = Some(429);
                fault.retry_after = Some(RETRY_AFTER_SECONDS);
                length = Duration::from_secs(RETRY_AFTER_SECONDS.into());
            }
            Harm::Delay => {
                fault.delay = Some(TimeSpan(self.hold));
                length = self.hold;
            }
            Harm::Conflict => {
                // Without the 409, the point counts as not reached.
                self.etcd.touch_version(preview.precondition?).await.ok()?;
                self.harm_for(length);
                return None;
            }
            Harm::HoldEvents(kind) => {
                self.flow.send_replace(Flow::Held {
                    kinds: [kind].into(),
                    until: self.harm_for(self.hold),
                });
                return None;
            }
        }
        self.harm_for(length);
        self.reach();
        Some(fault)
    }
}
