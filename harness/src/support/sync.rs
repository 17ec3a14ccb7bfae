//! Locks that ignore poisoning, and polling.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub(crate) trait Locked<T> {
    /// Locks even after a panic elsewhere, so that clean-up still runs.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Clones share one flag, which is never lowered again.
#[derive(Clone, Default)]
pub(crate) struct Flag(Arc<AtomicBool>);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The pause between two checks of a condition. It starts short, since most are soon met.
pub(crate) struct Poll(Duration);

impl Poll {
    const LONGEST: Duration = Duration::from_millis(40);

    pub fn new() -> Self {
        Self(Duration::from_millis(1))
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = self.0.mul_f32(1.4).min(Self::LONGEST);
    }
}
