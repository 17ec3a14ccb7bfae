//! `start`, `stop`, and `wait` for an exit.

use std::sync::Arc;

use super::{
    roster::{Readiness, Started, Terms},
    token::Token,
};
use crate::{
    model::Noise,
    proxy::{Origin, death_by},
    record::{Detail, Outcome},
    scenario::verbs::{Ready, Signal, Start, Stop},
    steps::{
        Client, Pass, StepError, StepResult, printed::object_in, programs::Programs, route,
        waiting::Waiting,
    },
    support::{Poll, shell},
};

pub(in crate::steps) async fn start(
    pass: &Pass<'_>,
    programs: &Programs<'_>,
    cluster: usize,
    start: &Start,
) -> StepResult {
    let name = &start.name;
    let client = programs.client;
    if pass.roster.running(name).is_some() {
        return Err(StepError::StillRunning(name.clone()));
    }
    client.before_openapi().await?;
    if client.settles() {
        let fresh = client.testbed.until_caches_forget();
        client
            .barrier("the watch caches to follow a reset", fresh)
            .await?;
    }
    let program = launch(pass, programs, cluster, start).await?;

    let command = shell::join(start.command.iter().map(|word| &word.0));
    let asked = format!("start {name}: {command}");
    client.wait_for(Waiting::Start {
        name: name.clone(),
        goal: program.goal(),
    });
    let mut poll = Poll::new();
    loop {
        // In this order, since it may get ready and exit between two looks.
        let is_running = program.tend();
        if program.is_ready().await {
            break;
        }
        if !is_running {
            let mut outcome = ended(asked, &program, None).await?;
            outcome.fail(format!("it exited before it came to {}", program.goal()));
            return Ok(vec![outcome]);
        }
        poll.pause().await;
    }
    client.wait_for(Waiting::Answer);
    route::until_served(pass, client, name).await?;

    let (stdout, stderr) = program.output.read().await?;
    Ok(vec![Outcome::new(asked).with(Detail::Started {
        exit: None,
        stopped_by: None,
        stdout,
        stderr,
    })])
}

async fn launch(
    pass: &Pass<'_>,
    programs: &Programs<'_>,
    cluster: usize,
    start: &Start,
) -> Result<Arc<Started>, StepError> {
    let name = &start.name;
    let client = programs.client;
    let address = pass.roster.address_of(name)?;
    pass.noise.add(Noise::Port(address.port().into()));
    let mut launch = programs.launch_of(&start.as_exec()).await?;
    launch.serve_at(address.port())?;

    let is_rotated = pass.scenario.rotates_token_of(name);
    let token = Token::issue(client, &pass.workspace, is_rotated).await?;
    if let Some(token) = &token {
        token.hand_to(&mut launch);
    }
    let readiness = match &start.ready {
        None => Readiness::Watching,
        Some(Ready {
            output: Some(text), ..
        }) => Readiness::Printed(text.clone()),
        Some(Ready { output: None, .. }) => Readiness::Listening(route::addresses_of(pass, name)?),
    };
    let terms = Terms {
        step: programs.step.span,
        readiness,
        restarts: start.restart,
        is_awaited: pass.scenario.waits_for_exit_of(name),
    };

    let origin = Origin::Program { name: name.clone() };
    let program = programs.start_as(origin, launch).await?;
    Ok(pass
        .roster
        .add(Started::new(name, cluster, program, token, terms)))
}

pub(in crate::steps) async fn stop(
    pass: &Pass<'_>,
    client: &Client<'_>,
    stop: &Stop,
) -> StepResult {
    let program = find(pass, &stop.name)?;
    let signal = stop.signal.unwrap_or(Signal::Term);
    let asked = format!("stop {} with SIG{signal}", stop.name);
    program.ask_to_stop();
    if !program.tend() {
        let asked = format!("{asked}, but it has exited already");
        return Ok(vec![ended(asked, &program, None).await?]);
    }

    program.caller.signal(signal);
    client.wait_for(Waiting::Exit(stop.name.clone()));
    let mut poll = Poll::new();
    while program.tend() {
        poll.pause().await;
    }
    // Its last write must not land after the next step's.
    while program.activity.has_requests_in_flight() {
        poll.pause().await;
    }
    Ok(vec![ended(asked, &program, Some(death_by(signal))).await?])
}

pub(in crate::steps) async fn until_exit(
    pass: &Pass<'_>,
    client: &Client<'_>,
    name: &str,
) -> StepResult {
    let program = find(pass, name)?;
    client.wait_for(Waiting::Exit(name.to_owned()));
    let mut poll = Poll::new();
    let exit = loop {
        program.tend();
        if let Some(exit) = program.take_exit() {
            break exit;
        }
        poll.pause().await;
    };
    let asked = format!("wait until {name} exits");
    Ok(vec![outcome(asked, &program, Some(exit), None).await?])
}

pub(super) fn find(pass: &Pass<'_>, name: &str) -> Result<Arc<Started>, StepError> {
    let program = pass.roster.find(name);
    program.ok_or_else(|| StepError::NotStarted(name.to_owned()))
}

/// `stopped_by` is the exit status that comes of the step's own signal.
async fn ended(
    asked: String,
    program: &Started,
    stopped_by: Option<i32>,
) -> Result<Outcome, StepError> {
    outcome(asked, program, program.take_exit(), stopped_by).await
}

async fn outcome(
    asked: String,
    program: &Started,
    exit: Option<i32>,
    stopped_by: Option<i32>,
) -> Result<Outcome, StepError> {
    let (stdout, stderr) = program.output.read().await?;
    Ok(Outcome {
        object: object_in(&stdout),
        detail: Detail::Started {
            exit,
            stopped_by,
            stdout,
            stderr,
        },
        ..Outcome::new(asked)
    })
}
