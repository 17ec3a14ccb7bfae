//! The user's own conversion webhook, behind a `conversionWebhook` fixture.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::{fs, net::TcpStream};

use super::{StepError, programs::Programs};
use crate::{
    actors::{Launch, Program},
    fixtures::{Relay, RelayError, Role},
    scenario::{
        expect::Expect,
        verbs::{ConversionWebhook, RealWebhook},
    },
    support::{Poll, Port, pki::Authority},
};

/// The way to the webhook's `url`, or to its `command` once that listens.
pub(super) async fn relay(
    programs: &Programs<'_>,
    webhook: &ConversionWebhook,
) -> Result<Option<Relay>, StepError> {
    if let Some(real) = &webhook.real {
        return Ok(Some(Relay::to(real.clone()).await?));
    }
    if webhook.command.is_empty() {
        return Ok(None);
    }
    let fixtures = &programs.client.testbed.fixtures;
    let earlier = fixtures.lock().await.get(&webhook.name).map(|it| it.role());
    if let Some(Role::Conversion(earlier, relay)) = earlier.as_deref()
        && earlier.command == webhook.command
    {
        return Ok(relay.clone());
    }
    Ok(Some(start(programs, webhook).await?))
}

async fn start(programs: &Programs<'_>, webhook: &ConversionWebhook) -> Result<Relay, StepError> {
    let authority = Authority::new("skewer-converter")?;
    let identity = authority.issue("converter", &[])?;
    let folder = programs.workspace.new_folder().await?;
    fs::write(folder.join("tls.crt"), identity.pem()).await?;
    fs::write(folder.join("tls.key"), identity.key_pem()).await?;
    // Released at once, since the program may bind without `SO_REUSEADDR`.
    let address = Port::reserve(Ipv4Addr::LOCALHOST.into())?.address;
    let launch = Launch {
        env: vec![
            ("SKEWER_CERT_DIR".into(), folder.to_string_lossy().into()),
            ("SKEWER_PORT".into(), address.port().to_string()),
        ],
        ..programs.launch(&webhook.command)
    };
    let mut program = programs.start_in_background(launch).await?;
    until_listening(&mut program, address).await?;
    programs.keep_running(program, webhook.name.clone(), Expect::Any);

    let real = RealWebhook::new(&format!("https://{address}"), Some(&authority.pem()));
    Ok(Relay::to(real.map_err(RelayError::from)?).await?)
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
