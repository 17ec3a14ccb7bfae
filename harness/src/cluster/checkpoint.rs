//! A copy of the objects in etcd, to which a cluster can be restored.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::api::{Etcd, EtcdError};

/// Objects that the control plane rewrites by itself, at any time. A checkpoint leaves these alone,
/// so a cluster on which a scenario has written one of them is not used again. Each is a key, or
/// ends in `/` and stands for all keys below it.
const HOUSEKEEPING: [&str; 11] = [
    "configmaps/kube-system/extension-apiserver-authentication",
    "configmaps/kube-system/kube-apiserver-legacy-service-account-token-tracking",
    "endpointslices/default/kubernetes",
    "events/kube-system/",
    "flowschemas/",
    "leases/kube-system/",
    "masterleases/",
    "peerserverleases/",
    "prioritylevelconfigurations/",
    "servicecidrs/",
    "services/endpoints/default/kubernetes",
];

/// Values by key, without the `/registry/` in front.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Checkpoint(BTreeMap<String, Bytes>);

/// Whether a write to this key says nothing about anyone being at work.
pub(crate) fn changes_while_idle(key: &str) -> bool {
    is_housekeeping(key) || key.starts_with("events/") || key.starts_with("leases/")
}

fn is_housekeeping(key: &str) -> bool {
    HOUSEKEEPING.iter().any(|entry| {
        if entry.ends_with('/') {
            key.starts_with(entry)
        } else {
            key == *entry
        }
    })
}

/// Whether this is the APIService for a CRD's version. The server adds and removes these as CRDs
/// come and go, so a restore that also wrote them would race with it.
fn is_registered_for_crd(key: &str, value: &[u8]) -> bool {
    key.starts_with("apiregistration.k8s.io/")
        && String::from_utf8_lossy(value).contains(r#"automanaged":"true""#)
}

/// Removes the warning that some boots leave. From 1.33 the server checks each Service against a
/// cache of IPAddresses, and reports its own as not allocated if that cache is the slower one.
pub(crate) async fn forget_boot_events(etcd: &Etcd) -> Result<(), EtcdError> {
    for key in etcd.revisions().await?.keys() {
        if key.starts_with("events/default/kubernetes.") {
            etcd.write_registry(&[(key, None)]).await?;
        }
    }
    Ok(())
}

impl Checkpoint {
    pub async fn take(etcd: &Etcd) -> Result<Self, EtcdError> {
        let mut all = etcd.registry().await?;
        all.retain(|key, _| !is_housekeeping(key));
        for (key, value) in &mut all {
            // Only its presence is compared, since one that was made again has a new uid. The empty
            // value also tells `restore` to leave it to the server.
            if is_registered_for_crd(key, value) {
                value.clear();
            }
        }
        Ok(Self(all))
    }

    /// Puts etcd back as it was. Returns each key that this changed, with whether it is now gone.
    pub async fn restore(&self, etcd: &Etcd) -> Result<Vec<(String, bool)>, EtcdError> {
        let now = Self::take(etcd).await?.0;
        let mut writes = Vec::new();
        for (key, value) in &now {
            let was_added = !self.0.contains_key(key);
            if was_added && !value.is_empty() {
                writes.push((key.as_str(), None));
            }
        }
        for (key, value) in &self.0 {
            let has_changed = now.get(key) != Some(value);
            if has_changed && !value.is_empty() {
                writes.push((key.as_str(), Some(value.clone())));
            }
        }
        etcd.write_registry(&writes).await?;
        Ok(writes
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.is_none()))
            .collect())
    }
}
