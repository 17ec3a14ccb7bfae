//! The proxy between every step or client and the API server.
//!
//! It passes credentials through, so the server decides who may do what, and it records what each
//! [`Caller`] wrote.

mod call;
mod caller;
mod record;
mod relay;

pub(crate) use self::{
    call::{ObjectKey, Verb},
    caller::Caller,
    record::{ObjectWrites, State},
    relay::Proxy,
};
