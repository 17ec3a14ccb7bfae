//! What the scenario has broken on purpose, so that skewer's own probes do not wait on it.

use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Health {
    is_out: AtomicBool,
    reads_hang: AtomicBool,
}

impl Health {
    pub(super) fn set_out(&self, is_out: bool) {
        self.is_out.store(is_out, Ordering::Relaxed);
    }

    /// Reads hang while a conversion webhook does.
    pub fn set_reads_hang(&self, reads_hang: bool) {
        self.reads_hang.store(reads_hang, Ordering::Relaxed);
    }

    /// The control plane is killed, or etcd is paused.
    pub fn is_out(&self) -> bool {
        self.is_out.load(Ordering::Relaxed)
    }

    pub fn can_read_objects(&self) -> bool {
        !self.is_out() && !self.reads_hang.load(Ordering::Relaxed)
    }
}
