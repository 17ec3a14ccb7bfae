//! CRDs in, findings out. It makes up steps, has the runner perform them, and judges their
//! outcomes.
//!
//! It starts from each [`change`] between the releases: [`aim`] makes the objects that would cross
//! it, and [`probe`] tries them. [`upgrade`] takes one CRD through its releases with general
//! [`object`]s, and [`bundle`] tries what concerns the CRDs together. Each of the [`rules`] says
//! what violates it. A violation carries the steps that reproduce it, and violations with one cause
//! are a [`Finding`].

mod aim;
mod blame;
mod bundle;
mod change;
mod compare;
mod conclusion;
mod converter;
mod crd;
mod crd_run;
mod emit;
mod error;
mod finding;
mod generate;
mod ignore;
mod input;
mod job;
mod manifest;
mod object;
mod plan;
mod probe;
mod repro;
mod rules;
mod schema;
mod upgrade;
mod violation;

pub(crate) use self::{
    change::{Change, Verdict},
    converter::Converter,
    emit::emit,
    error::CheckError,
    finding::{Finding, NotChecked, Report},
    ignore::Ignores,
    input::{Input, Release, is_kustomization, is_packed_chart},
    plan::Check,
    rules::Severity,
};
