//! Recognises the types of Kubernetes' own that CRDs embed, by fields that only they have together.

use serde_json::Value;

/// A pod's spec, a container, a volume and a claim's spec.
const CORE: [[&str; 3]; 4] = [
    ["containers", "ephemeralContainers", "restartPolicy"],
    ["image", "stdinOnce", "terminationMessagePolicy"],
    ["name", "emptyDir", "gcePersistentDisk"],
    ["accessModes", "dataSourceRef", "volumeMode"],
];
/// A route's spec, and a policy's status for one ancestor.
const GATEWAY_API: [[&str; 3]; 2] = [
    ["parentRefs", "hostnames", "rules"],
    ["ancestorRef", "controllerName", "conditions"],
];
const GATEWAY_API_GROUPS: [&str; 2] =
    [".gateway.networking.k8s.io", ".gateway.networking.x-k8s.io"];

/// Whether `schema` is a type that the CRD of this name has from elsewhere.
pub(super) fn is_embedded(schema: &Value, crd: &str) -> bool {
    let has = |name: &&str| schema["properties"].get(name).is_some();
    let is_one_of = |types: &[[&str; 3]]| types.iter().any(|fields| fields.iter().all(has));
    let is_gateway_api = GATEWAY_API_GROUPS.iter().any(|it| crd.ends_with(it));
    is_one_of(&CORE) || (is_one_of(&GATEWAY_API) && !is_gateway_api)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_route_is_embedded_except_in_its_own_project() {
        let route = json!({"properties": {"parentRefs": {}, "hostnames": {}, "rules": {}}});
        assert!(is_embedded(&route, "sites.example.com"));
        assert!(!is_embedded(&route, "httproutes.gateway.networking.k8s.io"));
    }
}
