//! Why a step has no outcome to record.

use std::{io, path::PathBuf, sync::Arc};

use crate::{
    actors::ProgramError,
    api::{ApiError, EtcdError},
    cluster::ClusterError,
    fixtures::RelayError,
    scenario::TimeSpan,
    support::pki::PkiError,
    tools::ToolError,
};

/// The scenario stops at such a step. All but the last two variants are the fault of the scenario,
/// or of what it tests.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    #[error("timed out: `{verb}` did not finish within {limit}")]
    TimedOut { verb: &'static str, limit: TimeSpan },
    #[error(
        "timed out: `{verb}` did not finish within {limit}\n\
         it was waiting for {barrier}, which `settle: false` skips"
    )]
    BarrierTimedOut {
        verb: &'static str,
        limit: TimeSpan,
        barrier: &'static str,
    },
    #[error("timed out: {command}\n{output}")]
    ProgramTimedOut { command: String, output: String },
    #[error("timed out: {goal}\nlast seen: {last_seen}")]
    WaitTimedOut { goal: String, last_seen: String },
    #[error(
        "timed out: `{name}` did not {goal} within {limit}\n\
         `ready` under `start` says what to wait for"
    )]
    StartTimedOut {
        name: String,
        goal: String,
        limit: TimeSpan,
    },
    #[error("timed out: `{name}` did not exit within {limit}")]
    ExitTimedOut { name: String, limit: TimeSpan },
    #[error("`{0}` still runs, so `stop` it first")]
    StillRunning(String),
    #[error("no program named `{0}` has been started")]
    NotStarted(String),
    #[error("the service account {0} does not exist, so there is no token for it")]
    NoServiceAccount(String),
    #[error("`{0}` has no token, since it was not started `as` a service account")]
    NoToken(String),
    #[error("this cluster has no fixture named `{0}`")]
    NoSuchFixture(String),
    #[error("{0}")]
    NotOnThisCluster(&'static str),
    #[error("cannot start {}: {source}", binary.display())]
    StartProgram { binary: PathBuf, source: io::Error },
    #[error("the webhook exited with status {status} before it listened\n{output}")]
    WebhookExited { status: i32, output: String },
    /// The end of the pass says which.
    #[error("a background program has failed")]
    BackgroundCrashed,
    #[error("{0}")]
    Output(ProgramError),
    #[error(
        "the server has never served the kind {kind} in {api_version}, \
         so this would hold whatever exists"
    )]
    NeverServed { api_version: String, kind: String },
    #[error("{goal}\ngot {found}")]
    MisspeltPath { goal: String, found: String },
    #[error(transparent)]
    Relay(#[from] RelayError),
    #[error("cannot register {fixture}: {message}")]
    RegisterFixture { fixture: String, message: String },
    #[error("there is no such fault to heal on this cluster")]
    NoSuchFault,
    #[error("`{0}` is not an HTTP method")]
    BadMethod(String),
    #[error("the release `{0}` has no deployed revision")]
    NoDeployedRevision(String),
    #[error("nothing in the manifest of `{release}` matches `{pattern}`")]
    NoMatchInRelease { release: String, pattern: String },
    #[error("this cluster has no backup named `{0}`")]
    NoSuchBackup(String),
    #[error("`{0}` is not set, so there is nothing to take back")]
    NotSet(String),

    #[error("{key} is neither JSON nor protobuf, nor marked as encrypted")]
    DecodeStored { key: String },
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

impl From<ProgramError> for StepError {
    fn from(error: ProgramError) -> Self {
        match error {
            ProgramError::Prepare(error) => error.into(),
            ProgramError::Start { binary, source } => Self::StartProgram { binary, source },
            ProgramError::TooMuchOutput => Self::Output(error),
        }
    }
}

impl From<io::Error> for StepError {
    fn from(error: io::Error) -> Self {
        Self::Cluster(error.into())
    }
}

impl From<PkiError> for StepError {
    fn from(error: PkiError) -> Self {
        Self::Cluster(error.into())
    }
}

impl From<Arc<ToolError>> for StepError {
    fn from(error: Arc<ToolError>) -> Self {
        Self::Cluster(error.into())
    }
}

impl From<EtcdError> for StepError {
    fn from(error: EtcdError) -> Self {
        Self::Api(error.into())
    }
}
