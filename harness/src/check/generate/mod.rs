//! Generates objects from schemas. They are guesses: [`Search`] corrects what it can foresee, and
//! [`Repair`] what the server then refuses.

pub(super) mod cel;
mod foresee;
mod hints;
pub(super) mod patterns;
mod prove;
mod repair;
mod reshape;
mod sample;
mod scalar;
mod solve;
mod text;
mod value;

pub(super) use self::{
    foresee::{Flaw, flaws},
    hints::{Hints, literals_in},
    prove::always_holds,
    repair::Repair,
    reshape::{adapt, narrow, trim},
    sample::Sampler,
    scalar::of_length,
    solve::{Pin, Search, plain, sized},
    value::Builder,
};
