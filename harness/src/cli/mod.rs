//! The command line. It is public only so that the binary can reach it.

mod accept;
mod advice;
mod args;
mod capacity;
mod check;
mod check_input;
mod check_ref;
mod clean;
mod dispatch;
mod doctor;
mod emit;
mod export;
mod fetch;
mod html;
mod init;
mod logging;
mod output;
mod record;
mod run;
mod scenarios;
mod setup;
mod shrink;
mod signals;
mod stop;
mod watch;

pub use dispatch::main;
