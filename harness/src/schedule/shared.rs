//! What requests for different objects can have in common, so that their order matters after all.

use std::{collections::BTreeSet, sync::Arc};

use super::Access;
use crate::{
    model::{ApiVerb, Call, ObjectKey},
    proxy::{Exchange, Rule},
};

/// The resources in which admission keeps count.
const LEDGERS: [&str; 2] = ["resourcequotas", "poddisruptionbudgets"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shared {
    /// The count of the rule at this index, which has `nth` or `times`.
    Fault(usize),
    Quota(Limit),
    /// The disruption budgets of a namespace.
    Evictions(String),
    /// Node ports and cluster IPs, of which a write to a Service may take or free any.
    Addresses,
    /// One of them in particular, or one of very few.
    ScarceAddress,
}

/// One key of a quota's `hard`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Limit {
    pub namespace: String,
    pub key: String,
}

/// What is in force on one cluster during a race.
#[derive(Default)]
pub(crate) struct Surroundings {
    /// The objects of `controller` steps.
    pub controlled: Vec<ObjectKey>,
    pub rules: Vec<Arc<Rule>>,
    pub limits: BTreeSet<Limit>,
    /// The scenario has narrowed the range of node ports or cluster IPs.
    pub has_few_addresses: bool,
}

impl Limit {
    /// The resource that is charged to it.
    fn resource(&self) -> &str {
        let key = self.key.as_str();
        match key.strip_prefix("count/").unwrap_or(key).split('.').next() {
            Some(resource) if key.starts_with("count/") => resource,
            _ if key == "requests.storage" || key.contains(".storageclass.") => {
                "persistentvolumeclaims"
            }
            Some("requests" | "limits" | "cpu" | "memory" | "ephemeral-storage") => "pods",
            _ if key.starts_with("hugepages-") => "pods",
            other => other.unwrap_or_default(),
        }
    }

    fn is_used_by(&self, call: &Call) -> bool {
        let object = &call.object;
        if object
            .namespace
            .as_ref()
            .is_some_and(|it| *it != self.namespace)
        {
            return false;
        }
        // Admission writes what it charges into the quota's status.
        if object.resource == "resourcequotas" {
            return true;
        }
        let may_create = matches!(call.verb, ApiVerb::Create | ApiVerb::Apply);
        let may_grow = call.is_write() && self.key.contains('.') && !self.key.starts_with("count/");
        object.resource == self.resource() && (may_create || may_grow)
    }
}

impl Surroundings {
    pub(super) fn controls(&self, object: &ObjectKey) -> bool {
        let is_listed = |other| object.is_collection() && object.has_resource_of(other);
        self.controlled
            .iter()
            .any(|other| other == object || is_listed(other))
    }

    pub(super) fn shared_by(&self, exchange: &Exchange) -> BTreeSet<Shared> {
        let mut shares = BTreeSet::new();
        for (index, rule) in self.rules.iter().enumerate() {
            if rule.counts(exchange) {
                shares.insert(Shared::Fault(index));
            }
        }
        let Some(call) = &exchange.call else {
            return shares;
        };
        let used = self.limits.iter().filter(|limit| limit.is_used_by(call));
        shares.extend(used.cloned().map(Shared::Quota));
        match (call.object.resource.as_str(), call.subresource.as_deref()) {
            ("pods", Some("eviction")) | ("poddisruptionbudgets", _) => {
                shares.extend(call.object.namespace.clone().map(Shared::Evictions));
            }
            ("services", None) if call.is_write() && call.object.group.is_empty() => {
                shares.insert(Shared::Addresses);
                if call.picks_an_address || self.has_few_addresses {
                    shares.insert(Shared::ScarceAddress);
                }
            }
            _ => {}
        }
        shares
    }
}

