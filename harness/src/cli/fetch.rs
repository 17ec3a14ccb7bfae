//! `skewer fetch`.

use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
    sync::Arc,
};

use futures::{StreamExt, stream};

use super::{args::FetchArgs, output::print, setup::Setup, stop::Stop};
use crate::{
    model::{HelmMajor, Minor},
    report::{Exit, Terminal},
    scenario,
    suite::Job,
    tools::{Component, Need},
};

const PARALLEL_DOWNLOADS: usize = 4;

pub(super) async fn fetch(args: FetchArgs, terminal: &Arc<Terminal>) -> Result<Exit, Stop> {
    let setup = Setup::for_fetching(&args.clusters, terminal).await?;
    let needs = if !args.paths.is_empty() {
        needs_of_scenarios(&args.paths, &setup)?
    } else if !args.component.is_empty() {
        needs_of_components(&args.component, &setup.minors)
    } else {
        let mut needs = usual_needs(&setup);
        let lacks: BTreeSet<String> = needs
            .iter()
            .filter_map(|it| setup.tools.lack_of(*it))
            .collect();
        for lack in lacks {
            terminal.note(format!(
                "scenarios with `controllers` will be skipped. {lack}"
            ));
        }
        needs.retain(|it| setup.tools.lack_of(*it).is_none());
        needs
    };
    let results: Vec<_> = stream::iter(needs)
        .map(|need| setup.tools.get(need))
        .buffered(PARALLEL_DOWNLOADS)
        .collect()
        .await;

    let mut said = HashSet::new();
    let mut exit = Exit::Held;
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

/// All that a scenario could run at the chosen minors.
pub(super) fn usual_needs(setup: &Setup) -> Vec<Need> {
    let servers = [
        Component::Etcd,
        Component::KubeApiserver,
        Component::KubeControllerManager,
    ];
    let clients = &setup.tools.settings.clients;
    let mut needs = needs_of_components(&servers, &setup.minors);
    needs.extend([
        clients.kubectl(None),
        clients.helm(HelmMajor::Three),
        clients.helm(HelmMajor::Four),
    ]);
    needs
}

fn needs_of_components(components: &[Component], minors: &[Minor]) -> Vec<Need> {
    let mut needs = Vec::new();
    for &minor in minors {
        needs.extend(components.iter().map(|&it| Need::Server(it, minor)));
    }
    needs
}

fn needs_of_scenarios(paths: &[PathBuf], setup: &Setup) -> Result<Vec<Need>, Stop> {
    let scenarios = scenario::load_all(paths).map_err(Stop::Input)?;
    let runner = setup.runner(0);
    let mut needs = Vec::new();
    for job in Job::plan(scenarios, &setup.minors) {
        if job.can_run(&runner) {
            needs.extend(runner.needs(&job.scenario, job.first_minor()));
        }
    }
    Ok(needs)
}
