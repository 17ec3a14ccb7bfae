//! `aggregatedApi`, `conversionWebhook` and `admissionWebhook`.

use std::collections::{BTreeSet, btree_map::Entry};

use http::Method;
use serde_json::Value;

use super::{StepContext, StepError, StepResult};
use crate::{
    api::{ApiError, Request},
    barriers::Written,
    fixtures::{Fixture, Role},
    model::Call,
    scenario::verbs::{Corruption, State},
    transcript::Outcome,
};

const MANAGER: &str = "skewer-fixture";

pub(super) async fn set(cx: &StepContext<'_>, role: Role) -> StepResult {
    let mut fixtures = cx.stage.fixtures.lock().await;
    let (fixture, before) = match fixtures.entry(role.name().to_owned()) {
        Entry::Vacant(place) => (
            place.insert(Fixture::start(role.clone(), &cx.stage.cluster.host).await?),
            None,
        ),
        Entry::Occupied(place) => {
            let fixture = place.into_mut();
            let before = fixture.registrations();
            fixture.change(role.clone()).await?;
            (fixture, Some(before))
        }
    };
    let (addresses, after) = (fixture.addresses(), fixture.registrations());
    let converts_slowly = |fixture: &Fixture| matches!(&*fixture.role(), Role::Conversion(webhook) if webhook.state == State::Hang);
    cx.stage
        .cluster
        .health
        .set_reads_hang(fixtures.values().any(converts_slowly));
    drop(fixtures);
    for (field, value) in addresses.as_object().into_iter().flatten() {
        cx.session
            .variables()
            .insert(format!("{}.{field}", role.name()), value.clone());
    }

    let mut written = register(cx, before.as_deref().unwrap_or_default(), &after)
        .await
        .map_err(|error| match error {
            ApiError::Probe { message, .. } => {
                StepError::Failed(format!("cannot register {}: {message}", role.name()))
            }
            other => other.into(),
        })?;
    if cx.settles() {
        if let Role::Aggregated(api) = &role {
            let name = format!("{}.{}", api.version, api.group);
            written.retain(|object| object.name != name);
            // The availability check does not verify certificates.
            let is_available = matches!(api.state, State::Up | State::Untrusted);
            let noticed =
                cx.stage
                    .barriers
                    .after_backend_change(&cx.stage.cluster, &name, is_available);
            cx.barrier("the aggregator to notice the change", noticed)
                .await?;
        }
        cx.barrier(
            "the server to act on its registration",
            cx.stage.barriers.after_writes(&cx.stage.cluster, &written),
        )
        .await?;
    }
    Ok(vec![describe(&role, before.is_none())])
}

/// Writes the registrations that are new or different, and deletes those that are gone.
async fn register(
    cx: &StepContext<'_>,
    before: &[(String, Value)],
    after: &[(String, Value)],
) -> Result<BTreeSet<Written>, ApiError> {
    let gone = before.iter().filter(|(path, object)| {
        object.get("kind").is_some() && !after.iter().any(|(other, _)| other == path)
    });
    let write = |(path, object): &(String, Value)| match object.get("kind") {
        Some(_) => Request::apply(path, object).query("force", "true"),
        // A CRD is the user's object, so it is only patched.
        None => Request::merge_patch(path, object),
    };
    let writes = after
        .iter()
        .filter(|registration| !before.contains(registration))
        .map(write);
    let mut written = BTreeSet::new();
    for request in gone
        .map(|(path, _)| Request::new(Method::DELETE, path))
        .chain(writes)
        .collect::<Vec<_>>()
    {
        written.extend(Call::object_at(&request.path).map(Written::from));
        cx.direct()
            .demand(request.query("fieldManager", MANAGER))
            .await?;
    }
    Ok(written)
}

fn describe(role: &Role, is_new: bool) -> Outcome {
    let for_these = |names: &[String]| {
        if names.is_empty() {
            String::new()
        } else {
            format!(", for {}", names.join(", "))
        }
    };
    let what = match role {
        Role::Aggregated(api) => format!(
            "aggregated API {}, serving {}/{}",
            api.name, api.group, api.version
        ),
        Role::Conversion(webhook) => format!(
            "conversion webhook {}{}",
            webhook.name,
            for_these(&webhook.crd.0)
        ),
        Role::Admission(webhook) => {
            let kind = if webhook.is_mutating() {
                "mutating"
            } else {
                "validating"
            };
            format!(
                "{kind} webhook {}{}",
                webhook.name,
                for_these(&webhook.resources.0)
            )
        }
    };
    let mut outcome = Outcome::new(format!(
        "{} skewer's {what}",
        if is_new { "start" } else { "change" }
    ));
    let state = match role.state() {
        State::Up => "up".to_owned(),
        State::Down => "down".to_owned(),
        State::Hang => "never answers".to_owned(),
        State::Error => format!("answers {}", role.error_status()),
        State::Untrusted => "has an untrusted certificate".to_owned(),
    };
    outcome.show("state", state);
    if let Role::Aggregated(api) = role {
        let flaw = match api.corruption {
            Corruption::None => return outcome,
            Corruption::LeakedGoFields => "Go struct fields leak into its OpenAPI definitions",
            Corruption::DanglingReference => {
                "its OpenAPI definitions refer to one that does not exist"
            }
            Corruption::TruncatedJson => "its OpenAPI documents stop half-way",
            Corruption::EmptyResourceList => "its discovery lists no resources",
        };
        outcome.show("injected", flaw);
    }
    outcome
}
