//! What a running step has to work with, and how it can go wrong.

use std::{
    io,
    sync::{Arc, Mutex},
};

use serde_json::Value;
use tokio::time::Instant;

use crate::{
    api::{ApiError, Connection, EtcdError, Reply, Request},
    cluster::ClusterError,
    model::{Json, Resource},
    proxy::Caller,
    race::Seat,
    runner::{Session, Stage},
    scenario::Step,
    support::{Locked, pki::PkiError},
    tools::ToolError,
    transcript::{Entry, Outcome},
};

/// A step that has no outcome to record. The scenario stops at it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    /// The scenario is at fault, or what it tests is.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

macro_rules! by_way_of {
    ($($error:ty => $between:ty),*) => {$(
        impl From<$error> for StepError {
            fn from(error: $error) -> Self {
                <$between>::from(error).into()
            }
        }
    )*};
}

by_way_of!(io::Error => ClusterError, PkiError => ClusterError, Arc<ToolError> => ClusterError, EtcdError => ApiError);

pub(crate) struct StepContext<'a> {
    pub session: &'a Session<'a>,
    pub stage: &'a Stage,
    pub step: &'a Step,
    pub caller: Arc<Caller>,
    pub user: Option<&'a str>,
    pub wants_barriers: bool,
    pub deadline: Instant,
    /// What the barrier under way waits for, so that running out of time there is not blamed on the verb.
    pub awaited: &'a Mutex<Option<&'static str>>,
}

impl StepContext<'_> {
    /// The same step on another cluster.
    pub(super) fn on_cluster(&self, cluster: usize) -> Result<Self, StepError> {
        let stage = &self.session.stages[cluster];
        let caller = stage.proxy.caller(true)?;
        if let Some(seat) = self.caller.seat.get() {
            caller.seat.get_or_init(|| Seat {
                cluster,
                ..seat.clone()
            });
        }
        Ok(Self {
            stage,
            caller,
            ..*self
        })
    }

    /// Past the proxy: nothing sent here is recorded.
    pub(super) fn direct(&self) -> &Connection {
        &self.stage.cluster.direct
    }

    pub(super) fn settles(&self) -> bool {
        self.wants_barriers && !self.stage.cluster.health.is_out()
    }

    /// Runs a barrier that waits for `what`.
    pub(super) async fn barrier<T>(&self, what: &'static str, wait: impl Future<Output = T>) -> T {
        *self.awaited.locked() = Some(what);
        let result = wait.await;
        *self.awaited.locked() = None;
        result
    }

    /// During an outage the server cannot be asked, so what it said earlier has to do.
    pub(super) async fn resource(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Resource, ApiError> {
        let key = (api_version.to_owned(), kind.to_owned());
        if self.stage.cluster.health.is_out() {
            return Ok(self
                .stage
                .resources
                .locked()
                .get(&key)
                .cloned()
                .unwrap_or_else(|| Resource::guess(api_version, kind)));
        }
        let resource = crate::api::find_resource(self.direct(), api_version, kind).await?;
        self.stage.resources.locked().insert(key, resource.clone());
        Ok(resource)
    }

    /// The resource of `object`, and the object's own URL.
    pub(super) async fn locate(&self, object: &Value) -> Result<(Resource, String), ApiError> {
        let resource = self
            .resource(object["apiVersion"].text(), object["kind"].text())
            .await?;
        let path = resource.path_of(object);
        Ok((resource, path))
    }

    /// A name is looked for on the PATH, and a path from the scenario's folder.
    pub(super) fn program_at(&self, written: &str) -> std::path::PathBuf {
        if written.contains('/') {
            self.session.folder().join(written)
        } else {
            written.into()
        }
    }

    pub(super) fn proxied(&self) -> Connection {
        self.stage.proxy.connection(&self.caller, self.user)
    }

    /// Sends the step's request. Getting no answer is an outcome too.
    pub(super) async fn ask(
        &self,
        asked: impl Into<String>,
        request: Request,
    ) -> Result<(Outcome, Option<Reply>), StepError> {
        let (mut outcome, reply) = match self.proxied().send(request).await {
            Ok(reply) => (Outcome::of_reply(asked, &reply), Some(reply)),
            Err(error) => (self.unanswered(asked, error).await?, None),
        };
        self.show_interference(&mut outcome).await;
        Ok((outcome, reply))
    }

    /// Shows the faults that the step has met, and what controllers and webhooks did meanwhile.
    pub(super) async fn show_interference(&self, outcome: &mut Outcome) {
        let mut injections = self.caller.take_injections();
        injections.sort();
        if !injections.is_empty() {
            outcome.show("injected", counted(&injections));
        }
        let controllers = self.stage.proxy.controllers();
        if self.stage.cluster.health.can_read_objects() && self.caller.seat.get().is_none() {
            controllers.react(self.direct()).await.ok();
        }
        let reactions = controllers.take_reactions().await;
        if !reactions.writes.is_empty() {
            outcome.show("controllers", reactions.writes);
        }
        if let Some(fight) = reactions.fight {
            (outcome.failed, outcome.message) = (true, Some(fight));
        }
        let fixtures = self.stage.fixtures.lock().await;
        let received = fixtures
            .iter()
            .map(|(name, fixture)| (name.clone(), fixture.take_received()));
        let received: Entry = received
            .filter(|(_, calls)| !calls.is_empty())
            .map(|(name, calls)| (name, calls.into()))
            .collect();
        if !received.is_empty() {
            outcome.show("received", received);
        }
    }

    /// Like [`Self::ask`], for a request whose answer is the outcome's object.
    pub(super) async fn ask_for_object(
        &self,
        asked: impl Into<String>,
        request: Request,
    ) -> Result<Outcome, StepError> {
        let (mut outcome, reply) = self.ask(asked, request).await?;
        outcome.object = reply
            .filter(Reply::is_success)
            .and_then(|reply| reply.json());
        outcome
            .object
            .iter()
            .for_each(|object| self.session.masks().learn(object));
        Ok(outcome)
    }

    pub(super) async fn unanswered(
        &self,
        asked: impl Into<String>,
        error: ApiError,
    ) -> Result<Outcome, StepError> {
        if matches!(error, ApiError::Build(_)) {
            return Err(StepError::Failed(error.to_string()));
        }
        self.stage.cluster.check_alive().await?;
        Ok(Outcome {
            failed: true,
            message: Some("the connection closed without an answer".to_owned()),
            ..Outcome::new(asked)
        })
    }

    pub(super) async fn before_openapi(&self) -> Result<(), ApiError> {
        if !self.settles() {
            return Ok(());
        }
        self.barrier(
            "the server to publish OpenAPI",
            self.stage.barriers.before_openapi(&self.stage.cluster),
        )
        .await
    }
}

