//! What a request means to Kubernetes.

use std::fmt;

use http::request::Parts;
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{Json, Resource, escape, protobuf};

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
}

/// The object in a body, or as much of it as its encoding shows.
pub fn object_in(body: &[u8]) -> Option<Value> {
    serde_json::from_slice(body)
        .ok()
        .or_else(|| protobuf::stub(body))
}

impl Call {
    pub fn parse(head: &Parts, body: &[u8]) -> Option<Self> {
        let segments = head
            .uri
            .path()
            .split('/')
            .filter(|segment| !segment.is_empty());
        let segments: Vec<_> = segments
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect();
        let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        let (group, version, rest) = match &segments[..] {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => (None, rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => {
                (Some((*namespace).to_owned()), rest)
            }
            _ => (None, rest),
        };
        let (resource, mut name) = (
            *rest.first()?,
            rest.get(1).copied().unwrap_or_default().to_owned(),
        );

        let query = |key: &str| {
            let mut pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
            pairs
                .find(|(name, _)| name == key)
                .map(|(_, value)| value.into_owned())
        };
        let header = |name: &str| {
            head.headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let verb = match head.method.as_str() {
            "GET" | "HEAD" if !name.is_empty() => ApiVerb::Get,
            "GET" if query("watch").is_some_and(|value| value != "false" && value != "0") => {
                ApiVerb::Watch
            }
            "GET" | "HEAD" => ApiVerb::List,
            "POST" => ApiVerb::Create,
            "PUT" => ApiVerb::Update,
            "PATCH" if header("content-type").starts_with("application/apply-patch") => {
                ApiVerb::Apply
            }
            "PATCH" => ApiVerb::Patch,
            "DELETE" => ApiVerb::Delete,
            _ => return None,
        };
        let mut generate_name = None;
        if verb == ApiVerb::Create && name.is_empty() {
            let object = object_in(body).unwrap_or_default();
            name = object["metadata"]["name"].text().to_owned();
            generate_name = Some(object["metadata"]["generateName"].text().to_owned())
                .filter(|prefix| name.is_empty() && !prefix.is_empty());
        }
        // A deletion carries its options in the body. In protobuf, `dryRun: [All]` is these bytes.
        let body_has = |needle: &[u8]| body.windows(needle.len()).any(|window| window == needle);
        let dry_run = query("dryRun").is_some()
            || (verb == ApiVerb::Delete && (body_has(b"\"All\"") || body_has(b"\x2a\x03All")));
        Some(Self {
            verb,
            object: ObjectKey {
                group: group.to_owned(),
                resource: resource.to_owned(),
                namespace,
                name,
            },
            version: version.to_owned(),
            subresource: rest.get(2).map(|name| (*name).to_owned()),
            manager: query("fieldManager").unwrap_or_else(|| {
                header("user-agent")
                    .split('/')
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            }),
            dry_run,
            generate_name,
        })
    }

    /// The object that a URL leads to.
    pub fn object_at(path: &str) -> Option<ObjectKey> {
        Self::parse(&http::Request::get(path).body(()).ok()?.into_parts().0, &[])
            .map(|call| call.object)
    }

    /// Whether the call can change what is stored. Reviews and tokens are POSTs that store nothing.
    pub fn is_write(&self) -> bool {
        let is_question = self.object.group == "authorization.k8s.io"
            || self.object.group == "authentication.k8s.io";
        let is_tunnel = matches!(
            self.subresource.as_deref(),
            Some("token" | "exec" | "attach" | "portforward" | "proxy")
        );
        self.verb.writes() && !is_question && !is_tunnel
    }

    /// Whether a reset would miss the write, or cannot tell when the server has forgotten it.
    pub fn outlasts_reset(&self) -> bool {
        let ObjectKey {
            group,
            resource,
            namespace,
            name,
        } = &self.object;
        let is_own_address =
            name == "kubernetes" || (name.is_empty() && resource.starts_with("endpoints"));
        let is_housekeeping = namespace.as_deref() == Some("kube-system")
            || is_own_address
            || group.starts_with("flowcontrol.");
        let has_no_barrier = [
            "limitranges",
            "resourcequotas",
            "priorityclasses",
            "runtimeclasses",
            "storageclasses",
            "ingressclasses",
            "servicecidrs",
            "mutatingadmissionpolicies",
            // Once the last policy with some `paramKind` is gone, a later one never sees its parameters.
            "validatingadmissionpolicies",
        ];
        !self.dry_run
            && self.is_write()
            && (is_housekeeping || has_no_barrier.contains(&resource.as_str()))
    }

    /// The URL of the object itself, at the call's version.
    pub fn object_path(&self) -> String {
        let ObjectKey {
            group,
            resource,
            namespace,
            name,
        } = self.object.clone();
        let resource = Resource {
            group,
            version: self.version.clone(),
            plural: resource,
            namespaced: namespace.is_some(),
        };
        format!(
            "{}/{}",
            resource.collection(namespace.as_deref()),
            escape(&name)
        )
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.object)?;
        self.subresource
            .iter()
            .try_for_each(|name| write!(f, " ({name})"))?;
        f.write_str(if self.dry_run { ", dry-run" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("GET", "/api/v1/namespaces/shop", "", Some("get namespaces shop"))]
    #[case(
        "PUT",
        "/api/v1/namespaces/shop/finalize",
        "",
        Some("update namespaces shop (finalize)")
    )]
    #[case(
        "GET",
        "/api/v1/namespaces/shop/pods?watch=true",
        "",
        Some("watch pods in shop")
    )]
    #[case(
        "GET",
        "/apis/apps/v1/deployments?watch=false",
        "",
        Some("list deployments.apps")
    )]
    #[case(
        "POST",
        "/api/v1/namespaces/a/secrets",
        r#"{"metadata":{"name":"b"}}"#,
        Some("create secrets a/b")
    )]
    #[case(
        "PATCH",
        "/apis/x.io/v1/cats/a%3Ab/status",
        "",
        Some("patch cats.x.io a:b (status)")
    )]
    #[case("GET", "/apis/apps/v1", "", None)]
    #[case("GET", "/openapi/v2", "", None)]
    fn requests_are_understood(
        #[case] method: &str,
        #[case] uri: &str,
        #[case] body: &str,
        #[case] expected: Option<&str>,
    ) {
        let (head, ()) = http::Request::builder()
            .method(method)
            .uri(uri)
            .body(())
            .unwrap()
            .into_parts();
        let described = Call::parse(&head, body.as_bytes()).map(|call| call.to_string());
        assert_eq!(described.as_deref(), expected);
    }

    #[rstest]
    #[case("/api/v1/namespaces/default/endpoints", true)]
    #[case("/api/v1/namespaces/default/endpoints/kubernetes", true)]
    #[case("/api/v1/namespaces/default/endpoints/kubernetes?dryRun=All", false)]
    #[case("/api/v1/namespaces/default/endpoints/kubernetes-dashboard", false)]
    #[case("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", true)]
    #[case("/api/v1/namespaces/default/secrets", false)]
    fn deletions_that_a_reset_would_miss_are_known(#[case] uri: &str, #[case] expected: bool) {
        let (head, ()) = http::Request::delete(uri).body(()).unwrap().into_parts();
        assert_eq!(Call::parse(&head, &[]).unwrap().outlasts_reset(), expected);
    }
}
