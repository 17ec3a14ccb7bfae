//! What the scenario has broken on purpose, so that skewer's own probes do not wait on it.

use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Health {
    is_server_down: AtomicBool,
    is_etcd_paused: AtomicBool,
    is_etcd_full: AtomicBool,
    reads_hang: AtomicBool,
}

impl Health {
    pub(super) fn set_server_down(&self, is_down: bool) {
        self.is_server_down.store(is_down, Ordering::Relaxed);
    }

    pub(super) fn set_etcd_paused(&self, is_paused: bool) {
        self.is_etcd_paused.store(is_paused, Ordering::Relaxed);
    }

    pub fn is_etcd_paused(&self) -> bool {
        self.is_etcd_paused.load(Ordering::Relaxed)
    }

    pub(super) fn set_etcd_full(&self, is_full: bool) {
        self.is_etcd_full.store(is_full, Ordering::Relaxed);
    }

    /// No sentinel can be written then.
    pub fn is_etcd_full(&self) -> bool {
        self.is_etcd_full.load(Ordering::Relaxed)
    }

    /// Reads hang while a conversion webhook does.
    pub fn set_reads_hang(&self, reads_hang: bool) {
        self.reads_hang.store(reads_hang, Ordering::Relaxed);
    }

    /// Every API server is down, or etcd is paused.
    pub fn is_out(&self) -> bool {
        self.is_server_down.load(Ordering::Relaxed) || self.is_etcd_paused()
    }

    pub fn can_read_objects(&self) -> bool {
        !self.is_out() && !self.reads_hang.load(Ordering::Relaxed)
    }
}
