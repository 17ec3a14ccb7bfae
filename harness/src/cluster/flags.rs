//! The flags that both back ends pass, so that a scenario meets the same server on either.

use std::collections::BTreeMap;

use crate::scenario::ClusterSpec;

pub(super) const SERVICE_RANGE: &str = "10.96.0.0/16";

pub(super) type Flags = BTreeMap<String, String>;

pub(super) fn flags<const N: usize>(pairs: [(&str, &str); N]) -> Flags {
    pairs
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

pub(super) fn etcd() -> Flags {
    // A lone member becomes leader after one election timeout: by default, up to a second.
    flags([
        ("unsafe-no-fsync", "true"),
        ("heartbeat-interval", "10"),
        ("election-timeout", "50"),
    ])
}

pub(super) fn api_server(spec: &ClusterSpec) -> Flags {
    let mut all = flags([
        ("allow-privileged", "true"),
        ("service-cluster-ip-range", SERVICE_RANGE),
    ]);
    if !spec.node {
        // No controller makes the `default` service account, without which no pod could be stored.
        all.extend(flags([("disable-admission-plugins", "ServiceAccount")]));
    }
    all.extend(feature_gates(spec));
    all.extend(spec.api_server_flags.clone());
    all
}

pub(super) fn controller_manager(spec: &ClusterSpec) -> Flags {
    let mut all = flags([("leader-elect", "false")]);
    if !spec.node {
        all.extend(flags([("controllers", &spec.controllers.join(","))]));
    }
    all.extend(feature_gates(spec));
    all
}

pub(super) fn scheduler(spec: &ClusterSpec) -> Flags {
    let mut all = flags([("leader-elect", "false")]);
    all.extend(feature_gates(spec));
    all
}

fn feature_gates(spec: &ClusterSpec) -> Flags {
    if spec.feature_gates.is_empty() {
        return Flags::new();
    }
    let gates: Vec<_> = spec
        .feature_gates
        .iter()
        .map(|(gate, on)| format!("{gate}={on}"))
        .collect();
    flags([("feature-gates", &gates.join(","))])
}
