//! `skewer fetch`.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::{
    args::FetchArgs,
    dispatch::{Stop, prepare, print},
};
use crate::{
    model::{HelmMajor, Minor},
    report::{Exit, Terminal},
    runner::{Harness, Job},
    scenario,
    tools::{Component, Need},
};

const PARALLEL_DOWNLOADS: usize = 4;

/// All that a scenario could run at these minors.
pub(super) fn usual_needs(harness: &Harness, minors: &[Minor]) -> Vec<Need> {
    let servers = [
        Component::Etcd,
        Component::KubeApiserver,
        Component::KubeControllerManager,
    ];
    let clients = &harness.tools.settings.clients;
    let clients = [
        clients.kubectl(None),
        clients.helm(HelmMajor::Three),
        clients.helm(HelmMajor::Four),
    ];
    of_components(&servers, minors)
        .into_iter()
        .chain(clients)
        .collect()
}

fn of_components(components: &[Component], minors: &[Minor]) -> Vec<Need> {
    minors
        .iter()
        .flat_map(|&minor| {
            components
                .iter()
                .map(move |&component| Need::Server(component, minor))
        })
        .collect()
}

pub(super) async fn fetch(args: FetchArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let (harness, minors) = prepare(&args.clusters, terminal).await?;
    let needs = if !args.paths.is_empty() {
        let jobs = Job::plan(
            scenario::load_all(&args.paths).map_err(Stop::Input)?,
            &minors,
        );
        let runs = jobs.iter().filter(|job| {
            harness
                .reason_to_skip(&job.scenario, job.first_minor())
                .is_none()
        });
        runs.flat_map(|job| harness.needs(&job.scenario, job.first_minor()))
            .collect()
    } else if args.component.is_empty() {
        usual_needs(&harness, &minors)
    } else {
        of_components(&args.component, &minors)
    };
    let results: Vec<_> = stream::iter(needs)
        .map(|need| harness.tools.get(need))
        .buffered(PARALLEL_DOWNLOADS)
        .collect()
        .await;
    let (mut said, mut exit) = (std::collections::HashSet::new(), Exit::Held);
    for result in results {
        match result {
            Ok(path) if said.insert(path.display().to_string()) => print(path.display())?,
            Err(error) if said.insert(error.to_string()) => {
                terminal.error(error);
                exit = Exit::Environment;
            }
            _ => {}
        }
    }
    Ok(exit)
}
