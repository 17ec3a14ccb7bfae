//! Runs scenarios: one on its clusters, and many as a suite. It emits events and prints nothing.

mod events;
mod harness;
mod judge;
mod sequence;
mod session;
mod stage;
mod suite;

pub use self::harness::{Error, Harness, Replay};
pub(crate) use self::{
    events::{Baseline, Event, Failure, JobReport, Status},
    session::Session,
    stage::Stage,
    suite::{Held, Job, Suite},
};
