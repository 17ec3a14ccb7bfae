//! Objects that a barrier creates, and removes again however the barrier ends.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use http::StatusCode;
use serde_json::Value;
use tokio::sync::{RwLock, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    api::{ApiError, Connection, Etcd, EtcdError, Request},
    cluster::ApiServer,
    model::Json,
};

/// The server ends a request after a minute, so only an etcd that is paused takes longer.
const REMOVAL_LIMIT: Duration = Duration::from_secs(70);

pub(super) struct Sentinel {
    /// The path to POST it to.
    pub collection: String,
    /// Where etcd keeps that collection, under `/registry/`.
    pub stored_in: String,
    pub object: Value,
}

/// A name that no earlier sentinel had. It sorts first, so that a sentinel webhook is called first.
pub(super) fn sentinel_name() -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    format!("0-skewer-{}", SERIAL.fetch_add(1, Ordering::Relaxed))
}

/// The sentinels of one cluster.
#[derive(Default)]
pub(super) struct Sentinels {
    /// Held for reading while any exist.
    in_use: Arc<RwLock<()>>,
}

impl Sentinels {
    /// Creates the sentinels, runs `wait`, and removes them.
    ///
    /// A step that runs out of time drops this future. So a task does the writing: it outlives the
    /// future, and sees a POST through before it removes what that stored.
    pub async fn during(
        &self,
        server: &ApiServer,
        sentinels: Vec<Sentinel>,
        wait: impl Future<Output = Result<(), ApiError>>,
    ) -> Result<(), ApiError> {
        let in_use = self.in_use.clone().read_owned().await;
        let over = CancellationToken::new();
        let barrier = over.clone().drop_guard();
        let (report, created) = oneshot::channel();
        let direct = server.direct.clone();
        let etcd = server.etcd.clone();
        let task = tokio::spawn(async move {
            let mut keys = Vec::new();
            report
                .send(create(&direct, sentinels, &over, &mut keys).await)
                .ok();
            over.cancelled().await;
            let removed = remove(&etcd, &keys).await;
            drop(in_use);
            removed
        });
        let waited = async {
            created.await.map_err(lost)??;
            wait.await
        };
        let waited = waited.await;
        drop(barrier);
        task.await.map_err(lost)??;
        waited
    }

    /// Waits until no barrier has any, not even one that was dropped.
    pub async fn until_gone(&self) {
        tokio::time::timeout(REMOVAL_LIMIT, self.in_use.write())
            .await
            .ok();
    }
}

fn lost(error: impl std::error::Error) -> ApiError {
    ApiError::Send(format!("the task that writes sentinels ended: {error}"))
}

/// Adds to `keys` the etcd key of each sentinel that may have been stored.
async fn create(
    direct: &Connection,
    sentinels: Vec<Sentinel>,
    over: &CancellationToken,
    keys: &mut Vec<String>,
) -> Result<(), ApiError> {
    for Sentinel {
        collection,
        stored_in,
        object,
    } in sentinels
    {
        if over.is_cancelled() {
            break;
        }
        let created = direct.demand(Request::post(collection, &object)).await;
        let is_anothers = matches!(
            created,
            Err(ApiError::Probe {
                code: StatusCode::CONFLICT,
                ..
            })
        );
        if !is_anothers {
            keys.push(format!("/registry/{stored_in}/{}", object.name()));
        }
        created?;
    }
    Ok(())
}

/// Deletes in etcd. Through the API a user's webhook could refuse or stall, and a CRD's finalizer
/// would first start storage for it.
async fn remove(etcd: &Etcd, keys: &[String]) -> Result<(), EtcdError> {
    for key in keys {
        etcd.delete(key).await?;
    }
    Ok(())
}