/// An object as a transcript names it: `Server default/web (policy.linkerd.io/v1beta1)`.
pub(super) fn title(object: &Value, resource: &Resource, subresource: Option<&str>) -> String {
    let metadata = &object["metadata"];
    let name = metadata["name"].as_str().map_or_else(
        || format!("{}*", metadata["generateName"].text()),
        str::to_owned,
    );
    let namespace = resource
        .namespace_of(object)
        .map(|namespace| format!("{namespace}/"))
        .unwrap_or_default();
    let part = subresource
        .map(|name| format!("the {name} of "))
        .unwrap_or_default();
    format!(
        "{part}{} {namespace}{name} ({})",
        object["kind"].text(),
        object["apiVersion"].text()
    )
}

/// `namespace/name`, or the name alone.
pub(super) fn short_name(object: &Value) -> String {
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{namespace}/{}", object["metadata"]["name"].text()),
        None => object["metadata"]["name"].text().to_owned(),
    }
}

pub(super) fn with_subresource(path: String, subresource: Option<&str>) -> String {
    subresource.map_or(path.clone(), |name| {
        format!("{path}/{}", crate::model::escape(name))
    })
}

/// Lines, with each run of equal ones as one.
pub(super) fn counted(lines: &[String]) -> Value {
    let once = |run: &[String]| {
        if run.len() == 1 {
            run[0].clone()
        } else {
            format!("{} ({} times)", run[0], run.len())
        }
    };
    lines.chunk_by(|a, b| a == b).map(once).collect()
}
