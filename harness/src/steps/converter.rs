//! Starts the user's own conversion webhook.

use std::{fs, net::Ipv4Addr};

use super::{StepContext, StepError, program::Launch};
use crate::{
    fixtures::{Relay, Role},
    scenario::verbs::ConversionWebhook,
    support::{Poll, Port, pki::Authority},
};

/// The webhook, with a relay to its `command` if it has one.
pub(super) async fn started(
    cx: &StepContext<'_>,
    webhook: &ConversionWebhook,
) -> Result<ConversionWebhook, StepError> {
    let words: Vec<&str> = webhook.command.iter().map(|word| word.0.as_str()).collect();
    let Some((program, arguments)) = words.split_first() else {
        return Ok(webhook.clone());
    };
    let earlier = cx
        .stage
        .fixtures
        .lock()
        .await
        .get(&webhook.name)
        .map(|fixture| fixture.role());
    if let Some(Role::Conversion(earlier)) = earlier.as_deref()
        && earlier.command.iter().map(|word| &word.0).eq(&words)
    {
        return Ok(ConversionWebhook {
            relay: earlier.relay.clone(),
            ..webhook.clone()
        });
    }

    let (authority, folder) = (
        Authority::new("skewer-converter")?,
        cx.session.new_folder()?,
    );
    let identity = authority.issue("converter", &[])?;
    fs::write(folder.join("tls.crt"), identity.pem())?;
    fs::write(folder.join("tls.key"), identity.key_pem())?;
    // Released at once, since the program may bind without `SO_REUSEADDR`.
    let address = Port::reserve(Ipv4Addr::LOCALHOST.into())?.address;
    let (folder, port) = (folder.to_string_lossy(), address.port().to_string());
    let launch = Launch {
        binary: cx.program_at(program),
        arguments: arguments.to_vec(),
        env: vec![("SKEWER_CERT_DIR", &folder), ("SKEWER_PORT", &port)],
        ..Launch::default()
    };
    let (mut running, mut poll) = (
        launch.start(cx, cx.stage.proxy.caller(false)?)?,
        Poll::new(),
    );
    while tokio::net::TcpStream::connect(address).await.is_err() {
        if let Some(status) = running.process.exited() {
            let words = running.last_words();
            return Err(StepError::Failed(format!(
                "the webhook exited with status {status} before it listened\n{words}"
            )));
        }
        poll.pause().await;
    }
    cx.session.keep_running(cx.step.span, running);
    let relay = Relay::to(&format!("https://{address}"), Some(&authority.pem()))
        .map_err(StepError::Failed)?;
    Ok(ConversionWebhook {
        relay: Some(relay),
        ..webhook.clone()
    })
}
