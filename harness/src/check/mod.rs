//! CRDs in, findings out. It makes up steps, has the runner perform them, and judges their outcomes.
//!
//! A [`trial`] is one object with its three managers. A [`campaign`] takes all the trials of one CRD
//! through its releases, and [`release`] tries what concerns the CRDs together. Whatever breaks a
//! [`Rule`] is a sighting, and sightings with one cause are a [`Finding`].

mod campaign;
mod compare;
mod crd;
mod emit;
mod finding;
mod generate;
mod ignore;
mod input;
mod lab;
mod plan;
mod release;
mod rule;
mod specimen;
mod trial;
mod witness;

pub(crate) use self::{
    emit::emit,
    finding::{Finding, Gap, Report},
    ignore::Ignores,
    input::Input,
    plan::{Check, Converter},
    rule::Severity,
};
