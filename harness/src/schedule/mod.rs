//! Runs several actors in every order that can make a difference.
//!
//! [`Search`] is the pure part: it learns which requests are contested, and picks the orders.
//! [`Gate`] holds those requests in the proxy, and [`conduct`] releases them one at a time.

mod access;
mod conductor;
mod gate;
mod search;
mod shared;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    access::{Access, Act, Move, Subject},
    conductor::{Ending, Plan, conduct},
    gate::{Gate, Seat, Turn},
    search::{Next, Search},
    shared::{Limit, Surroundings},
};
