//! The verbs. Each declares in one place how it is read, written, run and exported.

mod admission;
mod aggregated;
mod arguments;
mod blocks;
mod checks;
mod clients;
mod control_plane;
mod controller;
mod conversion;
mod edit;
mod export;
mod faults;
mod fixture;
mod inspect;
mod keys;
mod lifecycle;
mod load;
mod moving;
mod race;
mod read;
mod route;
mod sweep;
mod table;
mod target;
#[cfg(test)]
mod tests;
mod verb;
mod wait;
mod workload;
mod write;

use self::arguments::{Arguments, Plain, at_most_one_of, check_error_status, exactly_one_of};
pub(crate) use self::{
    admission::*, aggregated::*, blocks::*, clients::*, control_plane::*, controller::*,
    conversion::*, edit::*, export::*, faults::*, fixture::*, inspect::*, keys::Keys, lifecycle::*,
    load::*, moving::*, race::*, read::*, route::*, sweep::*, table::Action, target::*, verb::*,
    wait::*, workload::*, write::*,
};
