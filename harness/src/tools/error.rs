//! Why a tool could not be found or fetched.

use std::{io, path::PathBuf};

use super::{Address, Need};
use crate::model::EtcdPin;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ToolError {
    #[error("{need} is not available for {platform}\n{alternatives}")]
    Resolve {
        need: Need,
        platform: String,
        alternatives: String,
    },
    #[error("etcd {pin}, which skewer.yaml pins, cannot be fetched:\n{causes}")]
    PinnedEtcd { pin: EtcdPin, causes: String },
    #[error("cannot download {url}: {cause}")]
    Download { url: Address, cause: String },
    #[error("{url} is not the file that was pinned: its checksum is {actual}, not {expected}")]
    Verify {
        url: Address,
        expected: String,
        actual: String,
    },
    #[error("cannot unpack {name}: {source}")]
    Unpack { name: String, source: io::Error },
    #[error(
        "cannot use the cache at {}: {source}\nSKEWER_CACHE_DIR names another folder",
        path.display()
    )]
    Cache { path: PathBuf, source: io::Error },
}
