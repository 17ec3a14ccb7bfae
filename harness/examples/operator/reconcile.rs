//! Gives each Database a password, a StatefulSet and an entry in the operator's own namespace.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Secret};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{
        Controller,
        controller::Action,
        finalizer::{self, Event, finalizer},
        reflector::Store,
        watcher,
    },
};
use serde_json::{Value, json};

use crate::{
    Release,
    bugs::{self, Bug},
    database::{Database, DatabaseStatus},
    schedule,
};

const MANAGER: &str = "database-operator";
const FINALIZER: &str = "example.com/backup-schedule";
const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("there is no randomness for a password")]
    Random(ring::error::Unspecified),
}

struct Operator {
    client: Client,
    release: Release,
    bug: Option<Bug>,
    cache: Store<Database>,
}

/// Returns after SIGTERM, once the work in hand is done.
pub async fn run(client: Client, release: Release, bug: Option<Bug>) {
    let all = bug.map_or_else(watcher::Config::default, Bug::watcher_config);
    if bug == Some(Bug::NeedsEvent) {
        tokio::spawn(bugs::clean_up_on_events(client.clone()));
    }
    let ours =
        watcher::Config::default().labels(&format!("app.kubernetes.io/managed-by={MANAGER}"));
    let controller = Controller::new(Api::<Database>::all(client.clone()), all);
    let cache = controller.store();
    controller
        .owns(Api::<StatefulSet>::all(client.clone()), ours)
        .shutdown_on_signal()
        .run(
            reconcile,
            |_, _, _| Action::requeue(RETRY_AFTER),
            Arc::new(Operator {
                client,
                release,
                bug,
                cache,
            }),
        )
        .for_each(async |result| {
            if let Err(error) = result {
                eprintln!("{error}");
            }
        })
        .await;
}

async fn reconcile(
    database: Arc<Database>,
    operator: Arc<Operator>,
) -> Result<Action, finalizer::Error<Error>> {
    let databases = Api::namespaced(operator.client.clone(), &namespace_of(&database));
    if operator.bug == Some(Bug::NeedsEvent) {
        let provided = operator.provide(&database, &databases).await;
        provided.map_err(finalizer::Error::ApplyFailed)?;
        return Ok(Action::await_change());
    }
    finalizer(&databases, FINALIZER, database, async |event| {
        match event {
            Event::Apply(database) => operator.provide(&database, &databases).await?,
            Event::Cleanup(database) => operator.remove_schedule(&database).await?,
        }
        Ok(Action::await_change())
    })
    .await
}

impl Operator {
    async fn provide(&self, database: &Database, databases: &Api<Database>) -> Result<(), Error> {
        self.write_secret(database).await?;
        self.write_schedule(database).await?;
        let servers = self.write_stateful_set(database).await?;

        let observed = servers.status.unwrap_or_default();
        let status = DatabaseStatus {
            observed_generation: database.metadata.generation,
            ready: observed.observed_generation == servers.metadata.generation
                && observed.ready_replicas.unwrap_or(0) == database.spec.replicas,
            version: self.server_version().to_owned(),
        };
        if database.status.as_ref() != Some(&status) {
            let patch = Patch::Merge(json!({"status": status}));
            databases
                .patch_status(&database.name_any(), &PatchParams::apply(MANAGER), &patch)
                .await?;
        }
        Ok(())
    }

    fn server_version(&self) -> &'static str {
        match self.release {
            Release::One => "16.4",
            Release::Two => "16.6",
        }
    }

    /// The password is read from the server, since a cache may not have it yet.
    async fn write_secret(&self, database: &Database) -> Result<(), Error> {
        let secrets = Api::<Secret>::namespaced(self.client.clone(), &namespace_of(database));
        let name = database.name_any();
        let stored = secrets.get_opt(&name).await?;
        let password = match stored.and_then(|secret| secret.data?.remove("password")) {
            Some(password) => String::from_utf8_lossy(&password.0).into_owned(),
            None => new_password()?,
        };
        let mut values = json!({"password": password});
        if self.release >= Release::Two {
            values["url"] = format!("postgres://app:{password}@{name}:5432").into();
        }
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": owned_by(database),
            "stringData": values,
        });
        secrets
            .patch(&name, &as_manager(), &Patch::Apply(secret))
            .await?;
        Ok(())
    }

    async fn write_stateful_set(&self, database: &Database) -> Result<StatefulSet, Error> {
        let name = database.name_any();
        let labels = json!({"example.com/database": name});
        let container = json!({
            "name": "server",
            "image": format!("example.com/postgres:{}", self.server_version()),
            "envFrom": [{"secretRef": {"name": name}}],
            "resources": {"limits": {"ephemeral-storage": format!("{}G", database.spec.gigabytes)}},
        });
        let wanted = json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": owned_by(database),
            "spec": {
                "replicas": database.spec.replicas,
                "serviceName": name,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        });
        let sets = Api::namespaced(self.client.clone(), &namespace_of(database));
        Ok(sets
            .patch(&name, &as_manager(), &Patch::Apply(wanted))
            .await?)
    }

    async fn write_schedule(&self, database: &Database) -> kube::Result<()> {
        match self.bug {
            None => schedule::write(&self.client, database).await,
            Some(bug) => {
                bug.write_schedule(&self.client, database, &self.cache)
                    .await
            }
        }
    }

    async fn remove_schedule(&self, database: &Database) -> kube::Result<()> {
        match self.bug {
            None => schedule::remove(&self.client, database).await,
            Some(bug) => bug.remove_schedule(&self.client, database).await,
        }
    }
}

fn namespace_of(database: &Database) -> String {
    database.namespace().unwrap_or_default()
}

fn owned_by(database: &Database) -> Value {
    json!({
        "name": database.name_any(),
        "labels": {"app.kubernetes.io/managed-by": MANAGER},
        "ownerReferences": [database.controller_owner_ref(&())],
    })
}

pub fn as_manager() -> PatchParams {
    PatchParams::apply(MANAGER).force()
}

fn new_password() -> Result<String, Error> {
    let random = ring::rand::generate::<[u8; 12]>(&ring::rand::SystemRandom::new());
    Ok(hex::encode(random.map_err(Error::Random)?.expose()))
}
