//! What a block hands down to the steps in it.

use std::{sync::Arc, time::Duration};

use crate::{
    scenario::{Recording, Scenario, Step, TimeSpan},
    schedule::Gate,
    steps::Invocation,
};

/// The limit that counts in a race is the conductor's, which leaves out the time a request is held.
const ACTOR_STEP_LIMIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub cluster: usize,
    pub servers: &'a [String],
    pub user: Option<&'a str>,
    pub timeout: Option<TimeSpan>,
    pub recording: Option<Recording>,
    /// In a race, a failure is an outcome.
    pub is_racing: bool,
    wants_barriers: bool,
    actor: Option<(&'a Arc<Gate>, usize)>,
}

impl<'a> Scope<'a> {
    pub fn of(scenario: &Scenario) -> Self {
        Self {
            cluster: 0,
            servers: &[],
            user: None,
            timeout: None,
            recording: scenario.recording,
            is_racing: false,
            wants_barriers: scenario.settle,
            actor: None,
        }
    }

    pub fn enter(self, step: &'a Step) -> Self {
        let cluster = step.cluster.as_ref().map_or(self.cluster, |it| it.index);
        let inherits_servers = step.servers.is_empty() && cluster == self.cluster;
        Self {
            cluster,
            servers: if inherits_servers {
                self.servers
            } else {
                &step.servers
            },
            user: step.user.as_deref().or(self.user),
            timeout: step.timeout.or(self.timeout),
            recording: step.recording.or(self.recording),
            wants_barriers: step.settle.unwrap_or(self.wants_barriers),
            ..self
        }
    }

    pub fn of_actor(self, gate: &'a Arc<Gate>, actor: usize) -> Self {
        Self {
            is_racing: true,
            actor: Some((gate, actor)),
            timeout: Some(TimeSpan(ACTOR_STEP_LIMIT)),
            ..self
        }
    }

    /// For the `then` steps of a race.
    pub fn after_actors(self) -> Self {
        Self {
            is_racing: true,
            // They tell its outcomes apart, however little of the race is recorded.
            recording: self
                .recording
                .filter(|it| matches!(it, Recording::Full | Recording::Changes)),
            ..self
        }
    }

    /// The scope must have been entered for `step`.
    pub fn invoke(self, step: &'a Step) -> Invocation<'a> {
        Invocation {
            step,
            cluster: self.cluster,
            servers: self.servers,
            user: self.user,
            wants_barriers: self.wants_barriers,
            timeout: self.timeout,
            is_racing: self.is_racing,
            actor: self.actor,
        }
    }
}