pub(super) fn conflict(one: &Access, other: &Access) -> bool {
    let either = |is_so: fn(&Access) -> bool| is_so(one) || is_so(other);
    one.shares
        .intersection(&other.shares)
        .any(|shared| match shared {
            Shared::Fault(_) => true,
            // Two quotas, or two budgets, have nothing to do with each other.
            Shared::Quota(_) | Shared::Evictions(_) => {
                let is_charged = |it: &Access| !LEDGERS.contains(&it.object.resource.as_str());
                either(Access::writes) && either(is_charged)
            }
            Shared::Addresses | Shared::ScarceAddress => {
                either(Access::writes) && either(|it| it.shares.contains(&Shared::ScarceAddress))
            }
        })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        proxy::Rules,
        scenario::verbs::Fault,
        schedule::{Gate, testing::exchange_with},
    };

    const PICKED: &str = r#"{"metadata":{"name":"x"},"spec":{"ports":[{"nodePort":30080}]}}"#;

    /// Whether the order of two requests such as `POST secrets` in the namespace `n` matters.
    fn are_ordered(requests: [&str; 2]) -> bool {
        let rules = Rules::default();
        rules.add(Fault::from_yaml("{match: {resource: events, nth: 2}, drop: true}").unwrap());
        rules.add(Fault::from_yaml("{match: {resource: configmaps}, drop: true}").unwrap());
        let limit = |key: &str| Limit {
            namespace: "n".into(),
            key: key.into(),
        };
        let surroundings = Surroundings {
            rules: rules.in_force(),
            limits: ["secrets", "count/jobs.batch", "requests.cpu"]
                .map(limit)
                .into(),
            ..Surroundings::default()
        };
        let gate = Gate::new(2, vec![surroundings], |_| false);
        let [one, other] = [0, 1].map(|actor| {
            let named = format!(r#"{{"metadata":{{"name":"of-{actor}"}}}}"#);
            let (line, body) = match requests[actor].strip_suffix(" with a port") {
                Some(line) => (line, PICKED),
                None => (requests[actor], named.as_str()),
            };
            let mut line = line.to_owned();
            if !line.contains(" /") {
                line = line.replace(' ', " /api/v1/namespaces/n/");
            }
            gate.access_of(actor, 0, &exchange_with(actor, &line, body))
        });
        one.conflicts_with(&other)
    }

    #[rstest]
    #[case::counted_fault(["GET events/a", "GET events/b"], true)]
    #[case::endless_fault(["POST configmaps", "POST configmaps"], false)]
    #[case::quota(["POST secrets", "POST secrets"], true)]
    #[case::quota_by_count(["POST jobs", "POST jobs"], true)]
    #[case::quota_for_cpu(["POST pods", "PATCH pods/b/resize"], true)]
    #[case::reading_the_quota(["POST secrets", "GET resourcequotas/q"], true)]
    #[case::different_limits(["POST secrets", "POST pods"], false)]
    #[case::nothing_to_charge(["POST secrets", "PUT secrets/b"], false)]
    #[case::other_namespace(["POST secrets", "POST /api/v1/namespaces/m/secrets"], false)]
    #[case::any_address(["POST services", "POST services"], false)]
    #[case::freed_address(["POST services with a port", "DELETE services/b"], true)]
    #[case::evictions(["POST /api/v1/namespaces/m/pods/a/eviction", "POST /api/v1/namespaces/m/pods/b/eviction"], true)]
    #[case::token(["POST serviceaccounts/a/token", "DELETE serviceaccounts/a"], true)]
    #[case::review(["POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "PUT /apis/rbac.authorization.k8s.io/v1/clusterroles/a"], true)]
    #[case::own_group(["GET /apis/x.io/v1", "PUT /apis/apiextensions.k8s.io/v1/customresourcedefinitions/cats.x.io"], true)]
    #[case::other_group(["GET /openapi/v3/apis/y.io/v1", "PUT /apis/apiextensions.k8s.io/v1/customresourcedefinitions/cats.x.io"], false)]
    #[case::all_groups(["GET /openapi/v2", "PUT /apis/apiextensions.k8s.io/v1/customresourcedefinitions/cats.x.io"], true)]
    #[case::version(["GET /version", "PUT /apis/apiextensions.k8s.io/v1/customresourcedefinitions/cats.x.io"], false)]
    fn requests_for_different_objects_may_conflict(
        #[case] requests: [&str; 2],
        #[case] expected: bool,
    ) {
        assert_eq!(are_ordered(requests), expected);
    }
}
