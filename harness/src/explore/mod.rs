//! Plays a scenario: its steps in sequence, and each arm, order and point in a pass of its own.
//!
//! It gives a record and emits events, and prints nothing. It renders records only to ask whether
//! two passes did the same, since only the masks know what is noise.

mod driver;
mod findings;
mod order;
mod passes;
mod prefix;
mod race;
mod runner;
mod scope;
mod sequence;
mod shrinker;
mod surroundings;
mod sweep;
mod traffic;

pub(crate) use self::{
    driver::{DriveError, Driver},
    runner::{Focus, Runner},
    sequence::{Listener, StepEvent},
    shrinker::Shrinker,
    sweep::{Room, SweepProgress},
};
