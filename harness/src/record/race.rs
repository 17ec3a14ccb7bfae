//! A race, and the orders that stand for its outcomes.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::{NamedRecords, StepRecord};
use crate::model::{KnownNoise, ObjectKey};

#[derive(Debug)]
pub(crate) struct RaceRecord {
    pub actors: Vec<String>,
    /// The arms that lead to it.
    pub arms: Vec<String>,
    /// `None` if the search was stopped by a failure, and then there are no groups.
    pub coverage: Option<Coverage>,
    pub bystanders: BTreeSet<Bystander>,
    pub groups: Vec<OutcomeGroup>,
}

impl RaceRecord {
    /// Whether no order can have been left out.
    pub fn is_whole(&self) -> bool {
        matches!(self.coverage, Some(Coverage::Complete)) && self.bystanders.is_empty()
    }
}

/// Someone who uses the actors' objects, and whose requests the search cannot order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Bystander {
    BackgroundProgram,
    ControllerManager,
    /// It has credentials of its own, and an address that is no one program's.
    UnknownClient,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Coverage {
    Complete,
    /// After `budget` runs, as many more were sampled.
    Sampled {
        budget: usize,
        seed: u64,
    },
    /// The one order of `--order`.
    Given,
}

/// The orders that ended alike.
#[derive(Debug)]
pub(crate) struct OutcomeGroup {
    pub orders: usize,
    /// The first that was found, whose outcome stands for them all.
    pub first: Arc<OrderRecord>,
    pub shortest: Arc<OrderRecord>,
    /// For each of its orders, a digest of what the transcript leaves out.
    pub left_out: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub(crate) struct OrderRecord {
    /// The contested requests in order, as `--order` takes them.
    pub moves: Vec<String>,
    pub actors: Vec<NamedRecords>,
    /// The actors that still waited at the end, and for what.
    pub deadlock: Vec<(String, String)>,
    /// The contested objects that were written.
    pub objects: Vec<FinalObject>,
    /// The rest of those that were written.
    pub other_objects: Vec<FinalObject>,
    pub then: Vec<StepRecord>,
    /// What was known to be noise when it ended.
    pub noise: KnownNoise,
}

#[derive(Debug)]
pub(crate) struct FinalObject {
    pub key: ObjectKey,
    /// If the scenario has several.
    pub cluster: Option<String>,
    pub object: Option<Value>,
}
