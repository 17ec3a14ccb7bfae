//! A small operator for `Database` objects, with a chart and the scenarios that test both.
//!
//! It knows nothing of skewer. `docs/operators.md` walks through its scenarios.

mod bugs;
mod database;
mod reconcile;
mod schedule;
mod webhook;

use std::{net::SocketAddr, path::PathBuf};

use clap::{Parser, ValueEnum};
use kube::Client;

#[derive(Parser)]
struct Options {
    /// Behave as this release did. A project would run the two releases' binaries instead.
    #[arg(long, default_value = "2")]
    release: Release,
    /// Make this mistake, for a sweep to find.
    #[arg(long)]
    bug: Option<bugs::Bug>,
    /// Where to serve the webhook.
    #[arg(long, default_value = "127.0.0.1:9443")]
    listen: SocketAddr,
    /// The folder with the webhook's `tls.crt` and `tls.key`.
    #[arg(long)]
    cert_dir: PathBuf,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
enum Release {
    #[value(name = "1")]
    One,
    /// It runs a newer server, and adds a `url` to each database's Secret.
    #[value(name = "2")]
    Two,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error(transparent)]
    Webhook(#[from] webhook::Error),
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let options = Options::parse();
    let client = Client::try_default().await?;
    tokio::select! {
        () = reconcile::run(client, options.release, options.bug) => Ok(()),
        served = webhook::serve(options.listen, &options.cert_dir) => Ok(served?),
    }
}
