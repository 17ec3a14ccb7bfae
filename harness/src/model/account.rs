//! Users and service accounts.

use base64::prelude::*;
use serde_json::Value;

/// The user that steps act as without `as`.
pub(crate) const ADMINISTRATOR: &str = "skewer";

/// Its namespace and name.
pub(crate) fn service_account(user: &str) -> Option<(&str, &str)> {
    user.strip_prefix("system:serviceaccount:")?.split_once(':')
}

/// Whom a service account's token claims to be for. Its signature is not checked.
pub(crate) fn subject_of_token(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Some(claims["sub"].as_str()?.to_owned())
}
