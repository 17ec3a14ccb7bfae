//! `wait`.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::{Client, StepError, StepResult, absence::doubt, subject::title, waiting::Waiting};
use crate::{
    api::{Reply, Request},
    model::{Json, ObjectKey, Resource, absence::with_dotted_keys, diff::is_or_matches},
    record::{Detail, Outcome},
    scenario::{
        TimeSpan,
        verbs::{On, Selected, Until},
    },
    schedule::Move,
    support::Poll,
};

/// What is waited for.
#[derive(Clone, Copy)]
enum Target<'a> {
    One(&'a Value),
    Selected(&'a Selected),
}

pub(super) async fn pause(length: TimeSpan) -> StepResult {
    tokio::time::sleep(length.0).await;
    Ok(vec![Outcome::new(format!("wait for {length}"))])
}

pub(super) async fn for_objects(client: &Client<'_>, step: &On<Until>) -> StepResult {
    let mut outcomes = Vec::new();
    for object in step.objects.iter() {
        let mut outcome = wait_for(client, Target::One(object), &step.options).await?;
        client.wait_for(Waiting::Answer);
        if let Some((name, _)) = step.options.condition() {
            outcome.detail = Detail::Condition(name.to_owned());
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

pub(super) async fn for_selected(client: &Client<'_>, step: &Selected) -> StepResult {
    let outcome = wait_for(client, Target::Selected(step), &step.until).await?;
    client.wait_for(Waiting::Answer);
    Ok(vec![outcome])
}

impl<'a> Target<'a> {
    /// Its `apiVersion` and its kind.
    fn kind(self) -> (&'a str, &'a str) {
        match self {
            Self::One(object) => (object.api_version(), object.kind()),
            Self::Selected(selected) => (&selected.api_version, &selected.kind),
        }
    }

    /// Its title, and the request that reads it.
    fn locate(self, resource: &Resource) -> (String, Request) {
        let selected = match self {
            Self::One(object) => {
                return (
                    title(object, resource, None),
                    Request::get(resource.path_of(object)),
                );
            }
            Self::Selected(selected) => selected,
        };
        let Selected {
            api_version,
            kind,
            until,
            ..
        } = selected;
        let namespace = resource.namespace(selected.namespace.as_deref());
        let request = Request::get(resource.collection(namespace))
            .query("labelSelector", until.label_selector.as_deref())
            .query("fieldSelector", until.field_selector.as_deref());
        let place = namespace.map(|it| format!(" in {it}")).unwrap_or_default();
        let selectors = until.label_selector.iter().chain(&until.field_selector);
        let selectors = Vec::from_iter(selectors.map(String::as_str)).join(",");
        let count = until
            .count
            .map(|it| format!(", {it} in all,"))
            .unwrap_or_default();
        (
            format!("each {kind}{place} ({api_version}) with {selectors}{count}"),
            request,
        )
    }

    /// The objects in an answer.
    fn objects_in(self, answer: Option<&Value>) -> &[Value] {
        match (self, answer) {
            (_, None) => &[],
            (Self::One(_), Some(object)) => std::slice::from_ref(object),
            (Self::Selected(_), Some(list)) => list["items"].items(),
        }
    }

    fn shortfall(self, until: &Until, answer: Option<&Value>) -> Option<String> {
        if let Self::One(_) = self {
            return shortfall(until, answer);
        }
        let objects = self.objects_in(answer);
        let is_enough = match until.count {
            Some(count) => objects.len() == count,
            None => until.wants_objects_gone() || !objects.is_empty(),
        };
        if !is_enough {
            return Some(format!("the selector picks {}", objects.len()));
        }
        objects.iter().find_map(|object| {
            let found = shortfall(until, Some(object))?;
            Some(format!("{}: {found}", object.name()))
        })
    }
}

async fn wait_for(
    client: &Client<'_>,
    target: Target<'_>,
    until: &Until,
) -> Result<Outcome, StepError> {
    let (api_version, kind) = target.kind();
    let mut poll = Poll::new();
    let mut racing_move: Option<Move> = None;
    let mut last_seen = "no answer".to_owned();
    loop {
        // The kind itself may be what is yet to come.
        let resource = client
            .testbed
            .resource(client.direct(), api_version, kind)
            .await?;
        let (title, request) = target.locate(&resource);
        let key = ObjectKey::at(&request.path).unwrap_or_default();
        let asked = format!("wait until {title} {}", goal(until));
        if let Some(outage) = client.outage(&asked) {
            return Ok(outage);
        }
        client.wait_for(Waiting::Condition {
            goal: asked.clone(),
            last_seen,
        });

        let reply = client.direct().send(request).await?;
        // No waiting mends a selector.
        if reply.code == 400 && matches!(target, Target::Selected(_)) {
            return Ok(Outcome::of_reply(asked, &reply));
        }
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
            target.shortfall(until, current.as_ref())
        };
        if shortfall.is_none() && current.is_none() {
            shortfall = doubt_that_it_is_gone(client, target, &reply).await?;
        }

        let is_over = match &client.seat {
            None => shortfall.is_none(),
            // In a race the conductor says when to look again, and when to go on.
            Some(seat) => {
                racing_move.take_if(|earlier| earlier.access.object != key);
                let offered = racing_move.get_or_insert_with(|| seat.wait_for(key));
                let blocked_on = shortfall.is_some().then(|| asked.clone());
                seat.offer(offered, blocked_on).await.is_some()
            }
        };
        if is_over {
            for object in target.objects_in(current.as_ref()) {
                if let Some(field) = &until.field
                    && let Some(found) = doubt(client, field, object).await?
                {
                    return Err(StepError::MisspeltPath { goal: asked, found });
                }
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
    target: Target<'_>,
    not_found: &Reply,
) -> Result<Option<String>, StepError> {
    if not_found
        .status()
        .is_some_and(|status| status["details"]["name"].is_string())
    {
        return Ok(None);
    }
    let (api_version, kind) = target.kind();
    let testbed = client.testbed;
    if testbed
        .find_resource(client.direct(), api_version, kind)
        .await?
        .is_some()
    {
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
pub(super) async fn next_second() -> StepResult {
    let now = || UNIX_EPOCH.elapsed().unwrap_or_default();
    let next = Duration::from_secs(now().as_secs() + 1);
    while let Some(left) = next.checked_sub(now()) {
        tokio::time::sleep(left).await;
    }
    Ok(vec![Outcome::new("wait for the clock's next second")])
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
    let wants_it_gone = until.wants_objects_gone();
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
    let is_another = until
        .equals
        .as_ref()
        .is_some_and(|wanted| !is_or_matches(value, wanted));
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
