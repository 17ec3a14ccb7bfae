//! The field managers of `controller` steps.
//!
//! They react inside the proxy, after a write is stored and before it is answered. That makes each
//! the fastest controller possible, and the same on every run; a `race` tries the slower ones.

use std::{collections::BTreeSet, fmt, sync::Arc};

use http::StatusCode;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{
    api::{ApiError, Connection, Request},
    cluster::{Cluster, Health},
    model::{FieldPath, Json, ObjectKey, diff::first_mismatch},
    proxy::Caller,
};

/// Two managers that still undo each other after this many rounds always will.
const MAX_ROUNDS: usize = 10;

/// Keeps one object as it wants it, while another exists.
pub(crate) struct Controller {
    pub manager: String,
    /// The object, as a transcript names it.
    pub title: String,
    pub path: String,
    pub desired: Value,
    pub watched_path: String,
    pub write: Request,
    /// Through the proxy, so that faults apply.
    pub connection: Connection,
    /// Keeps the connection's token valid.
    pub _caller: Arc<Caller>,
}

struct Running {
    controller: Controller,
    /// The watched object's uid when it last wrote.
    acted_for: Option<String>,
    /// The resourceVersion at which its write last failed, or did not stick.
    stuck_at: Option<String>,
}

/// One write of a controller's.
#[derive(Clone, Debug)]
pub(crate) struct Reaction {
    pub manager: String,
    pub title: String,
    /// The first field that was not as it wants it.
    pub drift: Option<FieldPath>,
    /// `None` if the server did not answer.
    pub code: Option<StatusCode>,
    /// Why the server refused, if it did.
    pub message: String,
}

/// The last round of controllers that kept undoing each other's writes.
#[derive(Clone, Debug)]
pub(crate) struct Fight(Vec<Reaction>);

pub(crate) struct Controllers {
    direct: Connection,
    health: Arc<Health>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Vec<Running>,
    reactions: Vec<Reaction>,
    fight: Option<Fight>,
}

impl Running {
    /// Writes if there is cause to.
    async fn reconcile(&mut self, direct: &Connection) -> Result<Option<Reaction>, ApiError> {
        let controller = &self.controller;
        let Some(watched) = direct.look(&controller.watched_path).await? else {
            return Ok(None);
        };
        let current = direct.look(&controller.path).await?.unwrap_or_default();
        let drift = first_mismatch(&current, &controller.desired);
        let has_acted = self.acted_for.as_deref() == Some(watched.uid());
        let is_stuck = self.stuck_at.as_deref() == Some(current.resource_version());
        if has_acted && (drift.is_none() || is_stuck) {
            return Ok(None);
        }

        let reply = controller
            .connection
            .send(controller.write.clone())
            .await
            .ok();
        let stored = match &reply {
            Some(reply) if reply.is_success() => reply.json().unwrap_or(current),
            _ => current,
        };
        let still_drifts = first_mismatch(&stored, &controller.desired).is_some();
        self.acted_for = Some(watched.uid().to_owned());
        self.stuck_at = still_drifts.then(|| stored.resource_version().to_owned());
        let status = reply.as_ref().and_then(|reply| reply.status());
        Ok(Some(Reaction {
            manager: controller.manager.clone(),
            title: controller.title.clone(),
            drift,
            code: reply.map(|reply| reply.code),
            message: status.unwrap_or_default()["message"].text().to_owned(),
        }))
    }
}

impl Fight {
    fn managers(&self) -> BTreeSet<&str> {
        self.0.iter().map(|write| write.manager.as_str()).collect()
    }
}

impl fmt::Display for Fight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field_of = |write: &Reaction| {
            let field = write.drift.as_ref().map(FieldPath::to_string);
            format!("{} of {}", field.unwrap_or_default(), write.title)
        };
        let fields: BTreeSet<String> = self.0.iter().map(field_of).collect();
        let fields = Vec::from_iter(fields).join(" and ");
        let managers = Vec::from_iter(self.managers()).join(" and ");
        write!(
            f,
            "{managers} fight over {fields}; stopped after {MAX_ROUNDS} rounds"
        )
    }
}

impl State {
    /// Returns once they are quiet. Those that fight are stopped.
    async fn react(&mut self, direct: &Connection) -> Result<(), ApiError> {
        let earlier = self.reactions.len();
        let mut round_start = earlier;
        for _ in 0..MAX_ROUNDS {
            round_start = self.reactions.len();
            for running in &mut self.running {
                if let Some(reaction) = running.reconcile(direct).await? {
                    self.reactions.push(reaction);
                }
            }
            if self.reactions.len() == round_start {
                return Ok(());
            }
        }
        let fight = Fight(self.reactions[round_start..].to_vec());
        let managers = fight.managers();
        self.running
            .retain(|it| !managers.contains(it.controller.manager.as_str()));
        // Two writes of each show the pattern.
        self.reactions.truncate(earlier + 2 * managers.len());
        self.fight = Some(fight);
        Ok(())
    }
}

impl Controllers {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            direct: cluster.direct.clone(),
            health: cluster.health.clone(),
            state: Mutex::default(),
        }
    }

    /// Replaces the controllers of one manager.
    pub async fn set(&self, manager: &str, controllers: Vec<Controller>) {
        let running = &mut self.state.lock().await.running;
        running.retain(|other| other.controller.manager != manager);
        running.extend(controllers.into_iter().map(|controller| Running {
            controller,
            acted_for: None,
            stuck_at: None,
        }));
    }

    pub async fn clear(&self) {
        *self.state.lock().await = State::default();
    }

    /// Every object that a controller watches or writes.
    pub async fn objects(&self) -> Vec<ObjectKey> {
        let state = self.state.lock().await;
        let controllers = state.running.iter().map(|running| &running.controller);
        controllers
            .flat_map(|controller| [&controller.path, &controller.watched_path])
            .filter_map(|path| ObjectKey::at(path))
            .collect()
    }

    /// What they did since the last call.
    pub async fn take_reactions(&self) -> (Vec<Reaction>, Option<Fight>) {
        let mut state = self.state.lock().await;
        (std::mem::take(&mut state.reactions), state.fight.take())
    }
}

impl Controllers {
    pub async fn react(&self) {
        if !self.health.can_read_objects() {
            return;
        }
        if let Err(error) = self.state.lock().await.react(&self.direct).await {
            tracing::debug!("the controllers cannot read their objects: {error}");
        }
    }
}
