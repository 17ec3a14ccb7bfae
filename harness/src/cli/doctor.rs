//! `skewer doctor`.

use std::sync::Arc;

use super::{
    args::{BackendName, ClusterArgs},
    dispatch::{Stop, prepare, print},
    fetch::usual_needs,
};
use crate::{
    cluster::{Backend, ClusterError},
    model::Minor,
    report::{Exit, Terminal},
    runner::Harness,
    scenario::ClusterSpec,
};

pub(super) async fn doctor(args: &ClusterArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let (harness, minors) = prepare(args, terminal).await?;
    let tools = &harness.tools;
    print(format!(
        "skewer {} on {}",
        env!("CARGO_PKG_VERSION"),
        tools.settings.platform
    ))?;
    print(format!(
        "\nBinaries (cache: {})",
        tools.settings.cache.folder().display()
    ))?;
    for need in usual_needs(&harness, &minors) {
        let place = tools
            .at_hand(need)
            .await
            .map_or("not fetched yet".to_owned(), |path| {
                path.display().to_string()
            });
        print(format!("  {:<30} {place}", need.to_string()))?;
    }
    let mut exit = Exit::Held;
    for (name, title) in [
        (BackendName::Process, "Process back end"),
        (BackendName::Kind, "kind back end"),
    ] {
        print(format!("\n{title}"))?;
        for &minor in &minors {
            let verdict = examine(&args.backend(name), &harness, minor)
                .await
                .unwrap_or_else(|lack| {
                    // Only the back end that was asked for has to work.
                    if name == args.backend {
                        exit = Exit::Environment;
                    }
                    format!(
                        "cannot run: {}",
                        lack.to_string().replace('\n', "\n        ")
                    )
                });
            print(format!("  {minor}  {verdict}"))?;
        }
    }
    Ok(exit)
}

async fn examine(
    backend: &Backend,
    harness: &Harness,
    minor: Minor,
) -> Result<String, ClusterError> {
    if let Backend::Kind(images) = backend {
        return Ok(images.describe(minor).await?);
    }
    // The only sure test is a boot, which may download the servers.
    backend
        .boot(
            &ClusterSpec::default(),
            minor,
            &harness.tools,
            &harness.interrupt,
        )
        .await?
        .shut_down()
        .await?;
    Ok("boots".to_owned())
}
