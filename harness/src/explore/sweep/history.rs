//! All that has happened to a cluster's objects since a run began, whoever did it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::state::{Life, State};
use crate::{
    api::{ApiError, EtcdError, KeyChange, KeyEvent, Request, find_resource},
    cluster::{Cluster, changes_while_idle},
    model::{Json, ObjectKey, Resource, escape, object_in},
    support::{Locked, Poll},
};

/// The server's own record of the addresses that it has given out.
const ALLOCATIONS: [&str; 2] = ["ranges/", "ipaddresses/"];

/// The `apiVersion` and the kind that objects are stored as.
pub(super) type Stored = (String, String);

pub(super) struct History<'a> {
    cluster: &'a Cluster,
    /// The revision that it counts from.
    start: i64,
    log: Arc<Mutex<Log>>,
    known: tokio::sync::Mutex<Known>,
    _follower: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Log {
    revision: i64,
    last_change: Option<Instant>,
    changes: Vec<Change>,
    failure: Option<EtcdError>,
}

#[derive(Clone)]
struct Change {
    key: String,
    /// `None` if the value cannot be read.
    stored: Option<Stored>,
    revision: i64,
    change: KeyChange,
}

/// What the server has been asked, and will not change.
#[derive(Default)]
struct Known {
    resources: BTreeMap<Stored, Resource>,
    at_start: BTreeMap<Stored, Vec<Value>>,
    /// By key, and the revision of its deletion.
    deleted: BTreeMap<(String, i64), Option<Value>>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum LookError {
    #[error("{0} is neither JSON nor protobuf in etcd, so it cannot be compared")]
    Undecodable(String),
    #[error("{kind} cannot be listed: {message}")]
    Refused { kind: String, message: String },
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl Log {
    fn add(&mut self, event: KeyEvent) {
        self.revision = event.revision;
        let Some(key) = event.key else { return };
        if changes_while_idle(&key) || ALLOCATIONS.iter().any(|start| key.starts_with(start)) {
            return;
        }
        self.last_change = Some(Instant::now());
        let stored =
            object_in(&event.value).map(|it| (it.api_version().to_owned(), it.kind().to_owned()));
        self.changes.push(Change {
            key,
            stored,
            revision: event.revision,
            change: event.change,
        });
    }
}

impl Change {
    /// A key ends in the object's namespace, if it has one, and its name.
    fn object(&self, resource: &Resource) -> ObjectKey {
        let mut parts = self.key.rsplit('/');
        let name = parts.next().unwrap_or_default();
        key_of(resource, parts.next().filter(|_| resource.namespaced), name)
    }
}

fn key_of(resource: &Resource, namespace: Option<&str>, name: &str) -> ObjectKey {
    ObjectKey {
        group: resource.group.clone(),
        resource: resource.plural.clone(),
        namespace: namespace.map(str::to_owned),
        name: name.to_owned(),
    }
}

impl<'a> History<'a> {
    pub async fn begin(cluster: &'a Cluster) -> Result<Self, ApiError> {
        let start = cluster.etcd.revision().await?;
        let mut watch = cluster.etcd.watch_after(start).await?;
        let log = Arc::new(Mutex::new(Log {
            revision: start,
            ..Log::default()
        }));
        let shared = log.clone();
        let follow = async move {
            let failure = loop {
                match watch.next().await {
                    Ok(events) => {
                        let mut log = shared.locked();
                        for event in events {
                            log.add(event);
                        }
                    }
                    Err(error) => break error,
                }
            };
            shared.locked().failure = Some(failure);
        };
        Ok(Self {
            cluster,
            start,
            log,
            known: Default::default(),
            _follower: AbortOnDropHandle::new(tokio::spawn(follow)),
        })
    }

    /// Counts from now on.
    pub async fn begin_anew(&mut self) -> Result<(), ApiError> {
        self.start = self.revision().await?;
        self.log
            .locked()
            .changes
            .retain(|change| change.revision > self.start);
        Ok(())
    }

    pub fn last_change(&self) -> Option<Instant> {
        self.log.locked().last_change
    }

    /// The latest one, once it knows of all up to there.
    async fn revision(&self) -> Result<i64, ApiError> {
        let revision = self.cluster.etcd.revision().await?;
        let mut poll = Poll::new();
        while self.log.locked().revision < revision {
            if let Some(failure) = self.log.locked().failure.take() {
                return Err(failure.into());
            }
            poll.pause().await;
        }
        Ok(revision)
    }

    /// Every object of the kinds that have changed, and of `more`, at one revision.
    pub async fn look(&self, more: &BTreeSet<Stored>) -> Result<State, LookError> {
        let revision = self.revision().await?;
        let mut changes = self.log.locked().changes.clone();
        changes.retain(|change| change.revision <= revision);
        let mut state = State {
            start: self.start,
            revision,
            kinds: more.clone(),
            ..State::default()
        };
        for change in &changes {
            let stored = change.stored.clone();
            state
                .kinds
                .insert(stored.ok_or_else(|| LookError::Undecodable(change.key.clone()))?);
        }

        let known = &mut *self.known.lock().await;
        let mut listed = BTreeSet::new();
        for stored in state.kinds.clone() {
            let Some(resource) = self.resource(known, &stored).await? else {
                continue;
            };
            // An upgrade may have stored one kind at two versions.
            if listed.insert((resource.group.clone(), resource.plural.clone())) {
                let is_of_kind = |change: &&Change| {
                    change
                        .stored
                        .as_ref()
                        .is_some_and(|it| is_same_kind(it, &stored))
                };
                let own: Vec<&Change> = changes.iter().filter(is_of_kind).collect();
                self.add_kind(&mut state, known, &stored, &resource, &own)
                    .await?;
            }
        }
        Ok(state)
    }

    async fn add_kind(
        &self,
        state: &mut State,
        known: &mut Known,
        stored: &Stored,
        resource: &Resource,
        changes: &[&Change],
    ) -> Result<(), LookError> {
        let mut births = BTreeMap::new();
        for change in changes {
            let key = change.object(resource);
            match change.change {
                KeyChange::Created => drop(births.insert(key, change.revision)),
                KeyChange::Updated => {}
                KeyChange::Deleted => {
                    let born = births.remove(&key).unwrap_or(0);
                    let object = self.before_deletion(known, resource, change).await?;
                    state.lives.extend(object.map(|object| Life {
                        key,
                        object,
                        born,
                        died: Some(change.revision),
                    }));
                }
            }
        }
        let life = |object: Value| {
            let key = key_of(resource, object.namespace(), object.name());
            Life {
                born: births.get(&key).copied().unwrap_or(0),
                key,
                object,
                died: None,
            }
        };
        let now = self.list(resource, None, state.revision).await?;
        state.lives.extend(now.into_iter().map(life));

        if !known.at_start.contains_key(stored) {
            let list = self.list(resource, None, self.start).await?;
            known.at_start.insert(stored.clone(), list);
        }
        state
            .at_start
            .extend(known.at_start[stored].iter().cloned().map(life));
        Ok(())
    }

    async fn before_deletion(
        &self,
        known: &mut Known,
        resource: &Resource,
        deletion: &Change,
    ) -> Result<Option<Value>, LookError> {
        let place = (deletion.key.clone(), deletion.revision);
        if let Some(object) = known.deleted.get(&place) {
            return Ok(object.clone());
        }
        let key = deletion.object(resource);
        let found = self
            .list(resource, key.namespace.as_deref(), deletion.revision - 1)
            .await?;
        let object = found.into_iter().find(|object| object.name() == key.name);
        Ok(known.deleted.entry(place).or_insert(object).clone())
    }

    /// A kind that is no longer served has no objects.
    async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        revision: i64,
    ) -> Result<Vec<Value>, LookError> {
        let request = Request::get(resource.collection(namespace))
            .query("resourceVersion", &*revision.to_string())
            .query("resourceVersionMatch", "Exact");
        let reply = self.cluster.direct.send(request).await?;
        if reply.is_success() || reply.code == 404 {
            return Ok(reply.json().unwrap_or_default().typed_items());
        }
        Err(LookError::Refused {
            kind: resource.plural.clone(),
            message: reply.status().unwrap_or_default()["message"]
                .text()
                .to_owned(),
        })
    }

    /// At a version that is served, which the stored one need not be.
    async fn resource(
        &self,
        known: &mut Known,
        stored: &Stored,
    ) -> Result<Option<Resource>, ApiError> {
        if let Some(resource) = known.resources.get(stored) {
            return Ok(Some(resource.clone()));
        }
        let direct = &self.cluster.direct;
        let Some(mut resource) = find_resource(direct, &stored.0, &stored.1).await? else {
            return Ok(None);
        };
        let group = direct
            .look(format!("/apis/{}", escape(&resource.group)))
            .await?
            .unwrap_or_default();
        let others = group["versions"]
            .items()
            .iter()
            .map(|it| it["version"].text().to_owned());
        for version in Vec::from_iter([resource.version.clone()].into_iter().chain(others)) {
            resource.version = version;
            let probe = Request::get(resource.collection(None)).query("limit", "1");
            if direct.send(probe).await?.code != 404 {
                known.resources.insert(stored.clone(), resource.clone());
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }
}

fn is_same_kind(one: &Stored, other: &Stored) -> bool {
    let group = |stored: &'_ Stored| crate::model::split_api_version(&stored.0).0.to_owned();
    one.1 == other.1 && group(one) == group(other)
}
