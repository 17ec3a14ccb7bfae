//! `--logs`: what the servers, the proxy and the programs saw of a run that failed.

use std::{io, path::Path};

use tokio::fs;

use super::Job;
use crate::{proxy::Exchange, record::ProgramLog, testbed::Testbed, transcript::Masks};

/// Writes each cluster's logs into a folder under `logs` that is named for the job.
pub(super) async fn save(
    logs: &Path,
    job: &Job,
    testbeds: &[Testbed],
    programs: &[ProgramLog],
    masks: &Masks,
) -> io::Result<()> {
    let name = job.scenario.name();
    let folder = match job.minor {
        Some(minor) => logs.join(format!("{name}@{minor}")),
        None => logs.join(name),
    };
    fs::create_dir_all(&folder).await?;
    for (testbed, cluster) in testbeds.iter().zip(&job.scenario.clusters) {
        let server = testbed.cluster.log().await;
        let server = server.unwrap_or_else(|error| format!("no log: {error}\n"));
        let requests = testbed.proxy.journal().latest().iter().map(line).collect();
        for (kind, text) in [("kube-apiserver", server), ("requests", requests)] {
            // A server that is told to be verbose logs its own requests' headers.
            let text = text.replace(&testbed.cluster.credentials.token, "<token>");
            let text = masks.without_secrets(&text);
            fs::write(folder.join(format!("{}.{kind}.log", cluster.name)), text).await?;
        }
    }
    // Several releases may have run under one name.
    for (index, program) in programs.iter().enumerate() {
        let refusals: String = program
            .refusals
            .iter()
            .map(|it| format!("{it}\n"))
            .collect();
        for (kind, text) in [
            ("stdout", &program.stdout),
            ("stderr", &program.stderr),
            ("refused", &refusals),
        ] {
            let file = format!("program-{}.{}.{kind}.log", index + 1, program.name);
            fs::write(folder.join(file), text).await?;
        }
    }
    Ok(())
}

fn line(exchange: &Exchange) -> String {
    let answer = match exchange.answer {
        Some(it) => format!("{} in {} ms", it.code.as_u16(), it.after.as_millis()),
        None => "no answer".to_owned(),
    };
    let time = humantime::format_rfc3339_millis(exchange.arrived);
    let Exchange { method, target, .. } = exchange;
    format!("{time} {method} {target} → {answer}\n")
}
