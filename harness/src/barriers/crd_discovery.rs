//! Whether discovery has caught up with a CRD.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    api_service::is_built_in,
    crd::{promised_versions, served_versions},
};
use crate::{
    api::{ApiError, Connection, Request},
    model::{AGGREGATED_DISCOVERY, CRDS, Json, group_version_path},
};

/// Whether legacy and aggregated discovery have this CRD as it is now, and at no other version.
/// `crd` is null if it is gone.
pub(super) async fn is_discovered(
    direct: &Connection,
    name: &str,
    crd: &Value,
) -> Result<bool, ApiError> {
    let (plural, group) = name.split_once('.').unwrap_or_default();
    let expected = Expected {
        group,
        plural,
        served: served_versions(crd),
        promised: promised_versions(crd),
        accepted_names: &crd["status"]["acceptedNames"],
    };
    let listing = GroupListing::read(direct, group).await?;

    let mut versions = listing.versions();
    versions.extend(&expected.promised);
    for version in versions {
        if !is_version_current(direct, &expected, &listing, version).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What discovery should say about one CRD.
struct Expected<'a> {
    group: &'a str,
    plural: &'a str,
    served: Vec<&'a str>,
    promised: Vec<&'a str>,
    accepted_names: &'a Value,
}

impl Expected<'_> {
    /// Whether a version's resources have the CRD under its accepted names if it serves that
    /// version, and lack it otherwise. `plural_key` is the field that holds a resource's plural.
    fn matches(&self, version: &str, resources: &Value, plural_key: &str) -> bool {
        let is_served = self.served.contains(&version);
        let mut resources = resources.items().iter();
        let Some(resource) = resources.find(|resource| resource[plural_key] == self.plural) else {
            return !is_served;
        };
        let is_accepted = |key: &str| resource[key].items() == self.accepted_names[key].items();
        is_served && is_accepted("shortNames") && is_accepted("categories")
    }
}

/// What `/apis` says about one group.
struct GroupListing {
    /// The names of its versions in legacy discovery.
    legacy: BTreeSet<String>,
    /// The entries for its versions in aggregated discovery.
    aggregated: Vec<Value>,
    /// An older server answers a request for aggregated discovery with the legacy document.
    serves_aggregated: bool,
}

impl GroupListing {
    async fn read(direct: &Connection, group: &str) -> Result<Self, ApiError> {
        let document = direct.demand(Request::get("/apis")).await?;
        let legacy = document["groups"]
            .items()
            .iter()
            .filter(|entry| entry["name"] == group)
            .flat_map(|entry| entry["versions"].items())
            .map(|entry| entry["version"].text().to_owned())
            .collect();

        let request = Request::get("/apis").header("accept", AGGREGATED_DISCOVERY);
        let document = direct.demand(request).await?;
        let aggregated = document["items"]
            .items()
            .iter()
            .filter(|entry| entry.name() == group)
            .flat_map(|entry| entry["versions"].items())
            .cloned()
            .collect();
        Ok(Self {
            legacy,
            aggregated,
            serves_aggregated: document.kind() == "APIGroupDiscoveryList",
        })
    }

    /// The versions in either kind of discovery.
    fn versions(&self) -> BTreeSet<&str> {
        let legacy = self.legacy.iter().map(String::as_str);
        let aggregated = self.aggregated.iter().map(|entry| entry["version"].text());
        legacy.chain(aggregated).collect()
    }

    fn is_aggregated_current(&self, expected: &Expected<'_>, version: &str) -> bool {
        if !self.serves_aggregated {
            return true;
        }
        let mut entries = self.aggregated.iter();
        let Some(entry) = entries.find(|entry| entry["version"] == version) else {
            return false;
        };
        entry["freshness"] != "Stale" && expected.matches(version, &entry["resources"], "resource")
    }
}

async fn is_version_current(
    direct: &Connection,
    expected: &Expected<'_>,
    listing: &GroupListing,
    version: &str,
) -> Result<bool, ApiError> {
    let group = expected.group;
    let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{version}.{group}");
    let Some(service) = direct.look(path).await? else {
        return is_built_in(direct, group, version).await;
    };
    // A built-in or aggregated API of the same name hides the CRD for good.
    if service["metadata"]["labels"]["kube-aggregator.kubernetes.io/automanaged"] != "true" {
        return Ok(true);
    }

    let resource_list = direct.look(group_version_path(group, version)).await?;
    if !listing.legacy.contains(version) {
        return Ok(false);
    }
    // A CRD that is not established gets its versions registered, but no resource in them. That
    // may be this CRD or another of its group.
    if !expected.served.contains(&version) {
        if expected.promised.contains(&version) {
            return Ok(true);
        }
        if resource_list.is_none() && has_unestablished_crd(direct, group, version).await? {
            return Ok(true);
        }
    }
    let is_legacy_current =
        resource_list.is_some_and(|list| expected.matches(version, &list["resources"], "name"));
    Ok(is_legacy_current && listing.is_aggregated_current(expected, version))
}

/// Whether a CRD promises this version, but serves none because it is not established.
async fn has_unestablished_crd(
    direct: &Connection,
    group: &str,
    version: &str,
) -> Result<bool, ApiError> {
    let crds = direct.demand(Request::get(CRDS)).await?;
    Ok(crds["items"].items().iter().any(|crd| {
        crd["spec"]["group"] == group
            && served_versions(crd).is_empty()
            && promised_versions(crd).contains(&version)
    }))
}
