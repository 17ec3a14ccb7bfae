//! The runtime on which the library does all its work.
//!
//! A test's own runtime may have one thread, which the test may block, and it ends with the test.
//! Proxies, fixtures and the supervision of servers must go on regardless.

use std::{
    io,
    sync::{LazyLock, mpsc},
};

use tokio::{
    runtime::{Builder, Runtime},
    task::{JoinError, JoinHandle},
};
use tracing::Instrument;

use crate::support::{janitor, machine};

/// That of a main thread, where the command line plays its scenarios.
const STACK_BYTES: usize = 8 << 20;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    janitor::enable();
    Builder::new_multi_thread()
        // Dropping a kind cluster blocks one of them.
        .worker_threads(machine::cores().max(2))
        .thread_name("skewer")
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
});

#[derive(Clone, Copy)]
pub(super) struct OwnRuntime(&'static Runtime);

/// Dropping it cancels the work and waits until that has cleaned up, as if it had run in place.
struct Task<T> {
    handle: JoinHandle<T>,
    /// Nothing is sent. The sender is dropped with the work.
    ended: mpsc::Receiver<()>,
}

impl OwnRuntime {
    pub fn get() -> Result<Self, &'static io::Error> {
        RUNTIME.as_ref().map(Self)
    }

    /// Not an `async fn`, whose future would be as large as the work, on a test's small stack.
    pub fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> impl Future<Output = T> + Send {
        let mut task = self.spawn(work);
        async move {
            match task.join().await {
                Ok(result) => result,
                // Only dropping the task cancels it, so this is a panic. Its message was printed on
                // another thread, where the test runner shows it with another test or not at all.
                Err(error) => panic!("skewer's {error}"),
            }
        }
    }

    /// Blocks this thread until the work is done. It is for `Drop`, which cannot await.
    pub fn run_blocking(self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn(work).ended.recv().ok();
    }

    fn spawn<T: Send + 'static>(self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (sender, ended) = mpsc::channel();
        // A tuple drops its fields in order, even if the task is cancelled before its first poll.
        let mut both = (Box::pin(work.in_current_span()), sender);
        let handle = self.0.spawn(async move {
            let (work, _) = &mut both;
            let result = work.await;
            drop(both);
            result
        });
        Task { handle, ended }
    }
}

impl<T> Task<T> {
    async fn join(&mut self) -> Result<T, JoinError> {
        (&mut self.handle).await
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
        self.ended.recv().ok();
    }
}
