//! What a request means to Kubernetes.

use std::fmt;

use http::{Uri, request::Parts};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Json, Resource, escape, protobuf, selector::exact_name, service};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Verb")]
pub(crate) enum ApiVerb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Apply,
    Delete,
}

impl ApiVerb {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Get | Self::List | Self::Watch)
    }

    fn of(head: &Parts, names_an_object: bool) -> Option<Self> {
        let is_no = |value: &str| value == "0" || value.eq_ignore_ascii_case("false");
        let is_watch = || query(&head.uri, "watch").is_some_and(|value| !is_no(&value));
        let is_apply = || header(head, "content-type").starts_with("application/apply-patch");
        Some(match head.method.as_str() {
            "GET" | "HEAD" if names_an_object => Self::Get,
            "GET" | "HEAD" if is_watch() => Self::Watch,
            "GET" | "HEAD" => Self::List,
            "POST" => Self::Create,
            "PUT" => Self::Update,
            "PATCH" if is_apply() => Self::Apply,
            "PATCH" => Self::Patch,
            "DELETE" => Self::Delete,
            _ => return None,
        })
    }
}

impl fmt::Display for ApiVerb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An object, whatever version it is addressed at. An empty name stands for a collection.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectKey {
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectKey {
    /// The object that a URL leads to.
    pub fn at(path: &str) -> Option<Self> {
        let (head, ()) = http::Request::get(path).body(()).ok()?.into_parts();
        Call::parse(&head, &[]).map(|call| call.object)
    }

    pub fn is_collection(&self) -> bool {
        self.name.is_empty()
    }

    /// Events and Leases are written all the time, and are no part of what a program achieves.
    pub fn is_chatter(&self) -> bool {
        matches!(
            (self.group.as_str(), self.resource.as_str()),
            ("" | "events.k8s.io", "events") | ("coordination.k8s.io", "leases")
        )
    }

    pub fn has_resource_of(&self, other: &Self) -> bool {
        self.group == other.group && self.resource == other.resource
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.resource)?;
        if !self.group.is_empty() {
            write!(f, ".{}", self.group)?;
        }
        match (self.namespace.as_deref(), self.name.as_str()) {
            (None, "") => Ok(()),
            (Some(namespace), "") => write!(f, " in {namespace}"),
            (None, name) => write!(f, " {name}"),
            (Some(namespace), name) => write!(f, " {namespace}/{name}"),
        }
    }
}

/// A request for a resource. Discovery, OpenAPI and the like are not calls.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    pub verb: ApiVerb,
    pub object: ObjectKey,
    pub version: String,
    pub subresource: Option<String>,
    /// The field manager, as the server works it out.
    pub manager: String,
    pub dry_run: bool,
    /// The prefix from which the server is to make a name.
    pub generate_name: Option<String>,
    /// The one name that a list or a watch selects. It still reads a collection.
    pub selected_name: Option<String>,
    /// Whether it asks for a certain node port or cluster IP for a Service.
    pub picks_an_address: bool,
}

/// The object in a body, or as much of it as its encoding shows.
pub(crate) fn object_in(body: &[u8]) -> Option<Value> {
    serde_json::from_slice(body)
        .ok()
        .or_else(|| protobuf::stub(body))
}

pub(crate) fn query(uri: &Uri, key: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    let (_, value) = pairs.find(|(name, _)| name == key)?;
    Some(value.into_owned())
}

fn header<'a>(head: &'a Parts, name: &str) -> &'a str {
    let value = head.headers.get(name);
    value.and_then(|it| it.to_str().ok()).unwrap_or_default()
}

fn field_manager(head: &Parts) -> String {
    match query(&head.uri, "fieldManager") {
        Some(manager) if !manager.is_empty() => manager,
        _ => {
            let client = header(head, "user-agent").split('/').next();
            client.unwrap_or_default().to_owned()
        }
    }
}

fn is_dry_run(verb: ApiVerb, head: &Parts, body: &[u8]) -> bool {
    const IN_JSON: &[u8] = b"\"All\"";
    const IN_PROTOBUF: &[u8] = b"\x2a\x03All";
    // A deletion that has a body takes its options from there alone.
    if verb != ApiVerb::Delete || body.is_empty() {
        return query(&head.uri, "dryRun").is_some();
    }
    let body_has = |needle: &[u8]| body.windows(needle.len()).any(|window| window == needle);
    body_has(IN_JSON) || body_has(IN_PROTOBUF)
}

impl Call {
    /// It follows the server's own reading, in `requestinfo.go` of k8s.io/apiserver.
    pub fn parse(head: &Parts, body: &[u8]) -> Option<Self> {
        let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        let (group, version, rest) = match &segments[..] {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return None,
        };
        let (verb_in_path, rest) = match rest {
            ["watch", rest @ ..] => (Some(ApiVerb::Watch), rest),
            // No fault or race has this verb, and no server has served it since 1.10.
            ["proxy", ..] => return None,
            _ => (None, rest),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize", ..] => (None, rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, rest),
        };
        let object = ObjectKey {
            group: group.to_owned(),
            resource: (*rest.first()?).to_owned(),
            namespace: namespace.map(str::to_owned),
            name: rest.get(1).copied().unwrap_or_default().to_owned(),
        };
        let verb = verb_in_path.or_else(|| ApiVerb::of(head, !object.is_collection()))?;
        let is_service = object.group.is_empty() && object.resource == "services";
        let mut call = Self {
            verb,
            object,
            version: version.to_owned(),
            subresource: rest.get(2).map(|name| (*name).to_owned()),
            manager: field_manager(head),
            dry_run: is_dry_run(verb, head, body),
            generate_name: None,
            selected_name: None,
            picks_an_address: is_service && service::picks_an_address(body),
        };
        if call.object.is_collection() {
            if verb == ApiVerb::Create {
                call.take_name_from(&object_in(body).unwrap_or_default());
            } else if !verb.writes() {
                call.selected_name =
                    query(&head.uri, "fieldSelector").and_then(|it| exact_name(&it));
            }
        }
        Some(call)
    }

