//! The library, as a Rust test would use it.
#![expect(clippy::unwrap_used, reason = "a test's set-up may panic")]

mod common;
mod control_plane;
mod crds;
#[cfg(target_os = "linux")]
mod exit;
mod faults;
mod pool;
mod released;
mod spec;
