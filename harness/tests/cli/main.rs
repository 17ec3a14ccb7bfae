//! The binary, end to end, in throwaway folders and on real servers.

mod check;
mod check_changes;
mod check_projects;
mod control_planes;
mod converter;
mod crds;
mod downloads;
mod etcd;
mod export;
mod files;
mod html;
mod input;
mod kind;
mod leftovers;
mod lifetime;
mod passes;
mod programs;
mod project;
mod secrets;
mod suites;
mod sweeps;
mod verbose;
mod verdicts;
