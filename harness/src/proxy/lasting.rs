//! The writes that a reset cannot be trusted to undo.

use crate::model::{Call, ObjectKey};

/// Admission keeps a view of these, and no barrier says when that has caught up.
const WITHOUT_BARRIER: [&str; 9] = [
    "limitranges",
    "resourcequotas",
    "priorityclasses",
    "runtimeclasses",
    "storageclasses",
    "ingressclasses",
    "servicecidrs",
    // Once the last policy with some `paramKind` is gone, a later one never sees its parameters.
    "mutatingadmissionpolicies",
    "validatingadmissionpolicies",
];

pub(super) fn outlasts_reset(call: &Call) -> bool {
    let is_remembered = WITHOUT_BARRIER.contains(&call.object.resource.as_str());
    call.is_write() && !call.dry_run && (is_remembered || is_housekeeping(&call.object))
}

/// A reset leaves alone what the control plane keeps up by itself.
fn is_housekeeping(object: &ObjectKey) -> bool {
    let is_all_endpoints = object.is_collection() && object.resource.starts_with("endpoints");
    let is_servers_address = object.name == "kubernetes" || is_all_endpoints;
    is_servers_address
        || object.namespace.as_deref() == Some("kube-system")
        || object.group.starts_with("flowcontrol.")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::testing::request_head;

    #[rstest]
    #[case("/api/v1/namespaces/default/endpoints", true)]
    #[case("/api/v1/namespaces/default/endpoints/kubernetes", true)]
    #[case("/api/v1/namespaces/default/endpoints/kubernetes?dryRun=All", false)]
    #[case("/api/v1/namespaces/default/endpoints/kubernetes-dashboard", false)]
    #[case("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", true)]
    #[case("/api/v1/namespaces/default/secrets", false)]
    fn deletions_that_a_reset_would_miss_are_known(#[case] uri: &str, #[case] expected: bool) {
        let call = Call::parse(&request_head(&format!("DELETE {uri}")), &[]).unwrap();
        assert_eq!(outlasts_reset(&call), expected);
    }
}
