//! The releases of etcd that skewer runs, and the pin that chooses between them.

use std::{fmt, str::FromStr};

use super::Release;

/// What a cluster runs on, where Debian's package can be had.
pub(crate) const USUAL_ETCD: Release = Release::new(3, 5, 16);
/// The last resort.
pub(crate) const OLD_ETCD: Release = Release::new(3, 4, 16);
/// On an older etcd, kube-apiserver 1.31 and later serves no consistent list from its cache and
/// refuses streaming lists.
pub(crate) const OLDEST_FULL_ETCD: Release = Release::new(3, 5, 13);

/// `etcd` in `skewer.yaml`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct EtcdPin(Release);

impl EtcdPin {
    pub fn is_old(self) -> bool {
        self.0.admits(OLD_ETCD)
    }

    pub fn admits(self, found: Release) -> bool {
        self.0.admits(found) && (self.is_old() || found >= OLDEST_FULL_ETCD)
    }
}

impl FromStr for EtcdPin {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let release: Release = text.parse()?;
        if release.admits(USUAL_ETCD) || release.admits(OLD_ETCD) {
            Ok(Self(release))
        } else {
            Err(())
        }
    }
}

impl fmt::Display for EtcdPin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
