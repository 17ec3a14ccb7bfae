//! A kubeconfig for one server and one user.

use std::net::SocketAddr;

use base64::prelude::*;
use serde_json::json;

use crate::support::pki::Authority;

pub(crate) fn kubeconfig(
    server: SocketAddr,
    authority: &Authority,
    token: &str,
    acting_as: Option<&str>,
) -> String {
    let mut user = json!({"token": token});
    if let Some(name) = acting_as {
        user["as"] = name.into();
    }
    let cluster = json!({
        "server": format!("https://{server}"),
        "certificate-authority-data": BASE64_STANDARD.encode(authority.pem()),
    });
    let context = json!({"cluster": "skewer", "user": "skewer", "namespace": "default"});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "skewer",
        "clusters": [{"name": "skewer", "cluster": cluster}],
        "users": [{"name": "skewer", "user": user}],
        "contexts": [{"name": "skewer", "context": context}],
    });
    format!("{config:#}\n")
}
