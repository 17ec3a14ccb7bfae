//! Scenarios for people who do not have skewer: as a script, a bug report or a catalogue. No
//! cluster I/O.

mod files;
pub(crate) mod markdown;
mod pages;
mod script;

pub(crate) use self::{
    files::copy_program_files,
    pages::{catalogue, report},
    script::Script,
};
