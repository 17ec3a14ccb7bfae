//! Mistakes that real operators have made, each planted in the handling of backup schedules.
//! Without a fault, the operator works with any of them. The scenarios in `sweeps` find them.

use std::time::Duration;

use clap::ValueEnum;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
    runtime::{
        WatchStreamExt,
        reflector::{ObjectRef, Store},
        watcher,
    },
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{database::Database, schedule};

/// The annotation that says that a Database has its schedule.
const MARK: &str = "example.com/scheduled";
const SURELY_ENOUGH: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Bug {
    /// It marks the work as done before it does it.
    MarksFirst,
    /// It creates under a generated name, and takes an error to mean that nothing was created.
    GeneratesName,
    /// It lets the finalizer go although the clean-up has failed.
    IgnoresError,
    /// It gives up on a clean-up that is slow.
    GivesUp,
    /// It waits only so long for its cache to show its own write, and then trusts the cache.
    TrustsCache,
    /// It has no finalizer, and cleans up when it sees the event of a deletion.
    NeedsEvent,
    /// It lists at `resourceVersion=0`, and deletes by name on the word of that list.
    TakesOldLists,
}

impl Bug {
    pub fn watcher_config(self) -> watcher::Config {
        match self {
            Self::TakesOldLists => watcher::Config {
                page_size: None,
                ..watcher::Config::default().any_semantic()
            },
            _ => watcher::Config::default(),
        }
    }

    pub async fn write_schedule(
        self,
        client: &Client,
        database: &Database,
        cache: &Store<Database>,
    ) -> kube::Result<()> {
        let databases = Api::namespaced(client.clone(), &database.namespace().unwrap_or_default());
        match self {
            Self::MarksFirst | Self::GeneratesName
                if is_marked(&databases.get(&database.name_any()).await?) =>
            {
                Ok(())
            }
            Self::MarksFirst => {
                mark(&databases, database).await?;
                schedule::write(client, database).await
            }
            Self::GeneratesName => {
                create_another(client, database).await?;
                mark(&databases, database).await
            }
            Self::TrustsCache if is_marked(database) => Ok(()),
            Self::TrustsCache => {
                create_another(client, database).await?;
                mark(&databases, database).await?;
                timeout(SURELY_ENOUGH, until_marked(cache, database))
                    .await
                    .ok();
                Ok(())
            }
            _ => schedule::write(client, database).await,
        }
    }

    pub async fn remove_schedule(self, client: &Client, database: &Database) -> kube::Result<()> {
        let removal = schedule::remove(client, database);
        match self {
            Self::IgnoresError => removal.await.or(Ok(())),
            Self::GivesUp => timeout(SURELY_ENOUGH, removal).await.unwrap_or(Ok(())),
            _ => removal.await,
        }
    }
}

/// What [`Bug::NeedsEvent`] has in place of the finalizer.
pub async fn clean_up_on_events(client: Client) {
    let events = watcher(
        Api::<Database>::all(client.clone()),
        watcher::Config::default(),
    );
    let mut events = events.default_backoff().boxed();
    while let Some(event) = events.next().await {
        if let Ok(watcher::Event::Delete(database)) = event
            && let Err(error) = schedule::remove(&client, &database).await
        {
            eprintln!("{error}");
        }
    }
}

fn is_marked(database: &Database) -> bool {
    database.annotations().contains_key(MARK)
}

async fn mark(databases: &Api<Database>, database: &Database) -> kube::Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {MARK: "true"}}}));
    databases
        .patch(&database.name_any(), &PatchParams::default(), &patch)
        .await?;
    Ok(())
}

async fn until_marked(cache: &Store<Database>, database: &Database) {
    let key = ObjectRef::from_obj(database);
    while !cache.get(&key).is_some_and(|cached| is_marked(&cached)) {
        sleep(Duration::from_millis(10)).await;
    }
}

async fn create_another(client: &Client, database: &Database) -> kube::Result<()> {
    let schedule = ConfigMap {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", schedule::name_for(database))),
            ..ObjectMeta::default()
        },
        ..ConfigMap::default()
    };
    schedule::api(client)
        .create(&PostParams::default(), &schedule)
        .await?;
    Ok(())
}
