//! The node ports and cluster IPs of Services, which the server hands out only once.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Json, protobuf};
use crate::support::pattern;

pub(crate) fn node_ports(service: &Value) -> impl Iterator<Item = u64> {
    let spec = &service["spec"];
    let ports = spec["ports"].items().iter().map(|port| &port["nodePort"]);
    let all = ports.chain([&spec["healthCheckNodePort"]]);
    all.filter_map(Value::as_u64)
}

/// Whether the body of a request for a Service names a node port or a cluster IP.
pub(super) fn picks_an_address(body: &[u8]) -> bool {
    // It may be JSON, YAML, or a JSON patch with the field in a path.
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"/(?:nodePort|healthCheck|clusterIP)|[nN]odePort"?: *[1-9]|clusterIPs?"?:[-\s\["']*[0-9f]"#,
        )
    });
    protobuf::service_picks_an_address(body)
        .unwrap_or_else(|| FIELD.is_match(&String::from_utf8_lossy(body)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"{"spec":{"type":"NodePort","ports":[{"port":80}]}}"#, false)]
    #[case(r#"{"spec":{"clusterIP":"None","ports":[{"nodePort":0}]}}"#, false)]
    #[case(r#"{"spec":{"ports":[{"nodePort":30080}]}}"#, true)]
    #[case("spec:\n  clusterIPs:\n  - 10.96.0.9", true)]
    #[case(
        r#"[{"op":"add","value":30080,"path":"/spec/ports/0/nodePort"}]"#,
        true
    )]
    fn only_a_named_address_is_picked(#[case] body: &str, #[case] expected: bool) {
        assert_eq!(picks_an_address(body.as_bytes()), expected);
    }
}
