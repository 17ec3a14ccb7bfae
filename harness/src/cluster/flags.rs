//! The flags that both back ends pass, so that a scenario meets the same server on either.

use std::collections::BTreeMap;

use crate::scenario::{ClusterSpec, FlagValue};

pub(super) const SERVICE_RANGE: &str = "10.96.0.0/16";

pub(super) type Flags = BTreeMap<String, String>;

pub(super) fn flags<const N: usize>(pairs: [(&str, &str); N]) -> Flags {
    pairs
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// An etcd that `is_full` gets a quota that it is past already.
pub(super) fn etcd(is_full: bool) -> Flags {
    // A lone member becomes leader after one election timeout: by default, up to a second.
    let mut all = flags([
        ("unsafe-no-fsync", "true"),
        ("heartbeat-interval", "10"),
        ("election-timeout", "50"),
    ]);
    if is_full {
        all.extend(flags([("quota-backend-bytes", "1")]));
    }
    all
}

/// The path and the contents of each file that a flag names. Each path starts with `prefix`.
pub(super) fn files(spec: &ClusterSpec, prefix: &str) -> Vec<(String, String)> {
    let file = |(name, value): (&String, &FlagValue)| match value {
        FlagValue::Text(_) => None,
        FlagValue::File { contents, .. } => Some((format!("{prefix}{name}"), contents.to_string())),
    };
    spec.api_server_flags.iter().filter_map(file).collect()
}

/// `prefix` is that of its [`files`].
pub(super) fn api_server(spec: &ClusterSpec, prefix: &str) -> Flags {
    let mut all = flags([
        ("allow-privileged", "true"),
        ("service-cluster-ip-range", SERVICE_RANGE),
    ]);
    if !spec.node {
        // No controller makes the `default` service account, without which no pod could be stored.
        all.extend(flags([("disable-admission-plugins", "ServiceAccount")]));
    }
    all.extend(feature_gates(spec));
    for (name, value) in &spec.api_server_flags {
        let value = value
            .text()
            .map_or_else(|| format!("{prefix}{name}"), str::to_owned);
        all.insert(name.clone(), value);
    }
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
