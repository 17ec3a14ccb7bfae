//! What a client has asked of the API: the permissions that it needed, and what is deprecated.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{ApiVerb, Call};

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// RBAC's verbs, by group and resource.
    verbs: BTreeMap<(String, String), BTreeSet<String>>,
    /// The server's warnings.
    pub deprecated: BTreeSet<String>,
}

impl Usage {
    pub fn add_call(&mut self, call: &Call) {
        match call.verb {
            ApiVerb::Apply => self.allow(call, "patch"),
            ApiVerb::Delete if call.object.is_collection() => self.allow(call, "deletecollection"),
            verb => self.allow(call, &verb.to_string()),
        }
    }

    /// An apply or an update that makes its object needs `create` too.
    pub fn add_creation(&mut self, call: &Call) {
        self.allow(call, "create");
    }

    pub fn add_warning(&mut self, warning: String) {
        if warning.to_lowercase().contains("deprecat") {
            self.deprecated.insert(warning);
        }
    }

    fn allow(&mut self, call: &Call, verb: &str) {
        let mut resource = call.object.resource.clone();
        if let Some(subresource) = &call.subresource {
            resource += &format!("/{subresource}");
        }
        let verbs = self.verbs.entry((call.object.group.clone(), resource));
        verbs.or_default().insert(verb.to_owned());
    }

    pub fn merge(&mut self, other: Self) {
        for (resource, verbs) in other.verbs {
            self.verbs.entry(resource).or_default().extend(verbs);
        }
        self.deprecated.extend(other.deprecated);
    }

    /// The rules that allow these requests and no others of their kind.
    pub fn rules(&self) -> Vec<Value> {
        let mut resources = BTreeMap::<_, Vec<_>>::new();
        for ((group, resource), verbs) in &self.verbs {
            resources.entry((group, verbs)).or_default().push(resource);
        }
        let rule = |((group, verbs), resources)| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
        resources.into_iter().map(rule).collect()
    }

    pub fn role(&self, name: &str) -> Value {
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": name},
            "rules": self.rules(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(method: &str, path: &str) -> Call {
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", "application/apply-patch+yaml");
        Call::parse(&request.body(()).unwrap().into_parts().0, &[]).unwrap()
    }

    #[test]
    fn a_rule_has_the_resources_that_need_the_same_verbs() {
        let mut usage = Usage::default();
        for (method, path) in [
            ("PATCH", "/api/v1/namespaces/a/secrets/x"),
            ("PATCH", "/api/v1/namespaces/a/pods/x/status"),
            ("DELETE", "/api/v1/namespaces/a/pods"),
            ("GET", "/apis/apps/v1/deployments?watch=1"),
        ] {
            usage.add_call(&call(method, path));
        }
        let expected = json!([
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["deletecollection"]},
            {"apiGroups": [""], "resources": ["pods/status", "secrets"], "verbs": ["patch"]},
            {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["watch"]},
        ]);
        assert_eq!(Value::from(usage.rules()), expected);
    }
}
