//! `as`. The proxy does the impersonating, since a client cannot be relied on to.

use http::{HeaderMap, HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{
    api::{Connection, Request},
    model::{ACCESS_REVIEWS, Json, service_account},
    support::serve::{Answer, HangUp, json_response, status_object},
};

const PREFIX: &str = "impersonate-";
const USER: &str = "impersonate-user";
const AUTHENTICATION: &str = "authentication.k8s.io";

pub(super) fn asked_user(headers: &HeaderMap) -> Option<String> {
    let name = headers.get(USER).filter(|name| !name.is_empty())?;
    Some(String::from_utf8_lossy(name.as_bytes()).into_owned())
}

pub(super) fn is_asked_for(headers: &HeaderMap) -> bool {
    !permissions_for(headers).is_empty()
}

/// Makes a request that has the administrator's token one of `user`'s. The client may add groups,
/// since `as` has no key for them. It may become anyone else, or a superuser, only if the server
/// says that `user` may. Otherwise the error is the answer to give.
pub(super) async fn enforce(
    user: &str,
    headers: &mut HeaderMap,
    direct: &Connection,
) -> Result<(), Box<Answer>> {
    let hang_up = || Box::new(Err(HangUp));
    let mut wanted = permissions_for(headers);
    // The server takes an empty name for none, which would leave the administrator.
    if headers
        .get(USER)
        .is_none_or(|name| name.is_empty() || name.as_bytes() == user.as_bytes())
    {
        let name = HeaderValue::from_bytes(user.as_bytes()).map_err(|_| hang_up())?;
        headers.insert(USER, name);
        wanted.retain(|it| it["resource"] == "groups" && it["name"] == "system:masters");
    }
    for attributes in wanted {
        let spec =
            json!({"user": user, "groups": groups_of(user), "resourceAttributes": attributes});
        let review = direct.demand(Request::post(ACCESS_REVIEWS, &json!({"spec": spec})));
        if review.await.map_err(|_| hang_up())?["status"]["allowed"] != true {
            return Err(Box::new(refusal(user, &attributes)));
        }
    }
    Ok(())
}

/// The permission that each impersonation header needs.
fn permissions_for(headers: &HeaderMap) -> Vec<Value> {
    let mut permissions = Vec::new();
    for (header, value) in headers {
        let name = String::from_utf8_lossy(value.as_bytes());
        let mut permission = match header.as_str().strip_prefix(PREFIX) {
            Some("user") => match service_account(&name) {
                Some((namespace, name)) => {
                    json!({"resource": "serviceaccounts", "namespace": namespace, "name": name})
                }
                None => json!({"resource": "users", "name": name}),
            },
            Some("group") => json!({"resource": "groups", "name": name}),
            Some("uid") => json!({"group": AUTHENTICATION, "resource": "uids", "name": name}),
            Some(other) if let Some(key) = other.strip_prefix("extra-") => json!({
                "group": AUTHENTICATION,
                "resource": "userextras",
                "subresource": percent_decode_str(key).decode_utf8_lossy(),
                "name": name,
            }),
            _ => continue,
        };
        permission["verb"] = "impersonate".into();
        permissions.push(permission);
    }
    permissions
}

/// The groups that the server gives a user who is impersonated without any.
fn groups_of(user: &str) -> Vec<String> {
    if user == "system:anonymous" {
        return vec!["system:unauthenticated".to_owned()];
    }
    let mut groups = vec!["system:authenticated".to_owned()];
    if let Some((namespace, _)) = service_account(user) {
        groups.push("system:serviceaccounts".to_owned());
        groups.push(format!("system:serviceaccounts:{namespace}"));
    }
    groups
}

fn refusal(user: &str, permission: &Value) -> Answer {
    let resource = permission["resource"].text();
    let message = format!(
        "{resource} {} is forbidden: User {user:?} cannot impersonate resource {resource:?} \
         (enforced by skewer for `as`)",
        permission["name"]
    );
    let code = StatusCode::FORBIDDEN;
    Ok(json_response(code, &status_object(code, None, &message)))
}
