//! What each verb does. A step turns into one [`Outcome`] for each object or program.

mod absence;
mod background;
mod client;
mod control_plane;
mod controller;
mod converter;
mod discovery;
mod dispatch;
mod error;
mod fault;
mod fixture;
mod generated;
mod helm_release;
mod logs;
mod moving;
mod openapi;
mod pass;
mod printed;
mod programs;
mod read;
mod request;
mod stored;
mod subject;
mod wait;
mod waiting;
mod watch;
mod write;

use self::client::Client;
pub(crate) use self::{
    dispatch::{Invocation, perform},
    error::StepError,
    fault::never_fired,
    pass::{Pass, PassEnd},
    programs::client_for,
};
use crate::record::Outcome;

type StepResult = Result<Vec<Outcome>, StepError>;
