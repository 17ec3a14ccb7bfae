//! From a kind to the URL that serves it.

use kube::core::{ApiResource, GroupVersionKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Json;

pub(crate) const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
pub(crate) const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// The Accept header for aggregated discovery: v2 from 1.30, v2beta1 from 1.27, else the legacy
/// form.
pub(crate) const AGGREGATED_DISCOVERY: &str = "\
    application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,\
    application/json";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resource {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
}

/// Makes `text` one path segment or query value, whatever it holds.
pub(crate) fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The group and the version. The core group's name is empty.
pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(crate) fn group_version_path(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        _ => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}

impl Resource {
    pub fn guess(api_version: &str, kind: &str) -> Self {
        let (group, version) = split_api_version(api_version);
        let guess = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Self {
            group: guess.group,
            version: guess.version,
            plural: guess.plural,
            namespaced: true,
        }
    }

    pub fn path_of(&self, object: &Value) -> String {
        let collection = self.collection(self.namespace_of(object));
        format!("{collection}/{}", escape(object.name()))
    }

    pub fn namespace_of<'a>(&self, object: &'a Value) -> Option<&'a str> {
        self.namespace(object.namespace())
    }

    /// The namespace to use when a step wrote `given`; `None` is the whole cluster.
    pub fn namespace<'a>(&self, given: Option<&'a str>) -> Option<&'a str> {
        let namespace = given.filter(|name| !name.is_empty()).unwrap_or("default");
        (self.namespaced && namespace != "*").then_some(namespace)
    }

    pub fn collection(&self, namespace: Option<&str>) -> String {
        let scope = namespace
            .map(|name| format!("/namespaces/{}", escape(name)))
            .unwrap_or_default();
        format!(
            "{}{scope}/{}",
            group_version_path(&self.group, &self.version),
            escape(&self.plural)
        )
    }
}
