//! `skewer doctor`.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{
    args::{BackendName, ClusterArgs},
    fetch::usual_needs,
    output::print,
    setup::Setup,
    stop::Stop,
};
use crate::{
    cluster::{Backend, ClusterError, kind},
    model::Minor,
    report::{Exit, Terminal},
    scenario::ClusterSpec,
    tools::Tools,
};

const BACKENDS: [(BackendName, &str); 2] = [
    (BackendName::Process, "Process back end"),
    (BackendName::Kind, "kind back end"),
];

pub(super) async fn doctor(args: &ClusterArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let setup = Setup::new(args, terminal).await?;
    let tools = &setup.tools;
    let version = env!("CARGO_PKG_VERSION");
    print(format!("skewer {version} on {}", tools.settings.platform))?;

    let cache = tools.settings.cache.folder();
    print(format!("\nBinaries (cache: {})", cache.display()))?;
    for need in usual_needs(&setup) {
        let place = match tools.at_hand(need).await {
            Some(path) => path.display().to_string(),
            None => tools.lack_of(need).unwrap_or("not fetched yet".to_owned()),
        };
        print(format!("  {:<30} {place}", need.to_string()))?;
    }

    let mut exit = Exit::Held;
    for (name, title) in BACKENDS {
        print(format!("\n{title}"))?;
        for &minor in &setup.minors {
            match examine(&args.backend(name), tools, minor).await {
                Ok(verdict) => print(format!("  {minor}  {verdict}"))?,
                Err(error) => {
                    let error = error.to_string().replace('\n', "\n        ");
                    print(format!("  {minor}  cannot run: {error}"))?;
                    // Only the back end that was asked for has to work.
                    if name == args.backend {
                        exit = Exit::Environment;
                    }
                }
            }
        }
    }
    for line in kind::advice().await {
        print(format!("  {line}"))?;
    }
    Ok(exit)
}

async fn examine(
    backend: &Backend,
    tools: &Arc<Tools>,
    minor: Minor,
) -> Result<String, ClusterError> {
    if let Backend::Kind(images) = backend {
        return Ok(images.describe(minor).await?);
    }
    // The only sure test is a boot, which may download the servers.
    let spec = ClusterSpec::default();
    let interrupt = CancellationToken::new();
    let cluster = backend.boot(&spec, minor, tools, &interrupt).await?;
    cluster.shut_down().await?;
    Ok("boots".to_owned())
}
