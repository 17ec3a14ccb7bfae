//! The barriers of priority and fairness: after its configuration is written, and under load.

use serde_json::json;

use super::{
    PROBE_LABEL,
    queues::Queues,
    sentinel::{Sentinel, Sentinels, sentinel_name},
};
use crate::{
    api::{ApiError, Request},
    cluster::ApiServer,
    model::Json,
    support::Poll,
};

pub(super) const GROUP: &str = "flowcontrol.apiserver.k8s.io";
const SCHEMAS: &str = "flowschemas";
const LEVELS: &str = "prioritylevelconfigurations";
/// The server says in each answer which level the request was given.
const LEVEL_HEADER: &str = "x-kubernetes-pf-prioritylevel-uid";

/// Gives a made-up user a flow schema and a level of its own, and waits until they are used.
pub(super) async fn settle(server: &ApiServer, sentinels: &Sentinels) -> Result<(), ApiError> {
    let direct = &server.direct;
    // Older servers do not serve v1, and the filter can be turned off.
    let served = direct.send(Request::get(collection(LEVELS))).await?;
    if !served.is_success() || served.header(LEVEL_HEADER).is_none() {
        return Ok(());
    }
    let name = sentinel_name();
    let wait = async {
        let level = Request::get(format!("{}/{name}", collection(LEVELS)));
        let level = direct.demand(level).await?;
        let uid = level["metadata"]["uid"].text();
        let probe = Request::get("/version").header("impersonate-user", &name);
        let mut poll = Poll::new();
        while direct.send(probe.clone()).await?.header(LEVEL_HEADER) != Some(uid) {
            poll.pause().await;
        }
        Ok(())
    };
    sentinels.during(server, own_level(&name), wait).await
}

fn own_level(name: &str) -> Vec<Sentinel> {
    let limited = json!({"nominalConcurrencyShares": 1, "limitResponse": {"type": "Reject"}});
    let level = json!({"type": "Limited", "limited": limited});
    let schema = json!({
        // Only the built-in `exempt` may come before it.
        "matchingPrecedence": 2,
        "priorityLevelConfiguration": {"name": name},
        "rules": [{
            "subjects": [{"kind": "User", "user": {"name": name}}],
            "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": ["/version"]}],
        }],
    });
    let metadata = json!({"name": name, "labels": {PROBE_LABEL: "flow-control"}});
    let sentinel = |(resource, spec): (&str, _)| Sentinel {
        collection: collection(resource),
        stored_in: resource.to_owned(),
        object: json!({"metadata": metadata, "spec": spec}),
    };
    [(LEVELS, level), (SCHEMAS, schema)].map(sentinel).into()
}

fn collection(resource: &str) -> String {
    format!("/apis/{GROUP}/v1/{resource}")
}

/// How many requests the server is working on or has queued. An administrator's are exempt from
/// limits, as are the server's own, and count only `with_exempt`.
pub(crate) async fn requests_held(server: &ApiServer, with_exempt: bool) -> Result<u64, ApiError> {
    let metrics = Queues::read(&server.direct).await?;
    let held = |is_exempt: bool| {
        let is_meant = |labels: &str| labels.contains(r#"priority_level="exempt""#) == is_exempt;
        metrics.sum("apiserver_flowcontrol_current_executing_requests", is_meant)
            + metrics.sum("apiserver_flowcontrol_current_inqueue_requests", is_meant)
    };
    // One of the exempt is this request for the metrics.
    let exempt = if with_exempt {
        held(true).saturating_sub(1)
    } else {
        0
    };
    Ok(held(false) + exempt)
}
