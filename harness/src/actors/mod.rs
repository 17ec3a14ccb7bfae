//! What acts on a cluster beside the steps themselves: programs and controllers.

mod controllers;
mod program;
mod workspace;

pub(crate) use self::{
    controllers::{Controller, Controllers, Reaction},
    program::{Launch, OutputFiles, Program, ProgramError},
    workspace::Workspace,
};
