//! The scenario language: reading, checking and describing it. No cluster I/O.
//!
//! A file becomes a tree of [`yaml::Node`]s with positions, and the tree becomes typed steps.
//! Whatever can be refused is refused here, before anything boots.

mod clusters;
mod context;
mod decode;
mod discover;
mod document;
mod editable;
pub(crate) mod expect;
mod flags;
mod include;
mod manifest;
mod mask;
mod narrow;
mod passed_over;
mod programs;
mod project;
mod reach;
mod schema;
mod servers;
mod source;
mod spelled;
mod step;
mod template;
#[cfg(test)]
mod tests;
mod user;
pub(crate) mod verbs;
pub(crate) mod yaml;

pub(crate) use self::{
    clusters::ClusterSpec,
    decode::{OneOrMany, TimeSpan, Word},
    discover::{find_all, load_all},
    document::{FILE_NAME, FORMAT, check_header, is_by_product},
    editable::{Editable, Provenance},
    flags::{FlagValue, Reconfiguration},
    manifest::{entries_of, has_yaml_name, is_hidden, items_of_list},
    mask::Mask,
    project::{PROJECT_FILE, Project},
    reach::KUSTOMIZATIONS,
    schema::json_schema,
    source::{Source, Span},
    spelled::Spelled,
    step::{CaptureSource, Recording, Step},
    template::{Variables, escape_references},
};
pub use self::{document::Scenario, source::Problem};
