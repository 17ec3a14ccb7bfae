//! The proxy between every step or client and the API server.
//!
//! It passes credentials through, so the server decides who may do what, it records what each
//! [`Caller`] wrote, and it injects the faults in its [`Rules`].

mod caller;
mod controllers;
mod faults;
mod inject;
mod log;
mod record;
mod relay;

pub(crate) use self::{
    caller::Caller,
    controllers::{Controller, Controllers},
    faults::{Rule, Rules},
    record::{ObjectWrites, State},
    relay::Proxy,
};
use crate::model::{ApiVerb, Call, ObjectKey};
