//! Turns the kubectl and Helm calls of a script or a shell into a scenario.
//!
//! Shims on the PATH report each call. The recorder copies its files, lets it reach the cluster as a
//! step would, with the same barriers, and notes how it ended.

mod arguments;
mod complaint;
mod input;
mod layout;
mod namespace;
mod protocol;
mod recording;
mod session;
mod shim;
mod stage;

use std::{cell::RefCell, io};

use futures::{StreamExt, stream::FuturesUnordered};
use indexmap::IndexSet;
use tokio::net::UnixListener;

use self::{protocol::Line, session::Session, stage::Stage};
pub(crate) use self::{recording::Recording, shim::stand_in};
use crate::{
    explore::{DriveError, Driver, Runner},
    model::{HelmMajor, Minor},
    proxy::{Exchange, Follower, Identity, Origin},
    scenario::ClusterSpec,
    steps::StepError,
    tools::Tools,
};

/// The hidden subcommand that a shim runs.
pub(crate) const SHIM_COMMAND: &str = "recorded-call";
const MAX_NAMED_WRITES: usize = 5;

pub(crate) struct Recorder<'a> {
    pub cluster: ClusterSpec,
    pub minor: Minor,
    pub helm: HelmMajor,
    /// Empty for a shell.
    pub command: &'a [String],
}

/// Notes the writes that no step made when it is dropped, which an interruption does too.
struct OtherWrites<'a> {
    follower: Follower,
    recording: &'a RefCell<Recording>,
}

impl Recorder<'_> {
    /// Returns what was recorded however it ended, and the command's exit status.
    pub async fn run(
        &self,
        runner: &Runner,
        on_ready: impl FnOnce(),
    ) -> (Recording, Result<i32, DriveError>) {
        let recording = RefCell::default();
        let work = async |driver: &Driver<'_>| {
            on_ready();
            self.attend(driver, &runner.pool.tools, &recording).await
        };
        let cluster = self.cluster.clone();
        let result = runner.drive_with(cluster, self.minor, work).await;
        (recording.into_inner(), result)
    }

    async fn attend(
        &self,
        driver: &Driver<'_>,
        tools: &Tools,
        recording: &RefCell<Recording>,
    ) -> Result<i32, StepError> {
        let proxy = driver.proxy();
        let outsider = proxy.caller(Identity::of(Origin::Outside), None)?;
        let _other_writes = OtherWrites {
            follower: proxy.journal().follow(is_write_of_no_step),
            recording,
        };
        let stage = Stage::new(&proxy.kubeconfig(&outsider))?;
        let listener = UnixListener::bind(stage.socket())?;
        let session = Session {
            driver,
            stage: &stage,
            tools,
            helm: self.helm,
            recording,
        };

        let mut command = Box::pin(stage.run(self.command));
        let mut calls = FuturesUnordered::new();
        loop {
            tokio::select! {
                status = &mut command => return status.map_err(|source| self.unstarted(source)),
                accepted = listener.accept() => calls.push(session.serve(Line::new(accepted?.0))),
                Some(served) = calls.next() => tracing::debug!(?served, "a call has ended"),
            }
        }
    }

    fn unstarted(&self, source: io::Error) -> StepError {
        let binary = self.command.first().map_or("bash", String::as_str).into();
        StepError::StartProgram { binary, source }
    }
}

fn is_write_of_no_step(exchange: &Exchange) -> bool {
    let caller = exchange.caller.as_ref();
    let call = exchange.call.as_ref();
    caller.is_none_or(|it| it.origin == Origin::Outside)
        && call.is_some_and(|it| it.is_write() && !it.dry_run)
}

impl Drop for OtherWrites<'_> {
    fn drop(&mut self) {
        let writes: IndexSet<String> = self.follower.take().iter().map(Exchange::subject).collect();
        let caveats = &mut self.recording.borrow_mut().caveats;
        for write in writes.iter().take(MAX_NAMED_WRITES) {
            caveats.insert(format!(
                "no step makes this write of another client: {write}"
            ));
        }
        if let more @ 1.. = writes.len().saturating_sub(MAX_NAMED_WRITES) {
            caveats.insert(format!("other clients made {more} more writes"));
        }
    }
}
