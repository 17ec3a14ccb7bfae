//! `wait`.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::{Client, StepError, StepResult, subject::title, waiting::Waiting};
use crate::{
    api::Request,
    model::{Json, ObjectKey},
    record::{Detail, Outcome},
    scenario::verbs::{Until, Wait},
    support::Poll,
};

pub(super) async fn wait(client: &Client<'_>, wait: &Wait) -> StepResult {
    let Wait::Until(step) = wait else {
        next_second().await;
        return Ok(vec![Outcome::new("wait for the clock's next second")]);
    };
    let mut outcomes = Vec::new();
    for object in step.objects.iter() {
        let mut outcome = wait_for_one(client, object, &step.options).await?;
        client.wait_for(Waiting::Answer);
        if let Some((name, _)) = step.options.condition() {
            outcome.detail = Detail::Condition(name.to_owned());
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

async fn wait_for_one(
    client: &Client<'_>,
    object: &Value,
    until: &Until,
) -> Result<Outcome, StepError> {
    let mut poll = Poll::new();
    let mut racing_move = None;
    let mut last_seen = "no answer".to_owned();
    loop {
        // The kind itself may be what is yet to come.
        let (resource, path) = client.locate(object).await?;
        let asked = format!(
            "wait until {} {}",
            title(object, &resource, None),
            goal(until)
        );
        client.wait_for(Waiting::Condition {
            goal: asked.clone(),
            last_seen,
        });
        let reply = client.direct().send(Request::get(&path)).await?;
        let current = if reply.is_success() {
            reply.json()
        } else {
            None
        };
        let shortfall = if current.is_none() && reply.code != 404 {
            Some(format!("the server answers {}", reply.code))
        } else {
            shortfall(until, current.as_ref())
        };
        let is_over = match &client.seat {
            None => shortfall.is_none(),
            // In a race the conductor says when to look again, and when to go on.
            Some(seat) => {
                let new_move = || seat.wait_for(ObjectKey::at(&path).unwrap_or_default());
                let offered = racing_move.get_or_insert_with(new_move);
                let blocked_on = shortfall.is_some().then(|| asked.clone());
                seat.offer(offered, blocked_on).await.is_some()
            }
        };
        if is_over {
            return Ok(Outcome {
                object: current,
                ..Outcome::new(asked)
            });
        }
        last_seen = shortfall.unwrap_or_default();
        client.wait_for(Waiting::Condition {
            goal: asked,
            last_seen: last_seen.clone(),
        });
        poll.pause().await;
    }
}

/// The server stamps managedFields in whole seconds.
async fn next_second() {
    let now = || UNIX_EPOCH.elapsed().unwrap_or_default();
    let next = Duration::from_secs(now().as_secs() + 1);
    while let Some(left) = next.checked_sub(now()) {
        tokio::time::sleep(left).await;
    }
}

fn goal(until: &Until) -> String {
    match (until.condition(), &until.field, &until.equals) {
        (Some((name, status)), ..) => format!("is {name}={status}"),
        (_, Some(field), Some(value)) => format!("has {field} = {value}"),
        (_, Some(field), None) if until.absent => format!("has no {field}"),
        (_, Some(field), None) => format!("has {field}"),
        _ if until.absent => "is gone".to_owned(),
        _ => "exists".to_owned(),
    }
}

/// How the object falls short of what is waited for.
fn shortfall(until: &Until, object: Option<&Value>) -> Option<String> {
    let wants_it_gone = until.absent && until.field.is_none();
    let Some(object) = object else {
        return (!wants_it_gone).then(|| "it does not exist".to_owned());
    };
    if let Some((name, status)) = until.condition() {
        return match object.condition(name) {
            found if found["status"].text().eq_ignore_ascii_case(status) => None,
            Value::Null => Some(format!("it has no condition {name}")),
            found => Some(found.to_string()),
        };
    }
    let Some(field) = &until.field else {
        return wants_it_gone.then(|| "it exists".to_owned());
    };
    let Some(value) = field.get(object) else {
        return (!until.absent).then(|| format!("it has no {field}"));
    };
    let is_another = until.equals.as_ref().is_some_and(|wanted| wanted != value);
    (until.absent || is_another).then(|| format!("{field} is {value}"))
}
