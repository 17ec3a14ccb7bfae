//! A kubeconfig for one server and one user.

use std::{net::SocketAddr, path::PathBuf};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::pki::Authority;

/// A service account's own credentials.
pub(crate) struct Login {
    pub namespace: String,
    pub token_file: PathBuf,
    /// What the file has, for clients that know no `tokenFile`. Others prefer it to the file, so
    /// there is none if the file is to change.
    pub token: Option<String>,
}

impl Login {
    pub fn kubeconfig(&self, server: SocketAddr, authority: &Authority) -> String {
        let mut user = json!({"tokenFile": self.token_file.to_string_lossy()});
        if let Some(token) = &self.token {
            user["token"] = token.as_str().into();
        }
        document(server, authority, user, &self.namespace)
    }
}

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
    document(server, authority, user, "default")
}

fn document(server: SocketAddr, authority: &Authority, user: Value, namespace: &str) -> String {
    let cluster = json!({
        "server": format!("https://{server}"),
        "certificate-authority-data": BASE64_STANDARD.encode(authority.pem()),
    });
    let context = json!({"cluster": "skewer", "user": "skewer", "namespace": namespace});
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
