//! What acts on a cluster beside the steps themselves: programs, controllers and simulated workloads.

mod controllers;
mod load;
mod program;
mod workloads;
mod workspace;

pub(crate) use self::{
    controllers::{Controller, Controllers, Reaction},
    load::Load,
    program::{Launch, OutputFiles, Program, ProgramError, is_users_own},
    workloads::Workloads,
    workspace::Workspace,
};
