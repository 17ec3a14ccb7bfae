//! Runs scenarios: one on its clusters, and many as a suite. It emits events and prints nothing.

mod armed;
mod driver;
mod events;
mod evidence;
mod harness;
mod judge;
mod live;
mod order;
mod passes;
mod pool;
mod racing;
mod reset;
mod sequence;
mod session;
mod shard;
mod stage;
mod suite;

pub(crate) use self::{
    armed::Armed,
    driver::Driver,
    events::{Baseline, Event, Failure, JobReport, Status},
    harness::Focus,
    session::Session,
    shard::Shard,
    stage::Stage,
    suite::{Held, Job, Suite},
};
pub use self::{
    harness::{Error, Harness, Replay},
    live::{ArmedFault, Cluster, Fault},
};
