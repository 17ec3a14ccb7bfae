//! Which resource serves a kind.

use std::collections::{BTreeMap, BTreeSet};

use super::Testbed;
use crate::{
    api::{ApiError, Connection, find_resource},
    model::{NoiseLog, Resource, split_api_version},
    support::Locked,
};

/// What the scenario has found out so far.
#[derive(Clone, Default)]
pub(super) struct Resources {
    /// What discovery last said, by `apiVersion` and `kind`.
    found: BTreeMap<(String, String), Resource>,
    /// Each group and kind that is known to have been there, even if it is gone now.
    ever_known: BTreeSet<(String, String)>,
}

fn group_and_kind(api_version: &str, kind: &str) -> (String, String) {
    let (group, _) = split_api_version(api_version);
    (group.to_owned(), kind.to_owned())
}

impl Testbed {
    /// During an outage the server cannot be asked, so what it said earlier has to do.
    pub async fn find_resource(
        &self,
        server: &Connection,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Resource>, ApiError> {
        let key = (api_version.to_owned(), kind.to_owned());
        if self.cluster.health.is_out() {
            return Ok(self.resources.locked().found.get(&key).cloned());
        }
        let found = find_resource(server, api_version, kind).await?;
        if let Some(resource) = &found {
            let mut resources = self.resources.locked();
            resources.found.insert(key, resource.clone());
            resources
                .ever_known
                .insert(group_and_kind(api_version, kind));
        }
        Ok(found)
    }

    /// An unknown kind gets its likely URL, so that what the transcript records is the server's
    /// refusal and not skewer's.
    pub async fn resource(
        &self,
        server: &Connection,
        api_version: &str,
        kind: &str,
    ) -> Result<Resource, ApiError> {
        let found = self.find_resource(server, api_version, kind).await?;
        Ok(found.unwrap_or_else(|| Resource::guess(api_version, kind)))
    }

    /// As far as [`Self::learn_from_proxy`] has told it.
    pub fn has_ever_known(&self, api_version: &str, kind: &str) -> bool {
        let resources = self.resources.locked();
        resources
            .ever_known
            .contains(&group_and_kind(api_version, kind))
    }

    pub fn learn_from_proxy(&self, noise: &NoiseLog) {
        let sightings = self.proxy.take_sightings();
        for seen in sightings.noise {
            noise.add(seen);
        }
        self.resources
            .locked()
            .ever_known
            .extend(sightings.deleted_kinds);
    }
}
