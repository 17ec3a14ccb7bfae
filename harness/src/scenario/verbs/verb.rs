//! What a verb must say about itself. Nothing here has a default, so none of it can be forgotten.

use std::time::Duration;

use super::{Export, Keys};
use crate::{
    model::{HelmMajor, Minor},
    scenario::decode::Word,
};

pub(super) const USUAL_LIMIT: Duration = Duration::from_secs(60);

pub(super) trait Verb {
    const FORM: Form;
    /// The keys that its `expect` may have.
    const CHECKS: &[&str];

    fn traits(&self) -> Traits;

    /// Its arguments as a scenario would have them.
    fn keys(&self) -> Keys;

    /// How a shell script does the same.
    fn export(&self) -> Export<'_>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Single,
    /// It keeps the keys that a later step with the same `name` leaves out.
    Fixture,
    /// It holds steps, whose references are filled in one step at a time.
    Block,
    /// A block that ends in several states, so that no step can follow it.
    Fork,
}

/// What running a step involves. Those of a block leave out the steps in it.
pub(crate) struct Traits {
    pub needs: Vec<Requirement>,
    pub in_race: InRace,
    /// Whether its outcome depends on a read that no fault sees. Barriers do not count,
    /// nor does finding the URL of a kind.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test holds the manual to it"))]
    pub reads_past_proxy: bool,
    /// If not, going back to a checkpoint of etcd is as good as running it again.
    pub leaves_state_outside_etcd: bool,
    /// Whether its own keys say where it runs, instead of the step's `cluster`.
    pub names_its_clusters: bool,
    /// Unless the step has a `timeout`.
    pub time_limit: Duration,
}

impl Traits {
    /// For a step that sets something up around its cluster, such as a fixture, a fault or a route.
    pub(super) fn of_set_up() -> Self {
        Self {
            needs: Vec::new(),
            in_race: InRace::Refused,
            reads_past_proxy: false,
            leaves_state_outside_etcd: true,
            names_its_clusters: false,
            time_limit: super::USUAL_LIMIT,
        }
    }
}

/// What must be at hand before a step runs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Requirement {
    /// Of this minor, or else the project's.
    Kubectl(Option<Minor>),
    Helm(HelmMajor),
    ControlPlane(Minor),
    /// The API server's log, from where the scenario begins.
    ServerLog,
    /// Whichever files these arguments name.
    FilesAmong(Vec<Word>),
}

/// How a step behaves as part of an actor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InRace {
    /// It has at most one request out at a time.
    Sequential,
    Concurrent,
    /// It acts through something other than requests, which a race cannot order.
    Refused,
}
