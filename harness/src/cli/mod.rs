//! The command line. It is public only so that the binary can reach it.

mod accept;
mod args;
mod capacity;
mod check;
mod clean;
mod dispatch;
mod doctor;
mod export;
mod fetch;
mod init;
mod run;
mod watch;

pub use dispatch::main;
