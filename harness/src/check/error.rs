//! Why a check could not be finished.

use std::{io, path::PathBuf};

use crate::{
    cluster::ClusterError, explore::DriveError, scenario::Problem, steps::StepError,
    transcript::SnapshotError,
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CheckError {
    #[error(transparent)]
    Drive(#[from] DriveError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("cannot write {}: {source}", folder.display())]
    WriteScenario { folder: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", folder.display())]
    WriteSnapshot {
        folder: PathBuf,
        source: SnapshotError,
    },
    #[error(transparent)]
    LoadScenario(Problem),
    #[error("cannot start a thread: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl CheckError {
    pub fn is_interruption(&self) -> bool {
        matches!(
            self,
            Self::Cluster(ClusterError::Interrupted)
                | Self::Drive(DriveError::Step(StepError::Cluster(
                    ClusterError::Interrupted
                )))
        )
    }
}

impl From<io::Error> for CheckError {
    fn from(error: io::Error) -> Self {
        Self::Cluster(error.into())
    }
}
