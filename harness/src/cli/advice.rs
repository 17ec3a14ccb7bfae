//! What to type next.

use std::path::Path;

use super::args::{BackendName, ClusterArgs, RunArgs};
use crate::{
    model::Selection,
    scenario::{Step, verbs::Action},
    suite::{Baseline, Failure, Job},
    support::shell,
};

pub(super) fn next_command(args: &RunArgs, job: &Job, failure: &Failure) -> String {
    if failure.proposal.is_some() {
        let mut words = vec![job.scenario.name().to_owned()];
        words.extend(snapshots_flag(args));
        return format!(
            "If this is right, accept it:\n  skewer accept {}",
            shell::join(words)
        );
    }
    let mut words = vec![text(job.scenario.path())];
    words.extend(snapshots_flag(args));
    if let Some(minor) = job.minor {
        words.extend(flag("--k8s", minor));
    }
    words.extend(cluster_flags(&args.clusters));
    if matches!(failure.baseline, Some(Baseline::FirstRun { .. })) {
        words.extend(flag("--repeat", args.repeat));
    }
    let is_wide_sweep =
        |step: &Step| matches!(&step.action, Action::Sweep(it) if it.options.only.is_none());
    if args.emit.is_none() && job.scenario.all_steps().any(is_wide_sweep) {
        let command = shell::join(words);
        return format!(
            "To write each finding as a scenario, which --keep can hold:\n  skewer run {command} --emit findings"
        );
    }
    format!(
        "To look at the cluster as it ended:\n  skewer run {} --keep",
        shell::join(words)
    )
}

/// For a scenario that has just been written into `folder`.
pub(super) fn first_snapshot(folder: &Path, clusters: &ClusterArgs) -> String {
    let mut words = vec![text(folder)];
    if let Some(Selection::These(minors)) = &clusters.k8s {
        words.extend(minors.iter().flat_map(|minor| flag("--k8s", minor)));
    }
    words.extend(cluster_flags(clusters));
    let command = shell::join(words);
    format!("Read it, and then take its snapshot:\n  skewer run {command} --update")
}

fn cluster_flags(clusters: &ClusterArgs) -> Vec<String> {
    let mut words = Vec::new();
    for folder in &clusters.bin_dir {
        words.extend(flag("--bin-dir", folder.display()));
    }
    if clusters.backend == BackendName::Kind {
        words.extend(flag("--backend", "kind"));
        if let Some(image) = &clusters.node_image {
            words.extend(flag("--node-image", image));
        }
    }
    words
}

fn snapshots_flag(args: &RunArgs) -> Vec<String> {
    match &args.snapshots.given {
        Some(folder) => flag("--snapshots", folder.display()),
        None => Vec::new(),
    }
}

fn flag(name: &str, value: impl ToString) -> Vec<String> {
    vec![name.to_owned(), value.to_string()]
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
