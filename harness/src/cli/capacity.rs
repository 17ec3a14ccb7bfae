//! How many jobs this machine has room for.

use std::num::NonZero;

use super::args::BackendName;
use crate::{
    cluster::kind,
    support::machine::{cores, free_bytes},
};

/// What one job may hold: two clusters at work and two kept warm.
fn bytes_per_job(backend: BackendName) -> u64 {
    if backend == BackendName::Kind {
        2400 << 20
    } else {
        1600 << 20
    }
}

pub(super) fn jobs(asked: Option<NonZero<usize>>, backend: BackendName) -> usize {
    let mut most = cores();
    if backend == BackendName::Kind
        && let Some(nodes) = kind::nodes_that_inotify_allows()
    {
        // A job may have two clusters.
        most = most.min(nodes / 2).max(1);
    }
    asked.map_or_else(|| fitting(most, free_bytes(), backend), NonZero::get)
}

/// A scenario spends about a third of its time waiting for the server's timers, and another can
/// have the core meanwhile.
pub(super) fn scenario_jobs(asked: Option<NonZero<usize>>, backend: BackendName) -> usize {
    if asked.is_some() || backend == BackendName::Kind {
        return jobs(asked, backend);
    }
    fitting(cores() + cores().div_ceil(2), free_bytes(), backend)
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
