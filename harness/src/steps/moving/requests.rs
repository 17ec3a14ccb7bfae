//! The requests of a move, and the account that is kept of them.

use http::{Method, StatusCode};
use serde_json::Value;

use crate::{
    api::Request,
    barriers::warm_cache,
    record::{MoveRequest, ObjectChange, Outcome},
    steps::{Client, StepError},
};

pub(super) const MANAGER: &str = "skewer-move";

pub(super) enum Stop {
    /// The move ends with this outcome.
    Refused(Box<Outcome>),
    Broken(StepError),
}

impl Stop {
    pub fn because(message: String) -> Self {
        let mut outcome = Outcome::default();
        outcome.fail(message);
        Self::Refused(Box::new(outcome))
    }
}

/// The source or the target.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub name: &'a str,
    pub client: &'a Client<'a>,
}

impl Side<'_> {
    /// A list gets 429 while the resource's cache fills. clusterctl's client waits that out.
    pub async fn until_listable(self, collection: &str) -> Result<(), Stop> {
        let cluster = &self.client.testbed.cluster;
        if !self.client.settles() || !cluster.health.can_read_objects() {
            return Ok(());
        }
        let warm = warm_cache(cluster, collection);
        let waited = self.client.barrier("the watch cache to be ready", warm);
        waited.await.map_err(|error| Stop::Broken(error.into()))
    }
}

#[derive(Default)]
pub(super) struct Requests {
    /// Each write, and any read that failed.
    pub listed: Vec<MoveRequest>,
    pub changes: Vec<ObjectChange>,
}

impl Requests {
    /// The answer's object. Any failure stops the move.
    pub async fn send(
        &mut self,
        side: Side<'_>,
        purpose: String,
        request: Request,
    ) -> Result<Value, Stop> {
        let outcome = self.attempt(side, purpose, request).await?;
        Ok(succeeded(outcome)?.unwrap_or_default())
    }

    /// Like [`Self::send`], but `None` if the object is there already.
    pub async fn create(
        &mut self,
        side: Side<'_>,
        purpose: String,
        request: Request,
    ) -> Result<Option<Value>, Stop> {
        let outcome = self.attempt(side, purpose, request).await?;
        if outcome.code == Some(StatusCode::CONFLICT) {
            return Ok(None);
        }
        succeeded(outcome)
    }

    async fn attempt(
        &mut self,
        side: Side<'_>,
        purpose: String,
        mut request: Request,
    ) -> Result<Outcome, Stop> {
        let is_write = request.method != Method::GET;
        if is_write {
            request = request.query("fieldManager", MANAGER);
        }
        let outcome = side.client.ask_for_object("", request).await;
        let mut outcome = outcome.map_err(Stop::Broken)?;
        self.changes.append(&mut outcome.changes);
        if is_write || !outcome.succeeded() {
            self.listed.push(MoveRequest {
                cluster: side.name.to_owned(),
                purpose,
                code: outcome.code,
            });
        }
        Ok(outcome)
    }
}

fn succeeded(outcome: Outcome) -> Result<Option<Value>, Stop> {
    if outcome.succeeded() {
        Ok(outcome.object)
    } else {
        Err(Stop::Refused(Box::new(outcome)))
    }
}
