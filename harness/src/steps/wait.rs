//! `wait`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use tokio::time::timeout_at;

use super::{StepContext, StepError, StepResult, context::title};
use crate::{
    api::Request,
    model::{Call, Json},
    race::Act,
    scenario::verbs::{On, Until, Wait},
    support::Poll,
    transcript::Outcome,
};

pub(super) async fn wait(cx: &StepContext<'_>, wait: &Wait) -> StepResult {
    let Wait::Until(On { objects, options }) = wait else {
        next_second().await;
        return Ok(vec![Outcome::new("wait for the clock's next second")]);
    };
    let mut outcomes = Vec::new();
    for object in objects.iter() {
        let (mut asked, mut last_seen) = (String::new(), "no answer".to_owned());
        let watch = async {
            let (mut poll, mut place) = (Poll::new(), None);
            loop {
                // The kind itself may be what is yet to come.
                let (resource, path) = cx.locate(object).await?;
                asked = format!(
                    "wait until {} {}",
                    title(object, &resource, None),
                    goal(options)
                );
                let reply = cx.direct().send(Request::get(&path)).await?;
                let current = reply.json().filter(|_| reply.is_success());
                let refusal = (current.is_none() && reply.code != 404)
                    .then(|| format!("the server answers {}", reply.code));
                let shortfall = refusal.or_else(|| shortfall(options, current.as_ref()));
                // In a race the conductor says when to look again, and when to go on.
                let is_over = match cx.caller.seat.get() {
                    Some(seat) => {
                        let place = place.get_or_insert_with(|| {
                            seat.announce(Act::Wait, Call::object_at(&path).unwrap_or_default())
                        });
                        seat.offer(place, shortfall.as_ref().map(|_| asked.clone()))
                            .await
                            .is_some()
                    }
                    None => shortfall.is_none(),
                };
                if is_over {
                    return Ok::<_, StepError>(current);
                }
                last_seen = shortfall.unwrap_or_default();
                poll.pause().await;
            }
        };
        let Ok(current) = timeout_at(cx.deadline, watch).await else {
            return Err(StepError::Failed(format!(
                "timed out: {asked}\nlast seen: {last_seen}"
            )));
        };
        let mut outcome = Outcome {
            object: current?,
            ..Outcome::new(asked)
        };
        if let (Some(object), Some((name, _))) = (&outcome.object, condition(options)) {
            let condition = object.condition(name).clone();
            for key in ["reason", "message"]
                .into_iter()
                .filter(|key| !condition[key].text().is_empty())
            {
                outcome.show(key, condition[key].clone());
            }
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// The server stamps managedFields in whole seconds.
async fn next_second() {
    let now = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
    };
    let next = Duration::from_secs(now().as_secs() + 1);
    while let Some(left) = next.checked_sub(now()) {
        tokio::time::sleep(left).await;
    }
}

fn condition(until: &Until) -> Option<(&str, &str)> {
    until
        .condition
        .as_deref()
        .map(|text| text.split_once('=').unwrap_or((text, "True")))
}

fn goal(until: &Until) -> String {
    match (condition(until), &until.field, &until.equals) {
        (Some((name, status)), ..) => format!("is {name}={status}"),
        (_, Some(field), Some(value)) => format!("has {field} = {value}"),
        (_, Some(field), None) => format!("has {}{field}", if until.absent { "no " } else { "" }),
        _ if until.absent => "is gone".to_owned(),
        _ => "exists".to_owned(),
    }
}

/// How the object falls short of what is waited for.
fn shortfall(until: &Until, object: Option<&Value>) -> Option<String> {
    let wants_gone = until.absent && until.field.is_none();
    let Some(object) = object else {
        return (!wants_gone).then(|| "it does not exist".to_owned());
    };
    if let Some((name, status)) = condition(until) {
        let found = object.condition(name);
        let state = if found.is_null() {
            format!("it has no condition {name}")
        } else {
            found.to_string()
        };
        return (!found["status"].text().eq_ignore_ascii_case(status)).then_some(state);
    }
    let Some(field) = &until.field else {
        return wants_gone.then(|| "it exists".to_owned());
    };
    match field.get(object) {
        Some(value) => (until.absent
            || until.equals.as_ref().is_some_and(|wanted| wanted != value))
        .then(|| format!("{field} is {value}")),
        None => (!until.absent).then(|| format!("it has no {field}")),
    }
}
