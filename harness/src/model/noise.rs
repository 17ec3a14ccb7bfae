//! What a transcript must not show, and only the run itself can know.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use serde_json::Value;

use super::{Call, Json, SecretValue, service};
use crate::support::Locked;

/// The server adds this many characters to a `generateName`.
pub(crate) const SUFFIX_LENGTH: usize = 5;
/// It cuts the prefix so that the name is no longer than this.
const MAX_NAME_LENGTH: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Noise {
    TemporaryFolder(String),
    ScenarioFolder(String),
    /// What the API server calls this machine.
    Host(String),
    /// What this machine calls itself.
    MachineName(String),
    GeneratedName {
        prefix: String,
        name: String,
    },
    /// A `generateName`, from which names may have been made that no step has seen.
    NamePrefix(String),
    /// A port that was picked at random.
    Port(u64),
    /// One that a step captured, and so may write anywhere.
    ResourceVersion(String),
    Secret(SecretValue),
    /// A value under one of the user's masks.
    Masked {
        /// The object and the path.
        place: String,
        value: String,
    },
}

/// All that a pass has learnt. Clones share one log, which only grows.
#[derive(Clone, Debug, Default)]
pub(crate) struct NoiseLog(Arc<Mutex<Learnt>>);

#[derive(Debug, Default)]
struct Learnt {
    oldest_first: Vec<Noise>,
    all: HashSet<Noise>,
}

/// A log as it stood at one moment, so that what is learnt later changes no earlier step's text.
#[derive(Clone, Debug, Default)]
pub(crate) struct KnownNoise {
    log: NoiseLog,
    count: usize,
}

impl Noise {
    /// What a request gives away, even if the server refuses it.
    pub fn in_request(call: &Call, body: &[u8]) -> Vec<Self> {
        let mut found = Vec::from_iter(call.generate_name.clone().map(Self::NamePrefix));
        if call.object.group.is_empty() && call.object.resource == "secrets" && call.is_write() {
            found.extend(SecretValue::all_in_body(body).into_iter().map(Self::Secret));
        }
        found
    }

    /// The start of the names that the server makes from `prefix`.
    pub fn kept_of_prefix(prefix: &str) -> &str {
        &prefix[..prefix.floor_char_boundary(MAX_NAME_LENGTH - SUFFIX_LENGTH)]
    }
}

impl NoiseLog {
    pub fn add(&self, noise: Noise) {
        let mut learnt = self.0.locked();
        if learnt.all.insert(noise.clone()) {
            learnt.oldest_first.push(noise);
        }
    }

    /// Learns from an object, or a list of them.
    pub fn learn_from(&self, object: &Value) {
        // The items of a built-in kind's list do not say their kind.
        let item_kind = object.kind().strip_suffix("List").unwrap_or_default();
        for item in object["items"].items().iter().chain(object.items()) {
            self.learn_from_one(item["kind"].as_str().unwrap_or(item_kind), item);
        }
        self.learn_from_one(object.kind(), object);
    }

    fn learn_from_one(&self, kind: &str, object: &Value) {
        self.learn_name(object["metadata"]["generateName"].text(), object.name());
        if kind == "Secret" {
            for value in SecretValue::all_in(object) {
                self.add(Noise::Secret(value));
            }
        } else if kind == "Service" {
            for port in service::node_ports(object) {
                self.add(Noise::Port(port));
            }
        }
    }

    /// Does nothing unless the server could have made `name` from `prefix`.
    pub fn learn_name(&self, prefix: &str, name: &str) {
        let suffix = name.strip_prefix(Noise::kept_of_prefix(prefix));
        if !prefix.is_empty() && suffix.is_some_and(|it| it.len() == SUFFIX_LENGTH) {
            self.add(Noise::GeneratedName {
                prefix: prefix.to_owned(),
                name: name.to_owned(),
            });
        }
    }

    pub fn so_far(&self) -> KnownNoise {
        KnownNoise {
            log: self.clone(),
            count: self.0.locked().oldest_first.len(),
        }
    }

    pub fn secrets(&self) -> Vec<SecretValue> {
        let secret = |noise: &Noise| match noise {
            Noise::Secret(value) => Some(value.clone()),
            _ => None,
        };
        let learnt = self.0.locked();
        learnt.oldest_first.iter().filter_map(secret).collect()
    }
}

impl KnownNoise {
    pub fn to_vec(&self) -> Vec<Noise> {
        self.log.0.locked().oldest_first[..self.count].to_vec()
    }
}