    /// The name that the server authorises the call for. It is empty for a whole collection.
    pub fn name(&self) -> &str {
        self.selected_name.as_ref().unwrap_or(&self.object.name)
    }

    fn take_name_from(&mut self, object: &Value) {
        self.object.name = object.name().to_owned();
        let prefix = object["metadata"]["generateName"].text();
        if object.name().is_empty() && !prefix.is_empty() {
            self.generate_name = Some(prefix.to_owned());
        }
    }

    /// Whether the call can change what is stored. Reviews and tokens are POSTs that store nothing.
    pub fn is_write(&self) -> bool {
        let is_review = matches!(
            self.object.group.as_str(),
            "authorization.k8s.io" | "authentication.k8s.io"
        );
        let stores_nothing = matches!(
            self.subresource.as_deref(),
            Some("token" | "exec" | "attach" | "portforward" | "proxy")
        );
        self.verb.writes() && !is_review && !stores_nothing
    }

    /// The URL of the object itself, at the call's version.
    pub fn object_path(&self) -> String {
        let resource = Resource {
            group: self.object.group.clone(),
            version: self.version.clone(),
            plural: self.object.resource.clone(),
            namespaced: self.object.namespace.is_some(),
        };
        let collection = resource.collection(self.object.namespace.as_deref());
        format!("{collection}/{}", escape(&self.object.name))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.object)?;
        if let Some(subresource) = &self.subresource {
            write!(f, " ({subresource})")?;
        }
        if self.dry_run {
            f.write_str(", dry-run")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::testing::request_head;

    #[rstest]
    #[case("GET /api/v1/namespaces/shop", "", Some("get namespaces shop"))]
    #[case(
        "PUT /api/v1/namespaces/shop/finalize",
        "",
        Some("update namespaces shop (finalize)")
    )]
    #[case(
        "GET /api/v1/namespaces/shop/pods?watch=true",
        "",
        Some("watch pods in shop")
    )]
    #[case(
        "GET /apis/apps/v1/deployments?watch=false",
        "",
        Some("list deployments.apps")
    )]
    #[case(
        "POST /api/v1/namespaces/a/secrets",
        r#"{"metadata":{"name":"b"}}"#,
        Some("create secrets a/b")
    )]
    #[case(
        "PATCH /apis/x.io/v1/cats/a%3Ab/status",
        "",
        Some("patch cats.x.io a:b (status)")
    )]
    #[case("GET /api/v1/pods?watch=False", "", Some("list pods"))]
    #[case("GET /api/v1/pods?watch", "", Some("watch pods"))]
    #[case("GET /api/v1/nodes/a?watch=true", "", Some("get nodes a"))]
    #[case("GET /api/v1/watch/pods", "", Some("watch pods"))]
    #[case("GET /api/v1/watch/namespaces/a/pods/b", "", Some("watch pods a/b"))]
    #[case("GET /api/v1/nodes%2Fa/", "", Some("get nodes a"))]
    #[case(
        "GET /api/v1/namespaces/a/status/x",
        "",
        Some("get namespaces a (status)")
    )]
    #[case(
        "DELETE /api/v1/nodes/a?dryRun=All",
        "",
        Some("delete nodes a, dry-run")
    )]
    #[case("DELETE /api/v1/nodes/a?dryRun=All", "{}", Some("delete nodes a"))]
    #[case("GET /api/v1/watch", "", None)]
    #[case("GET /apis/apps/v1", "", None)]
    #[case("GET /openapi/v2", "", None)]
    fn requests_are_understood(
        #[case] line: &str,
        #[case] body: &str,
        #[case] expected: Option<&str>,
    ) {
        let call = Call::parse(&request_head(line), body.as_bytes());
        assert_eq!(call.map(|call| call.to_string()).as_deref(), expected);
    }

    #[rstest]
    #[case("GET /api/v1/nodes?watch=1&fieldSelector=metadata.name%3Da", "a")]
    #[case("GET /api/v1/nodes?fieldSelector=metadata.name%3Da", "a")]
    #[case("GET /api/v1/nodes/b?fieldSelector=metadata.name%3Da", "b")]
    #[case("DELETE /api/v1/nodes?fieldSelector=metadata.name%3Da", "")]
    fn only_a_list_or_a_watch_takes_its_name_from_a_selector(
        #[case] line: &str,
        #[case] name: &str,
    ) {
        assert_eq!(Call::parse(&request_head(line), &[]).unwrap().name(), name);
    }
}
