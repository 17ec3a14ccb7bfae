//! The binary, end to end, in throwaway folders and on real servers.

mod kind;
mod lifetime;
mod passes;
mod project;
mod verdicts;
