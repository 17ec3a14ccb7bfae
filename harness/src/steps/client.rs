//! A step's line to one cluster: its requests, what came of them, and the barriers around them.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use serde_json::Value;

use super::{StepError, waiting::Waiting};
use crate::{
    api::{ApiError, Connection, Reply, Request},
    barriers::Written,
    cluster::ApiServer,
    model::{Json, Minor, NoiseLog, Resource},
    proxy::{Caller, Identity, Origin},
    record::{Injection, ObjectChange, Outcome},
    scenario::Spelled,
    schedule::{Seat, Subject, Turn},
    support::{Locked, pki::PkiError},
    testbed::Testbed,
};

pub(super) struct Client<'a> {
    pub testbed: &'a Testbed,
    pub caller: Arc<Caller>,
    /// For an actor in a race.
    pub seat: Option<Seat>,
    pub wants_barriers: bool,
    pub noise: &'a NoiseLog,
    pub spelled: &'a Spelled,
    pub waiting: &'a Mutex<Waiting>,
}

pub(super) fn out_of_reach(asked: &str) -> Outcome {
    let mut outcome = Outcome::new(asked);
    outcome.fail("the control plane is out");
    outcome
}

impl Client<'_> {
    /// Past the proxy: nothing sent here is in the journal.
    pub fn direct(&self) -> &Connection {
        &self.server().direct
    }

    /// The first of the step's servers that is up, or else any that is.
    fn server(&self) -> &ApiServer {
        self.testbed
            .cluster
            .server_among(&self.caller.identity.servers)
    }

    pub fn minor(&self) -> Minor {
        self.server().minor()
    }

    pub fn require_running_etcd(&self) -> Result<(), StepError> {
        if self.testbed.cluster.health.is_etcd_paused() {
            return Err(StepError::NotOnThisCluster(
                "etcd is paused, so `heal` that first",
            ));
        }
        Ok(())
    }

    pub fn proxied(&self) -> Connection {
        self.testbed.proxy.connection(&self.caller)
    }

    /// A caller for something that the step starts, with the same user and servers.
    pub fn new_caller(&self, origin: Origin) -> Result<Arc<Caller>, PkiError> {
        let identity = Identity {
            user: self.caller.identity.user.clone(),
            servers: self.caller.identity.servers.clone(),
            ..Identity::of(origin)
        };
        self.testbed.proxy.caller(identity, None)
    }

    /// In a race, waits until it is the step's turn to read this past the proxy. The turn lasts
    /// until it is dropped.
    pub async fn turn_to_read(&self, subject: Subject) -> Option<Turn> {
        self.seat.as_ref()?.turn_to_read(subject).await
    }

    /// What is at `path`, read past the proxy. In an outage nothing is.
    pub async fn look(&self, path: &str) -> Result<Option<Value>, ApiError> {
        let _turn = self.turn_to_read(Subject::at(path)).await;
        if self.testbed.cluster.health.is_out() {
            return Ok(None);
        }
        self.direct().look(path).await
    }

    /// The outcome of a step that cannot even begin without the control plane, if that is out.
    pub fn outage(&self, asked: &str) -> Option<Outcome> {
        self.testbed
            .cluster
            .health
            .is_out()
            .then(|| out_of_reach(asked))
    }

    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Resource, ApiError> {
        if let Some(found) = self
            .testbed
            .find_resource(self.direct(), api_version, kind)
            .await?
        {
            return Ok(found);
        }
        // Another actor may be about to install the kind.
        if let Some(seat) = &self.seat
            && let Some(_turn) = seat.turn_to_guess(api_version, kind).await
        {
            return self
                .testbed
                .resource(self.direct(), api_version, kind)
                .await;
        }
        Ok(Resource::guess(api_version, kind))
    }

    /// The resource of `object`, and the object's own URL.
    pub async fn locate(&self, object: &Value) -> Result<(Resource, String), ApiError> {
        let resource = self.resource(object.api_version(), object.kind()).await?;
        let path = resource.path_of(object);
        Ok((resource, path))
    }

    /// Sends the step's request. Getting no answer is an outcome too. The reply comes back only if
    /// it is a success.
    pub async fn ask(
        &self,
        asked: impl Into<String>,
        request: Request,
    ) -> Result<(Outcome, Option<Reply>), StepError> {
        let (mut outcome, reply) = match self.proxied().send(request).await {
            Ok(reply) => (Outcome::of_reply(asked, &reply), Some(reply)),
            Err(error) => (self.unanswered(asked, error).await?, None),
        };
        self.observe(&mut outcome).await;
        Ok((outcome, reply.filter(Reply::is_success)))
    }

    /// Like [`Self::ask`], for a request whose answer is the outcome's object.
    pub async fn ask_for_object(
        &self,
        asked: impl Into<String>,
        request: Request,
    ) -> Result<Outcome, StepError> {
        let (mut outcome, reply) = self.ask(asked, request).await?;
        self.set_object(&mut outcome, reply.and_then(|reply| reply.json()));
        Ok(outcome)
    }

    pub fn set_object(&self, outcome: &mut Outcome, object: Option<Value>) {
        if let Some(object) = &object {
            self.noise.learn_from(object);
        }
        outcome.object = object;
    }

    pub async fn unanswered(
        &self,
        asked: impl Into<String>,
        error: ApiError,
    ) -> Result<Outcome, StepError> {
        if matches!(error, ApiError::Build(_)) {
            return Err(error.into());
        }
        self.testbed.cluster.check_alive().await?;
        let mut outcome = Outcome::new(asked);
        outcome.fail("the connection closed without an answer");
        Ok(outcome)
    }

    /// Adds what the step wrote, the faults that it met, and what controllers and webhooks did.
    pub async fn observe(&self, outcome: &mut Outcome) {
        let controllers = &self.testbed.controllers;
        // In a race they react only to writes, since those are what an order is made of.
        if self.seat.is_none() {
            controllers.react().await;
        }
        let (reactions, fight) = controllers.take_reactions().await;
        outcome.interference.reactions = reactions;
        if let Some(fight) = fight {
            outcome.fail(fight.to_string());
        }
        for (name, fixture) in self.testbed.fixtures.lock().await.iter() {
            let calls = fixture.take_received();
            if !calls.is_empty() {
                outcome.interference.received.push((name.clone(), calls));
            }
        }
        self.read_journal(outcome);
    }

    fn read_journal(&self, outcome: &mut Outcome) {
        let mut writes = Vec::new();
        for exchange in self.caller.take_effects() {
            for fault in &exchange.faults {
                outcome.interference.injections.push(Injection {
                    fault: fault.clone(),
                    request: exchange.subject(),
                });
            }
            let Some(write) = exchange.write else {
                continue;
            };
            if let Some(prefix) = &write.call.generate_name {
                self.noise.learn_name(prefix, &write.call.object.name);
            }
            writes.push(write);
        }
        outcome.changes = ObjectChange::of(writes);
    }

    /// Whether the step's own server can be waited for, until its caches have every write.
    pub fn can_await_caches(&self) -> bool {
        self.settles()
            && self.server().follows_etcd()
            && self.testbed.cluster.health.can_read_objects()
    }

    /// Whether barriers are to run.
    pub fn settles(&self) -> bool {
        let cluster = &self.testbed.cluster;
        self.wants_barriers && !cluster.health.is_out() && cluster.live_servers().next().is_some()
    }

    pub fn wait_for(&self, waiting: Waiting) {
        *self.waiting.locked() = waiting;
    }

    /// Runs a barrier that waits for `what`.
    pub async fn barrier<T>(&self, what: &'static str, wait: impl Future<Output = T>) -> T {
        self.wait_for(Waiting::Barrier(what));
        let result = wait.await;
        self.wait_for(Waiting::Answer);
        result
    }

    /// Waits until the server has acted on what the step stored.
    pub async fn after_writes(&self, outcome: &Outcome) -> Result<(), ApiError> {
        let stored = outcome.changes.iter().filter(|change| change.was_stored());
        let written = stored.map(|change| change.object.clone().into()).collect();
        self.after_written(&written).await
    }

    pub async fn after_written(&self, written: &BTreeSet<Written>) -> Result<(), ApiError> {
        if !self.settles() {
            return Ok(());
        }
        let Testbed {
            barriers, cluster, ..
        } = self.testbed;
        let acted = barriers.after_writes(cluster, written);
        self.barrier("the server to act on its writes", acted)
            .await?;
        let leads_to_a_route = |it: &Written| ["apiservices", "services"].contains(&&*it.resource);
        if written.iter().any(leads_to_a_route) {
            self.until_routed_apis_are_noticed().await?;
        }

        // Another actor's request for OpenAPI may be held already, past its own barrier.
        let changes_openapi = |it: &Written| it.group.starts_with("apiextensions.");
        if self.seat.is_some() && written.iter().any(changes_openapi) {
            self.before_openapi().await?;
        }
        Ok(())
    }

    /// Waits until each routed APIService is as available as its backend is.
    pub async fn until_routed_apis_are_noticed(&self) -> Result<(), ApiError> {
        if !self.settles() {
            return Ok(());
        }
        let Testbed {
            barriers,
            cluster,
            routes,
            ..
        } = self.testbed;
        for (name, is_up) in routes.api_services().await? {
            let noticed = barriers.after_backend_change(cluster, &name, is_up);
            self.barrier("the aggregator to notice the route", noticed)
                .await?;
        }
        Ok(())
    }

    pub async fn before_openapi(&self) -> Result<(), ApiError> {
        if !self.settles() {
            return Ok(());
        }
        let published = self.testbed.barriers.before_openapi(&self.testbed.cluster);
        self.barrier("the server to publish OpenAPI", published)
            .await
    }
}
