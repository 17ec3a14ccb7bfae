//! How many jobs this machine has room for.

use std::num::NonZero;

use super::args::BackendName;
use crate::support::machine::{cores, free_bytes};

/// What one job may hold: two clusters at work and two kept warm.
fn bytes_per_job(backend: BackendName) -> u64 {
    if backend == BackendName::Kind {
        2400 << 20
    } else {
        1600 << 20
    }
}

pub(super) fn jobs(asked: Option<NonZero<usize>>, backend: BackendName) -> usize {
    asked.map_or_else(|| fitting(cores(), free_bytes(), backend), NonZero::get)
}

fn fitting(cores: usize, free_bytes: Option<u64>, backend: BackendName) -> usize {
    let room = free_bytes.and_then(|free| usize::try_from(free / bytes_per_job(backend)).ok());
    room.map_or(cores, |room| room.clamp(1, cores))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Some(64 << 30), 16)]
    #[case(Some(4 << 30), 2)]
    #[case(Some(0), 1)]
    #[case(None, 16)]
    fn memory_bounds_the_jobs_of_sixteen_cores(#[case] free: Option<u64>, #[case] expected: usize) {
        assert_eq!(fitting(16, free, BackendName::Process), expected);
    }
}
