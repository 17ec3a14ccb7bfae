//! What each verb does. A step turns into one [`Outcome`] for each object or program.

mod absence;
mod arrangement;
mod background;
mod client;
mod control_plane;
mod controller;

mod discovery;
mod dispatch;
mod error;
mod fault;
mod fixture;
mod generated;
mod helm_release;
mod lent;
mod load;
mod logs;
mod moving;
mod openapi;
mod pass;
mod printed;
mod programs;
mod read;
mod request;
mod route;
mod started;
mod stored;
mod subject;
mod wait;
mod waiting;
mod watch;
mod webhook;
mod workload;
mod write;

use self::client::Client;
pub(crate) use self::{
    arrangement::Arrangement,
    dispatch::{Invocation, perform},
    error::StepError,
    lent::lend,
    pass::{Pass, PassEnd},
    programs::client_for,
};
use crate::record::Outcome;

type StepResult = Result<Vec<Outcome>, StepError>;
