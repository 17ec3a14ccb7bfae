//! One step or program, as the proxy knows it.

use std::sync::Mutex;

use super::{ObjectWrites, record::Record};
use crate::sync::Locked;

/// The proxy tells callers apart by a token of their own, which it swaps for the administrator's.
pub(crate) struct Caller {
    pub token: String,
    /// `None` for a program that runs in the background, whose writes have no place in a transcript.
    pub(super) record: Option<Mutex<Record>>,
}

impl Caller {
    /// What was written since the last call.
    pub fn take_writes(&self) -> Vec<ObjectWrites> {
        self.record.as_ref().map(|record| record.locked().take()).unwrap_or_default()
    }
}
