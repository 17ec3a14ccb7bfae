//! File work that would stall the async workers, and with them every proxy and fixture.

/// Runs `work` on a thread of its own. It runs to its end even if this future is dropped.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(_) => std::future::pending().await,
    }
}
