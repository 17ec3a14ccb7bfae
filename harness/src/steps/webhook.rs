//! The user's own webhook, behind a `conversionWebhook` or an `admissionWebhook` fixture.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::TcpStream;

use super::{StepError, programs::Programs};
use crate::{
    actors::Program,
    fixtures::{Relay, Role},
    scenario::{
        Word,
        expect::Expect,
        verbs::{AdmissionWebhook, ConversionWebhook, RealWebhook},
    },
    support::{Poll, Port},
};

/// The keys that say where the webhook is.
struct Own<'a> {
    name: &'a str,
    real: &'a Option<RealWebhook>,
    command: &'a [Word],
    port: Option<u16>,
}

pub(super) async fn conversion(
    programs: &Programs<'_>,
    webhook: &ConversionWebhook,
) -> Result<Role, StepError> {
    let own = Own {
        name: &webhook.name,
        real: &webhook.real,
        command: &webhook.command,
        port: webhook.port.map(u16::from),
    };
    Ok(Role::Conversion(
        webhook.clone(),
        own.relay(programs).await?,
    ))
}

pub(super) async fn admission(
    programs: &Programs<'_>,
    webhook: &AdmissionWebhook,
) -> Result<Role, StepError> {
    let own = Own {
        name: &webhook.name,
        real: &webhook.real,
        command: &webhook.command,
        port: webhook.port.map(u16::from),
    };
    Ok(Role::Admission(webhook.clone(), own.relay(programs).await?))
}

impl Own<'_> {
    /// The way to the webhook's `url`, or to its `command` once that listens.
    async fn relay(&self, programs: &Programs<'_>) -> Result<Option<Relay>, StepError> {
        if let Some(real) = self.real {
            return Ok(Some(Relay::to(real.clone()).await?));
        }
        if self.command.is_empty() {
            return Ok(None);
        }

        let fixtures = &programs.client.testbed.fixtures;
        let earlier = fixtures.lock().await.get(self.name).map(|it| it.role());
        if let Some(
            Role::Conversion(ConversionWebhook { command, .. }, relay)
            | Role::Admission(AdmissionWebhook { command, .. }, relay),
        ) = earlier.as_deref()
            && command == self.command
        {
            return Ok(relay.clone());
        }
        Ok(Some(self.start(programs).await?))
    }

    async fn start(&self, programs: &Programs<'_>) -> Result<Relay, StepError> {
        let address = match self.port {
            Some(port) => (Ipv4Addr::LOCALHOST, port).into(),
            None => Port::free_for_program()?,
        };
        let mut launch = programs.launch(self.command);
        launch.serve_at(address.port())?;

        let mut program = programs.start_in_background(launch).await?;
        until_listening(&mut program, address).await?;
        programs.keep_running(program, self.name.to_owned(), Expect::Any);
        Ok(Relay::to_program(address)?)
    }
}

async fn until_listening(program: &mut Program, address: SocketAddr) -> Result<(), StepError> {
    let mut poll = Poll::new();
    while TcpStream::connect(address).await.is_err() {
        if let Some(status) = program.process.exited() {
            let output = program.output.last_lines().await;
            return Err(StepError::WebhookExited { status, output });
        }
        poll.pause().await;
    }
    Ok(())
}
