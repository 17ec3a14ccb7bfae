//! What a fault does to a request.

use http::{StatusCode, header};
use serde_json::json;

use super::Caller;
use crate::{
    scenario::verbs::Fault,
    support::serve::{Answer, HangUp, json_response, status_object},
};

/// What the client gets. `servers_answer` is awaited only if the fault lets it through.
pub(super) async fn apply(
    fault: &Fault,
    caller: Option<&Caller>,
    servers_answer: impl Future<Output = Answer>,
) -> Answer {
    if let Some(delay) = fault.delay {
        tokio::time::sleep(delay.0).await;
    }
    if let Some(signal) = fault.signal {
        if caller.is_some_and(|caller| caller.signal(signal)) {
            // Until the client goes away, which drops this future.
            std::future::pending::<()>().await;
        }
        return Err(HangUp);
    }
    match fault.status {
        Some(code) => refusal(fault, code),
        None if fault.drop => Err(HangUp),
        None => servers_answer.await,
    }
}

fn refusal(fault: &Fault, code: u16) -> Answer {
    let code = StatusCode::from_u16(code).map_err(|_| HangUp)?;
    let message = fault.message.as_deref().unwrap_or("injected by skewer");
    let mut status = status_object(code, fault.reason.as_deref(), message);
    let Some(seconds) = fault.retry_after else {
        return Ok(json_response(code, &status));
    };
    status["details"] = json!({"retryAfterSeconds": seconds});
    let mut response = json_response(code, &status);
    response
        .headers_mut()
        .insert(header::RETRY_AFTER, seconds.into());
    Ok(response)
}
