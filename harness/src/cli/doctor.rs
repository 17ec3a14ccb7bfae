//! `skewer doctor`.

use std::sync::Arc;

use super::{
    args::ClusterArgs,
    dispatch::{Stop, prepare, print},
    fetch::usual_needs,
};
use crate::{
    report::{Exit, Terminal},
    runner::Harness,
    scenario::ClusterSpec,
    version::Minor,
};

pub(super) async fn doctor(args: &ClusterArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let (harness, minors) = prepare(args, terminal).await?;
    let tools = &harness.tools;
    print(format!("skewer {} on {}", env!("CARGO_PKG_VERSION"), tools.settings.platform))?;
    print(format!("\nBinaries (cache: {})", tools.settings.cache.folder().display()))?;
    for need in usual_needs(&harness, &minors) {
        let place = tools.at_hand(need).await.map_or("not fetched yet".to_owned(), |path| path.display().to_string());
        print(format!("  {:<30} {place}", need.to_string()))?;
    }
    print("\nProcess back end")?;
    let mut exit = Exit::Held;
    for &minor in &minors {
        let verdict = try_boot(&harness, minor).await.unwrap_or_else(|lack| {
            exit = Exit::Environment;
            format!("cannot run: {}", lack.replace('\n', "\n    "))
        });
        print(format!("  {minor}  {verdict}"))?;
    }
    Ok(exit)
}

/// The only sure test is a boot, which may download the servers.
async fn try_boot(harness: &Harness, minor: Minor) -> Result<String, String> {
    let boot = async { harness.backend.boot(&ClusterSpec::default(), minor, &harness.tools).await?.shut_down().await };
    boot.await.map(|()| "boots".to_owned()).map_err(|error| error.to_string())
}
