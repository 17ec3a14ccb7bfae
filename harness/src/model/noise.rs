//! The names that differ between identical runs, and that only the run itself can know.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::Json;
use crate::support::Locked;

/// The server adds this many characters to a `generateName`.
const SUFFIX_LENGTH: usize = 5;
/// It cuts the prefix so that the name is no longer than this.
const MAX_NAME_LENGTH: usize = 63;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Noise {
    TemporaryFolder(String),
    ScenarioFolder(String),
    /// What the API server calls this machine.
    Host(String),
    GeneratedName {
        prefix: String,
        name: String,
    },
}

/// All that a pass has learnt, oldest first. Clones share one log, which only grows.
#[derive(Clone, Debug, Default)]
pub(crate) struct NoiseLog(Arc<Mutex<Vec<Noise>>>);

/// A log as it stood at one moment, so that what is learnt later changes no earlier step's text.
#[derive(Clone, Debug, Default)]
pub(crate) struct KnownNoise {
    log: NoiseLog,
    count: usize,
}

impl NoiseLog {
    pub fn add(&self, noise: Noise) {
        let mut all = self.0.locked();
        if !all.contains(&noise) {
            all.push(noise);
        }
    }

    /// Learns the names that the server generated, in an object or a list of them.
    pub fn learn_names_in(&self, object: &Value) {
        for item in object["items"].items() {
            self.learn_names_in(item);
        }
        self.learn_name(object["metadata"]["generateName"].text(), object.name());
    }

    /// Does nothing unless the server could have made `name` from `prefix`.
    pub fn learn_name(&self, prefix: &str, name: &str) {
        let end = name.len().saturating_sub(SUFFIX_LENGTH);
        let start = name.get(..end).unwrap_or_default();
        let was_cut = name.len() == MAX_NAME_LENGTH && prefix.starts_with(start);
        if !start.is_empty() && (start == prefix || was_cut) {
            self.add(Noise::GeneratedName {
                prefix: prefix.to_owned(),
                name: name.to_owned(),
            });
        }
    }

    pub fn so_far(&self) -> KnownNoise {
        KnownNoise {
            log: self.clone(),
            count: self.0.locked().len(),
        }
    }
}

impl KnownNoise {
    pub fn to_vec(&self) -> Vec<Noise> {
        self.log.0.locked()[..self.count].to_vec()
    }
}
