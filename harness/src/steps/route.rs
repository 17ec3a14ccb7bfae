//! `route`.

use std::{
    collections::BTreeSet,
    io,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU16,
};

use super::{
    Arrangement, Client, Pass, StepError, StepResult, started::are_listening, waiting::Waiting,
};
use crate::{
    barriers::Written,
    fixtures::{Route, ServiceName},
    model::ObjectKey,
    record::{Detail, Outcome},
    scenario::{
        Span,
        verbs::{self, Action},
    },
    support::{Locked, Poll},
};

pub(super) async fn route(
    pass: &Pass<'_>,
    client: &Client<'_>,
    step: &verbs::Route,
    span: Span,
) -> StepResult {
    let testbed = client.testbed;
    if !testbed.has_egress() {
        return Err(StepError::NotOnThisCluster(
            "with `node: true` or an egress configuration of its own, a cluster has no routes",
        ));
    }
    let service = ServiceName {
        namespace: step.namespace().to_owned(),
        name: step.service.clone(),
    };
    let (target, route) = match (&step.program, &step.fixture) {
        (Some(name), _) => {
            let mut route = Route::to_program(name, address_of(pass, name, step.port)?);
            if !step.own_certificate {
                route = route.bridged(&service, &testbed.cluster)?;
            }
            (format!("the program {name}"), route)
        }
        (None, name) => {
            let name = name.clone().unwrap_or_default();
            let mut fixtures = testbed.fixtures.lock().await;
            let fixture = fixtures
                .get_mut(&name)
                .ok_or(StepError::NoSuchFixture(name.clone()))?;
            (
                format!("skewer's fixture {name}"),
                fixture.route_for(&service).await?,
            )
        }
    };
    let asked = format!("route the Service {service} to {target}");
    if let Some(outage) = client.outage(&asked) {
        return Ok(vec![outage]);
    }

    pass.arranged
        .locked()
        .push((Arrangement::Route(span), route.is_used.clone()));
    let paths = testbed.routes.set(service, route).await?;
    let objects: Vec<ObjectKey> = paths
        .iter()
        .filter_map(|path| ObjectKey::at(path))
        .collect();
    if let Some(name) = &step.program {
        until_served(pass, client, name).await?;
    }
    client
        .after_written(&objects.iter().cloned().map(Written::from).collect())
        .await?;

    let served = objects.iter().map(ObjectKey::to_string).collect();
    Ok(vec![Outcome::new(asked).with(Detail::Route(served))])
}

/// Waits until the program, if it runs, listens wherever a route leads to it.
pub(super) async fn until_served(
    pass: &Pass<'_>,
    client: &Client<'_>,
    name: &str,
) -> Result<(), StepError> {
    let addresses = client.testbed.routes.addresses_of_program(name);
    if addresses.is_empty() || !client.settles() {
        return Ok(());
    }
    let ports = Vec::from_iter(addresses.iter().map(|it| it.port().to_string())).join(", ");
    client.wait_for(Waiting::Condition {
        goal: format!("wait until {name} listens, as its route needs"),
        last_seen: format!(
            "nothing at port {ports}, which is the route's `port` or else $SKEWER_PORT"
        ),
    });
    let mut poll = Poll::new();
    while pass.roster.running(name).is_some() && !are_listening(&addresses).await {
        poll.pause().await;
    }
    client.wait_for(Waiting::Answer);
    Ok(client.until_routed_apis_are_noticed().await?)
}

fn address_of(pass: &Pass<'_>, program: &str, port: Option<NonZeroU16>) -> io::Result<SocketAddr> {
    match port {
        Some(port) => Ok((Ipv4Addr::LOCALHOST, port.get()).into()),
        None => pass.roster.address_of(program),
    }
}

/// Where the scenario's routes, in force or not, expect the program. Without any, where it is told
/// to listen.
pub(super) fn addresses_of(pass: &Pass<'_>, program: &str) -> io::Result<Vec<SocketAddr>> {
    let mut ports = BTreeSet::new();
    for step in pass.scenario.all_steps() {
        if let Action::Route(route) = &step.action
            && route.program.as_deref() == Some(program)
        {
            ports.insert(route.port);
        }
    }
    if ports.is_empty() {
        ports.insert(None);
    }
    ports
        .into_iter()
        .map(|port| address_of(pass, program, port))
        .collect()
}
