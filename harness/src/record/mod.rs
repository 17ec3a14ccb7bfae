//! What a run did, typed and unmasked, and the judge of it. No I/O.
//!
//! A [`RunRecord`] has a [`StepRecord`] for each step, and that an [`Outcome`] for each object or
//! program. Transcripts and reports only render these.

mod change;
mod detail;
pub(crate) mod judge;
mod outcome;
mod race;
mod run;
mod sweep;

pub(crate) use self::{
    change::{Effect, ObjectChange},
    detail::{
        Definitions, Detail, Document, Encoded, MoveReport, MoveRequest, ProgramWork, Start,
        distinct_lines,
    },
    outcome::{AsShown, Cause, Failure, Injection, Interference, Outcome},
    race::{Bystander, Coverage, FinalObject, OrderRecord, OutcomeGroup, RaceRecord},
    run::{Draw, Judged, NamedRecords, ProgramLog, RunRecord, StepBody, StepRecord, outcomes_of},
    sweep::{Extent, Finding, PointRecord, PointResult, Site, SweepRecord},
};
