//! CRDs in, findings out. It makes up steps, has the runner perform them, and judges their
//! outcomes.
//!
//! [`upgrade`] takes one CRD through its releases, with [`object`]s stored under it, and [`bundle`]
//! tries what concerns the CRDs together. Each of the [`rules`] says what violates it. A violation
//! carries the steps that reproduce it, and violations with one cause are a [`Finding`].

mod blame;
mod bundle;
mod compare;
mod converter;
mod crd;
mod crd_run;
mod emit;
mod error;
mod finding;
mod generate;
mod ignore;
mod input;
mod manifest;
mod object;
mod plan;
mod repro;
mod rules;
mod upgrade;
mod violation;

pub(crate) use self::{
    converter::Converter,
    crd::Crd,
    emit::emit,
    error::CheckError,
    finding::{Finding, NotChecked, Report},
    ignore::Ignores,
    input::Input,
    plan::Check,
    rules::Severity,
};
