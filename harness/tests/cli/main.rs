//! The binary, end to end, in throwaway folders and on real servers.

mod lifetime;
mod project;
mod verdicts;
