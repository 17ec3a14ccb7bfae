//! The library's one error, and its kinds.

use std::{fmt, io, time::Duration};

use crate::{api::ApiError, cluster::ClusterError, scenario::Problem};

/// How long the server may take to act on a write, before a barrier gives up.
const BARRIER_LIMIT: Duration = Duration::from_secs(60);

/// Something that skewer was asked to do failed. [`Error::kind`] says what.
///
/// ```no_run
/// # async fn test(cluster: skewer::OwnedCluster) {
/// let error = cluster.install_crd_files("no/such/folder").await.unwrap_err();
/// assert_eq!(error.kind(), skewer::ErrorKind::Invalid);
/// # }
/// ```
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Cause);

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A spec, a file or an argument is wrong.
    Invalid,
    /// A binary could not be found, downloaded or verified.
    Binary,
    /// A server did not start, as with an unknown flag, or has died.
    Server,
    /// The API server refused a CRD.
    Refused,
    /// An [`Outage`](crate::Outage) that the test has armed is in the way.
    Outage,
    /// The API server or etcd did not answer a request of skewer's own as it should.
    Unreachable,
    /// The API server did not act on a write within a minute.
    TimedOut,
    /// Docker failed, on the kind back end.
    Docker,
    /// This machine could not give a file, a port or a key.
    System,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error(transparent)]
    Cluster(ClusterError),
    #[error(transparent)]
    Invalid(Problem),
    #[error(transparent)]
    Refused(Problem),
    #[error("cannot {0} during this outage, so heal it first")]
    Outage(&'static str),
    #[error("timed out after {limit}s, waiting for {0}", limit = BARRIER_LIMIT.as_secs())]
    TimedOut(&'static str),
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::Invalid(_) => ErrorKind::Invalid,
            Cause::Refused(_) => ErrorKind::Refused,
            Cause::Outage(_) => ErrorKind::Outage,
            Cause::TimedOut(_) => ErrorKind::TimedOut,
            Cause::Cluster(error) => match error {
                ClusterError::Tool(_) => ErrorKind::Binary,
                ClusterError::Spawn { .. }
                | ClusterError::Boot { .. }
                | ClusterError::Unready(_)
                | ClusterError::Etcd(_) => ErrorKind::Server,
                ClusterError::Reach(_) => ErrorKind::Unreachable,
                ClusterError::Docker(_) => ErrorKind::Docker,
                ClusterError::Pki(_) | ClusterError::Prepare(_) | ClusterError::Interrupted => {
                    ErrorKind::System
                }
            },
        }
    }

    pub(super) fn new(cause: Cause) -> Self {
        Self(cause)
    }

    pub(super) fn system(error: impl fmt::Display) -> Self {
        ClusterError::Prepare(io::Error::other(error.to_string())).into()
    }
}

impl From<ClusterError> for Error {
    fn from(error: ClusterError) -> Self {
        Self(Cause::Cluster(error))
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        ClusterError::Reach(error).into()
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self(Cause::Invalid(problem))
    }
}

// `unwrap` and `?` in a user's test print Debug, and should show the explanation.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Awaits a barrier. In a scenario the step's timeout bounds it, and a test has no such thing.
pub(super) async fn waiting_for<T, E: Into<Error>>(
    what: &'static str,
    barrier: impl Future<Output = Result<T, E>>,
) -> Result<T, Error> {
    match tokio::time::timeout(BARRIER_LIMIT, barrier).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(Error(Cause::TimedOut(what))),
    }
}
