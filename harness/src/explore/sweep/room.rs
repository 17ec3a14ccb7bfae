//! How many runs go on at once. Those that work share the cores, and those that only wait need
//! just the memory for their clusters.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{bench::Bench, course::Course};
use crate::{
    cluster::{Backend, ClusterError},
    support::{Locked, machine},
    testbed::Lease,
};

/// A control plane and a program.
const BYTES_PER_RUN: u64 = 900 << 20;
const BYTES_PER_KIND_RUN: u64 = 2400 << 20;
/// An idle control plane takes a few percent of a core.
const MAX_RUNS_PER_CORE: usize = 12;
/// A boot costs more than waiting this long for a bench to come free.
const WAIT_FOR_SPARE: Duration = Duration::from_secs(2);

/// Unless there are this many runs to come for each bench.
const RUNS_WORTH_A_BOOT: usize = 8;

/// What all the sweeps of a runner share.
pub(crate) struct Room {
    cores: usize,
    turns: Arc<Semaphore>,
    /// For the benches that sweeps add to their first.
    memory: Arc<Semaphore>,
}

impl Room {
    pub fn of_machine(cores: usize, backend: &Backend) -> Self {
        let bytes = if matches!(backend, Backend::Process) {
            BYTES_PER_RUN
        } else {
            BYTES_PER_KIND_RUN
        };
        let fitting = machine::free_bytes().map_or(2 * cores, |free| (free / bytes) as usize);
        // Each job has a cluster already.
        let more = fitting
            .min(cores.saturating_mul(MAX_RUNS_PER_CORE))
            .saturating_sub(cores);
        Self {
            cores,
            turns: Arc::new(Semaphore::new(cores.min(Semaphore::MAX_PERMITS))),
            memory: Arc::new(Semaphore::new(more)),
        }
    }
}

/// A run's claim to a core, which it gives up while it only waits.
pub(super) struct Turn {
    turns: Arc<Semaphore>,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Turn {
    pub async fn take(&self) {
        if self.permit.locked().is_none() {
            let permit = self.turns.clone().acquire_owned().await.ok();
            *self.permit.locked() = permit;
        }
    }

    pub fn give_up(&self) {
        self.permit.locked().take();
    }
}

/// The benches of one sweep.
pub(super) struct Benches<'a> {
    room: &'a Room,
    /// With no testbeds. It is what a new bench starts from.
    blank: Mutex<Lease>,
    /// The last to have been used comes last.
    spare: Mutex<Vec<Bench>>,
    is_returned: Notify,
    /// One for each bench but the first.
    memory: Mutex<Vec<OwnedSemaphorePermit>>,
    most: usize,
}

/// A bench and a turn, for one run.
pub(super) struct Seat<'a> {
    pub bench: Bench,
    pub turn: Turn,
    pub benches: &'a Benches<'a>,
}

impl<'a> Benches<'a> {
    pub fn new(course: &Course<'a>, mut lease: Lease, is_used: bool) -> Self {
        Self {
            room: &course.runner.room,
            spare: Mutex::new(vec![Bench::new(lease.take(), is_used)]),
            blank: Mutex::new(lease),
            is_returned: Notify::new(),
            memory: Mutex::default(),
            most: course.most_at_once(),
        }
    }

    /// `due` is how many runs wait for a seat.
    pub async fn take(&self, due: usize) -> Seat<'_> {
        let turn = Turn {
            turns: self.room.turns.clone(),
            permit: Mutex::default(),
        };
        loop {
            turn.take().await;
            if self.count() >= self.room.cores && due < RUNS_WORTH_A_BOOT * self.count() {
                timeout(WAIT_FOR_SPARE, self.until_one_is_spare())
                    .await
                    .ok();
            }
            let spare = self.spare.locked().pop();
            if let Some(bench) = spare.or_else(|| self.add()) {
                return Seat {
                    bench,
                    turn,
                    benches: self,
                };
            }
            // The runs that have the benches may need the turn.
            turn.give_up();
            self.until_one_is_spare().await;
        }
    }

    fn count(&self) -> usize {
        1 + self.memory.locked().len()
    }

    fn add(&self) -> Option<Bench> {
        if self.count() >= self.most {
            return None;
        }
        let memory = self.room.memory.clone().try_acquire_owned().ok()?;
        self.memory.locked().push(memory);
        Some(Bench::new(self.blank.locked().take(), false))
    }

    async fn until_one_is_spare(&self) {
        while self.spare.locked().is_empty() {
            self.is_returned.notified().await;
        }
    }

    pub fn put_back(&self, bench: Bench) {
        self.spare.locked().push(bench);
        self.is_returned.notify_one();
    }

    /// The last run's testbeds become the scenario's again, and the others go back to the pool.
    pub async fn give_back(&self, lease: &mut Lease) -> Result<(), ClusterError> {
        let mut spare = std::mem::take(&mut *self.spare.locked());
        if let Some(last) = spare.pop() {
            *lease = last.lease;
        }
        let ended = spare.into_iter().map(|bench| bench.lease.end(Ok(())));
        futures::future::join_all(ended).await.into_iter().collect()
    }
}
