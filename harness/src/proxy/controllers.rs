//! The field managers of `controller` steps.
//!
//! They react inside the proxy, after a write is stored and before it is answered. That makes each
//! the fastest controller possible, and the same on every run; a `race` tries the slower ones.

use std::collections::BTreeSet;

use serde_json::Value;
use tokio::sync::Mutex;

use super::{Call, ObjectKey};
use crate::{
    api::{ApiError, Connection, Request},
    model::{Json, diff::first_mismatch},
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
    pub _caller: std::sync::Arc<super::Caller>,
    /// The watched object's uid when it last wrote.
    pub acted_for: Option<Value>,
    /// The resourceVersion at which its write last failed, or did not stick.
    pub stuck_at: Option<Value>,
}

/// What the controllers did.
#[derive(Default)]
pub(crate) struct Reactions {
    pub writes: Vec<String>,
    pub fight: Option<String>,
}

#[derive(Default)]
pub(crate) struct Controllers(Mutex<(Vec<Controller>, Reactions)>);

impl Controller {
    /// The first field that is not as it wants it.
    fn drift(&self, current: &Value) -> Option<String> {
        first_mismatch(current, &self.desired).map(|path| path.to_string())
    }

    /// Writes if there is cause to, and then returns a line about it and the field that had drifted.
    async fn reconcile(
        &mut self,
        direct: &Connection,
    ) -> Result<Option<(String, Option<String>)>, ApiError> {
        let Some(watched) = direct.look(&self.watched_path).await? else {
            return Ok(None);
        };
        let current = direct.look(&self.path).await?.unwrap_or_default();
        let (uid, version) = (
            Some(watched["metadata"]["uid"].clone()),
            |object: &Value| Some(object["metadata"]["resourceVersion"].clone()),
        );
        let drift = self.drift(&current);
        if self.acted_for == uid && (drift.is_none() || self.stuck_at == version(&current)) {
            return Ok(None);
        }
        let reply = self.connection.send(self.write.clone()).await.ok();
        let stored = reply
            .as_ref()
            .filter(|reply| reply.is_success())
            .and_then(|reply| reply.json())
            .unwrap_or(current);
        (self.acted_for, self.stuck_at) = (uid, self.drift(&stored).and(version(&stored)));
        let answer = reply.map_or("no answer".to_owned(), |reply| {
            format!(
                "{} {}",
                reply.code.as_u16(),
                reply.status().unwrap_or_default()["message"].text()
            )
            .trim_end()
            .to_owned()
        });
        Ok(Some((
            format!("{} writes {} → {answer}", self.manager, self.title),
            drift,
        )))
    }
}

impl Controllers {
    /// Replaces the controllers of one manager.
    pub async fn set(&self, manager: &str, controllers: Vec<Controller>) {
        let all = &mut self.0.lock().await.0;
        all.retain(|other| other.manager != manager);
        all.extend(controllers);
    }

    pub async fn clear(&self) {
        *self.0.lock().await = Default::default();
    }

    /// Every object that a controller watches or writes.
    pub async fn objects(&self) -> Vec<ObjectKey> {
        let all = &self.0.lock().await.0;
        all.iter()
            .flat_map(|controller| [&controller.path, &controller.watched_path])
            .filter_map(|path| Call::object_at(path))
            .collect()
    }

    pub async fn take_reactions(&self) -> Reactions {
        std::mem::take(&mut self.0.lock().await.1)
    }

    /// Returns once they are quiet. Those that fight are stopped.
    pub async fn react(&self, direct: &Connection) -> Result<(), ApiError> {
        let (all, reactions) = &mut *self.0.lock().await;
        let earlier = reactions.writes.len();
        for round in 1.. {
            let (mut managers, mut fields) = (BTreeSet::new(), BTreeSet::new());
            for controller in all.iter_mut() {
                if let Some((line, field)) = controller.reconcile(direct).await? {
                    reactions.writes.push(line);
                    managers.insert(controller.manager.clone());
                    fields.insert(format!(
                        "{} of {}",
                        field.unwrap_or_default(),
                        controller.title
                    ));
                }
            }
            if managers.is_empty() {
                break;
            }
            if round == MAX_ROUNDS {
                all.retain(|controller| !managers.contains(&controller.manager));
                reactions.writes.truncate(earlier + 2 * managers.len());
                let list = |names: BTreeSet<String>| Vec::from_iter(names).join(" and ");
                reactions.fight = Some(format!(
                    "{} fight over {}; stopped after {MAX_ROUNDS} rounds",
                    list(managers),
                    list(fields)
                ));
                break;
            }
        }
        Ok(())
    }
}
