//! The `--html` reports: one page each, with no script and nothing to fetch.
//!
//! maud escapes every text. Ids and classes never come from a user's words, and the only address
//! that does is a scenario's `source`.

mod check;
mod diff;
mod job;
mod lanes;
mod mark;
mod masked;
mod page;
mod run;
mod scenario;
mod steps;
mod sweep;
#[cfg(test)]
mod tests;
mod unfinished;
mod values;

pub(crate) use self::{
    check::CheckPage,
    run::{Part, RunPage},
    unfinished::Unfinished,
};
