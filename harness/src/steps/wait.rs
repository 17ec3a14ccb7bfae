//! `wait`.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::{Client, StepError, StepResult, absence::doubt, subject::title, waiting::Waiting};
use crate::{
    api::{Reply, Request},
    model::{Json, ObjectKey, absence::with_dotted_keys},
    record::{Detail, Outcome},
    scenario::verbs::{Until, Wait},
    schedule::Move,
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
    let mut racing_move: Option<Move> = None;
    let mut last_seen = "no answer".to_owned();
    loop {
        // The kind itself may be what is yet to come.
        let resource = client
            .testbed
            .resource(object.api_version(), object.kind())
            .await?;
        let path = resource.path_of(object);
        let asked = format!(
            "wait until {} {}",
            title(object, &resource, None),
            goal(until)
        );
        if let Some(outage) = client.outage(&asked) {
            return Ok(outage);
        }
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
        if let Some(current) = &current {
            client.noise.learn_from(current);
        }
        let mut shortfall = if current.is_none() && reply.code != 404 {
            Some(format!("the server answers {}", reply.code))
        } else {
            shortfall(until, current.as_ref())
        };
        if shortfall.is_none() && current.is_none() {
            shortfall = doubt_that_it_is_gone(client, object, &reply).await?;
        }
        let is_over = match &client.seat {
            None => shortfall.is_none(),
            // In a race the conductor says when to look again, and when to go on.
            Some(seat) => {
                let key = ObjectKey::at(&path).unwrap_or_default();
                racing_move.take_if(|earlier| earlier.access.object != key);
                let offered = racing_move.get_or_insert_with(|| seat.wait_for(key));
                let blocked_on = shortfall.is_some().then(|| asked.clone());
                seat.offer(offered, blocked_on).await.is_some()
            }
        };
        if is_over {
            if let (Some(field), Some(current)) = (&until.field, &current)
                && let Some(found) = doubt(client, field, current).await?
            {
                return Err(StepError::MisspeltPath { goal: asked, found });
            }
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

/// A 404 names the object only if the server looked for it, and not if it lacks the whole kind.
async fn doubt_that_it_is_gone(
    client: &Client<'_>,
    object: &Value,
    not_found: &Reply,
) -> Result<Option<String>, StepError> {
    if not_found
        .status()
        .is_some_and(|status| status["details"]["name"].is_string())
    {
        return Ok(None);
    }
    let api_version = object.api_version();
    let kind = object.kind();
    let testbed = client.testbed;
    if testbed.find_resource(api_version, kind).await?.is_some() {
        return Ok(Some(format!(
            "the server has the kind, but not in {api_version}"
        )));
    }
    testbed.learn_from_proxy(client.noise);
    if testbed.has_ever_known(api_version, kind) {
        return Ok(None);
    }
    Err(StepError::NeverServed {
        api_version: api_version.to_owned(),
        kind: kind.to_owned(),
    })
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
            found if found["status"].text().eq_ignore_ascii_case(status) => {
                staleness(found, object)
            }
            Value::Null => Some(format!("it has no condition {name}")),
            found => Some(found.to_string()),
        };
    }
    let Some(field) = &until.field else {
        return wants_it_gone.then(|| "it exists".to_owned());
    };
    let Some(value) = field.get(object) else {
        if !until.absent {
            return Some(format!("it has no {field}"));
        }
        return with_dotted_keys(field, object).map(|meant| format!("it has {meant}"));
    };
    let is_another = until.equals.as_ref().is_some_and(|wanted| wanted != value);
    (until.absent || is_another).then(|| format!("{field} is {value}"))
}

/// As for `kubectl wait`, a condition counts unless it says that it is about an older generation.
fn staleness(condition: &Value, object: &Value) -> Option<String> {
    let own = condition["observedGeneration"].as_i64();
    let observed = own.or(object["status"]["observedGeneration"].as_i64())?;
    let current = object["metadata"]["generation"].as_i64()?;
    (observed < current)
        .then(|| format!("that was so at generation {observed}, and it is at {current}"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(Some(1), Some(2), false)]
    #[case(None, Some(1), false)]
    #[case(Some(2), Some(1), true)]
    #[case(None, None, true)]
    fn a_condition_of_an_older_generation_does_not_count(
        #[case] of_condition: Option<i64>,
        #[case] of_status: Option<i64>,
        #[case] counts: bool,
    ) {
        let ready = json!({"type": "Ready", "status": "True", "observedGeneration": of_condition});
        let status = json!({"observedGeneration": of_status, "conditions": [ready]});
        let object = json!({"metadata": {"generation": 2}, "status": status});
        let until = Until {
            condition: Some("Ready".into()),
            ..Until::default()
        };
        assert_eq!(shortfall(&until, Some(&object)).is_none(), counts);
    }
}
