//! Saves the logs of a run that failed.

use std::{fs, io, path::Path};

use super::{Job, Stage};

/// Writes each cluster's logs into a folder under `logs` that is named for the job.
pub(super) async fn save(logs: &Path, job: &Job, stages: &[Stage]) -> io::Result<()> {
    let name = job.scenario.name();
    let folder = logs.join(
        job.minor
            .map_or(name.to_owned(), |minor| format!("{name}@{minor}")),
    );
    fs::create_dir_all(&folder)?;
    for (stage, cluster) in stages.iter().zip(&job.scenario.clusters) {
        let server = stage
            .cluster
            .log()
            .await
            .unwrap_or_else(|error| format!("no log: {error}\n"));
        for (kind, text) in [
            ("kube-apiserver", server),
            ("requests", stage.proxy.take_log()),
        ] {
            // A server that is told to be verbose logs its own requests' headers.
            let text = text.replace(&stage.cluster.credentials.token, "<token>");
            fs::write(
                folder.join(format!("{}.{kind}.log", cluster.name.replace('/', "-"))),
                text,
            )?;
        }
    }
    Ok(())
}
