//! The files that make the API server ask skewer for every connection that it opens.

use serde_json::json;

use super::{
    connections::Connections,
    flags::{Flags, flags},
};
use crate::{scenario::ClusterSpec, support::pki::PkiError};

const CONFIG: &str = "egress.json";

/// With a node, Services lead to real pods, which only the node can reach.
pub(super) fn api_server_flags(spec: &ClusterSpec, folder: &str) -> Flags {
    if spec.node {
        return Flags::new();
    }
    flags([("egress-selector-config-file", &format!("{folder}/{CONFIG}"))])
}

/// Each file's path in `folder`, as the API server sees that, and its contents. The way out is TCP
/// with client certificates, since a unix socket would not reach into a node on every Docker.
pub(super) fn files(
    connections: &Connections,
    folder: &str,
) -> Result<[(String, String); 4], PkiError> {
    let authority = &connections.credentials.egress_authority;
    let identity = authority.issue("kube-apiserver", &[])?;
    let [config, bundle, certificate, key] = [
        CONFIG,
        "egress-ca.crt",
        "egress-client.crt",
        "egress-client.key",
    ]
    .map(|name| format!("{folder}/{name}"));

    let url = format!(
        "https://{}:{}",
        connections.host.name,
        connections.egress.address.port()
    );
    let tls = json!({"caBundle": bundle, "clientCert": certificate, "clientKey": key});
    let transport = json!({"tcp": {"url": url, "tlsConfig": tls}});
    let connection = json!({"proxyProtocol": "HTTPConnect", "transport": transport});
    // Services go by the first, and webhooks with a URL by the second.
    let selections =
        ["cluster", "controlplane"].map(|name| json!({"name": name, "connection": connection}));
    let document = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": selections,
    });
    Ok([
        (config, document.to_string()),
        (bundle, authority.pem()),
        (certificate, identity.pem()),
        (key, identity.key_pem()),
    ])
}
