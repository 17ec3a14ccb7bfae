//! Scenarios that must fail, and changes that must show, on real servers. They share warm clusters.

mod checks;
mod identity;
mod noise;
mod programs;
mod races;
mod recording;
mod replay;
mod services;
mod sweeps;
mod transcripts;
mod workloads;
