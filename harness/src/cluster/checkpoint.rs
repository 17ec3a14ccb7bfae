//! All that etcd holds at one moment, and the way back to it.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::api::{Etcd, EtcdError};

/// What the control plane keeps up by itself, at moments of its own. A checkpoint leaves these
/// alone, so a cluster on which a scenario has written one of them is not used again. Each is a key, or
/// ends in `/` and stands for all below it.
const HOUSEKEEPING: [&str; 10] = [
    "configmaps/kube-system/extension-apiserver-authentication",
    "configmaps/kube-system/kube-apiserver-legacy-service-account-token-tracking",
    "endpointslices/default/kubernetes",
    "events/kube-system/",
    "flowschemas/",
    "leases/kube-system/",
    "masterleases/",
    "prioritylevelconfigurations/",
    "servicecidrs/",
    "services/endpoints/default/kubernetes",
];

/// Values by key, without the `/registry/` in front.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Checkpoint(BTreeMap<String, Bytes>);

fn is_housekeeping(key: &str) -> bool {
    HOUSEKEEPING.iter().any(|entry| {
        if entry.ends_with('/') {
            key.starts_with(entry)
        } else {
            key == *entry
        }
    })
}

/// The server adds and removes these as CRDs come and go, and would fight over them.
fn is_registered_for_crd(key: &str, value: &[u8]) -> bool {
    key.starts_with("apiregistration.k8s.io/")
        && String::from_utf8_lossy(value).contains(r#"automanaged":"true""#)
}

impl Checkpoint {
    pub async fn take(etcd: &Etcd) -> Result<Self, EtcdError> {
        let mut all = etcd.registry().await?;
        all.retain(|key, _| !is_housekeeping(key));
        // Only their presence counts: one that was made again has a new uid.
        all.iter_mut()
            .filter(|(key, value)| is_registered_for_crd(key, value))
            .for_each(|(_, value)| value.clear());
        Ok(Self(all))
    }

    /// Puts etcd back as it was, and returns the keys that this changed, each with whether it is now gone.
    pub async fn restore(&self, etcd: &Etcd) -> Result<Vec<(String, bool)>, EtcdError> {
        let now = Self::take(etcd).await?.0;
        let added = now
            .iter()
            .filter(|(key, value)| !self.0.contains_key(*key) && !value.is_empty())
            .map(|(key, _)| (key.as_str(), None));
        let changed = self
            .0
            .iter()
            .filter(|(key, value)| now.get(*key) != Some(value) && !value.is_empty());
        let writes: Vec<_> = added
            .chain(changed.map(|(key, value)| (key.as_str(), Some(value.clone()))))
            .collect();
        etcd.write_registry(&writes).await?;
        Ok(writes
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.is_none()))
            .collect())
    }
}
