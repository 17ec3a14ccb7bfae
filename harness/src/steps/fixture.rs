//! `aggregatedApi`, `conversionWebhook` and `admissionWebhook`.

use std::{collections::BTreeSet, sync::Mutex};

use http::Method;
use serde_json::Value;

use super::{Client, StepError, StepResult};
use crate::{
    api::{ApiError, Request},
    barriers::Written,
    fixtures::{Fixture, Role},
    model::ObjectKey,
    record::{Detail, Outcome},
    scenario::{
        Variables,
        verbs::{Corruption, State},
    },
    support::Locked,
    testbed::Testbed,
};

const MANAGER: &str = "skewer-fixture";

/// The URL and the contents of an object that tells the API server about a fixture.
type Registration = (String, Value);

/// What starting or changing a fixture's server leaves to be done.
struct Served {
    addresses: Value,
    /// `None` for a new fixture.
    before: Option<Vec<Registration>>,
    after: Vec<Registration>,
}

pub(super) async fn set(
    client: &Client<'_>,
    variables: &Mutex<Variables>,
    role: Role,
) -> StepResult {
    let served = serve(client.testbed, &role).await?;
    for (field, value) in served.addresses.as_object().into_iter().flatten() {
        let name = format!("{}.{field}", role.name());
        variables.locked().insert(name, value.clone());
    }
    let before = served.before.as_deref().unwrap_or_default();
    let mut outcome = outcome(&role, served.before.is_none());
    if before != served.after
        && let Some(outage) = client.outage(&outcome.asked)
    {
        outcome.failure = outage.failure;
        return Ok(vec![outcome]);
    }
    let written = match register(client, before, &served.after).await {
        Err(ApiError::Probe { message, .. }) => {
            let fixture = role.name().to_owned();
            return Err(StepError::RegisterFixture { fixture, message });
        }
        result => result?,
    };
    if let Some(fixture) = client.testbed.fixtures.lock().await.get_mut(role.name()) {
        fixture.registered = served.after;
    }
    if client.settles() {
        settle(client, &role, written).await?;
    }
    Ok(vec![outcome])
}

async fn serve(testbed: &Testbed, role: &Role) -> Result<Served, StepError> {
    let mut fixtures = testbed.fixtures.lock().await;
    let mut before = None;
    if let Some(fixture) = fixtures.get_mut(role.name()) {
        before = Some(fixture.registered.clone());
        fixture.change(role.clone()).await?;
    } else {
        let fixture = Fixture::start(role.clone(), &testbed.cluster.host).await?;
        fixtures.insert(role.name().to_owned(), fixture);
    }
    let hangs_reads = |fixture: &Fixture| {
        let role = fixture.role();
        matches!(*role, Role::Conversion(..)) && role.state() == State::Hang
    };
    let health = &testbed.cluster.health;
    health.set_reads_hang(fixtures.values().any(hangs_reads));
    let fixture = &fixtures[role.name()];
    Ok(Served {
        addresses: fixture.addresses(),
        before,
        after: fixture.registrations(),
    })
}

/// Writes the registrations that are new or different, and deletes those that are gone.
async fn register(
    client: &Client<'_>,
    before: &[Registration],
    after: &[Registration],
) -> Result<BTreeSet<Written>, ApiError> {
    // A CRD is the user's object, so a registration in one is only a patch.
    let is_ours = |object: &Value| object.get("kind").is_some();
    let mut requests = Vec::new();
    for (path, object) in before {
        if is_ours(object) && !after.iter().any(|(other, _)| other == path) {
            requests.push(Request::new(Method::DELETE, path));
        }
    }
    for (path, object) in after.iter().filter(|it| !before.contains(it)) {
        requests.push(if is_ours(object) {
            Request::apply(path, object).query("force", "true")
        } else {
            Request::merge_patch(path, object)
        });
    }
    let objects = requests.iter().filter_map(|it| ObjectKey::at(&it.path));
    let written = objects.map(Written::from).collect();
    for request in requests {
        client
            .direct()
            .demand(request.query("fieldManager", MANAGER))
            .await?;
    }
    Ok(written)
}

async fn settle(
    client: &Client<'_>,
    role: &Role,
    mut written: BTreeSet<Written>,
) -> Result<(), ApiError> {
    let Testbed {
        barriers, cluster, ..
    } = client.testbed;
    if let Role::Aggregated(api) = role {
        let name = format!("{}.{}", api.version, api.group);
        written.retain(|object| object.name != name);
        // The availability check does not verify certificates.
        let is_available = matches!(api.state, State::Up | State::Untrusted);
        let noticed = barriers.after_backend_change(cluster, &name, is_available);
        client
            .barrier("the aggregator to notice the change", noticed)
            .await?;
    }
    client.until_routed_apis_are_noticed().await?;
    let acted = barriers.after_writes(cluster, &written);
    client
        .barrier("the server to act on its registration", acted)
        .await
}

fn outcome(role: &Role, is_new: bool) -> Outcome {
    let for_these = |names: &[String]| match names {
        [] => String::new(),
        _ => format!(", for {}", names.join(", ")),
    };
    let name = role.name();
    let mut corruption = Corruption::None;
    let what = match role {
        Role::Aggregated(api) => {
            corruption = api.corruption;
            format!(
                "aggregated API {name}, serving {}/{}",
                api.group, api.version
            )
        }
        Role::Conversion(webhook, _) => {
            format!("conversion webhook {name}{}", for_these(&webhook.crd.0))
        }
        Role::Admission(webhook, _) => {
            let kind = if webhook.is_mutating() {
                "mutating"
            } else {
                "validating"
            };
            format!("{kind} webhook {name}{}", for_these(&webhook.resources.0))
        }
    };
    let verb = if is_new { "start" } else { "change" };
    Outcome::new(format!("{verb} skewer's {what}")).with(Detail::Fixture {
        state: role.state(),
        error_status: role.error_status(),
        corruption,
    })
}
