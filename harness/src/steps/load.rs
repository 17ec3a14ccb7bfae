//! `load`.

use std::collections::BTreeSet;

use super::{Client, StepError, StepResult, fault::Faults, request, subject::title};
use crate::{
    actors,
    api::{Reply, Request},
    barriers::requests_held,
    proxy::Origin,
    record::Outcome,
    scenario::{
        Span,
        verbs::{DEFAULT_MANAGER, Load, Work},
    },
    support::{Poll, counted},
    testbed::ActiveFault,
};

pub(super) async fn load(
    faults: &Faults,
    client: &Client<'_>,
    cluster: usize,
    step: &Load,
    (span, line): (Span, usize),
) -> StepResult {
    if let Some(name) = &step.name {
        faults.heal(client.testbed, cluster, Some(name)).await?;
    }
    let (what, requests): (Vec<_>, Vec<_>) =
        requests_for(client, &step.work).await?.into_iter().unzip();
    let concurrency = step.concurrency.get().into();
    let asked = format!(
        "{}, again and again from {}",
        what.join(", "),
        counted(concurrency, "client")
    );
    let caller = client.new_caller(Origin::Background { line })?;
    let connection = client.testbed.proxy.connection(&caller);
    let load = actors::Load::start(connection, caller, requests, concurrency);
    if client.settles() {
        let in_flight = until_in_flight(client, &load, concurrency);
        client
            .barrier("its requests to reach the server", in_flight)
            .await?;
    }
    // A request that can never work is not the load that was meant.
    if let Some(refusal) = load
        .first_answers()
        .iter()
        .flatten()
        .find(|it| is_mistaken(it))
    {
        return Ok(vec![Outcome::of_reply(asked, refusal)]);
    }
    faults.add(step.name(), cluster, span, ActiveFault::Load(load));
    Ok(vec![Outcome::new(asked)])
}

fn is_mistaken(reply: &Reply) -> bool {
    reply.code.is_client_error() && !matches!(reply.code.as_u16(), 408 | 409 | 429)
}

/// Each with what it asks.
async fn requests_for(
    client: &Client<'_>,
    work: &Work,
) -> Result<Vec<(String, Request)>, StepError> {
    let create = match work {
        Work::Create(create) => create,
        Work::Request(step) => {
            let request = request::build(step)?;
            return Ok(vec![(format!("{} {}", request.method, step.path), request)]);
        }
    };
    let options = &create.options;
    let mut requests = Vec::new();
    for object in create.objects.iter() {
        let (resource, _) = client.locate(object).await?;
        let request = Request::post(resource.collection(resource.namespace_of(object)), object)
            .query(
                "fieldManager",
                options.manager.as_deref().unwrap_or(DEFAULT_MANAGER),
            )
            .query("dryRun", options.dry_run.then_some("All"));
        let remark = if options.dry_run { ", dry-run" } else { "" };
        requests.push((
            format!("create {}{remark}", title(object, &resource, None)),
            request,
        ));
    }
    Ok(requests)
}

/// Waits until each client's first request has been answered, or is held by a server.
async fn until_in_flight(
    client: &Client<'_>,
    load: &actors::Load,
    concurrency: usize,
) -> Result<(), StepError> {
    let identity = &client.caller.identity;
    let servers = BTreeSet::from_iter(client.testbed.servers_among(&identity.servers));
    let mut poll = Poll::new();
    loop {
        let answered = load.first_answers().len();
        let mut held = 0;
        for server in servers
            .iter()
            .map(|it| &client.testbed.cluster.servers[*it])
        {
            if server.is_up() {
                held += requests_held(server, identity.user.is_none()).await?;
            }
        }
        if answered + held as usize >= concurrency {
            return Ok(());
        }
        poll.pause().await;
    }
}
