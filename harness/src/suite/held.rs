//! `--keep`: the clusters of a failed run, left up for the user to look at.

use std::{io, path::PathBuf, sync::Arc};

use super::Job;
use crate::{
    cluster::ClusterError,
    proxy::{Caller, Identity, Origin},
    support::{Scratch, blocking},
    testbed::Lease,
};

pub(crate) struct Held {
    pub job: Job,
    lease: Lease,
}

/// They work until this is dropped.
pub(crate) struct Kubeconfigs {
    /// Each with its cluster's name.
    pub files: Vec<(String, PathBuf)>,
    _folder: Scratch,
    _callers: Vec<Arc<Caller>>,
}

impl Held {
    pub(super) fn new(job: &Job, lease: Lease) -> Self {
        Self {
            job: job.clone(),
            lease,
        }
    }

    pub async fn kubeconfigs(&self) -> Result<Kubeconfigs, ClusterError> {
        let mut callers = Vec::new();
        let mut texts = Vec::new();
        for (testbed, cluster) in self
            .lease
            .testbeds()
            .iter()
            .zip(&self.job.scenario.clusters)
        {
            let caller = testbed.proxy.caller(Identity::of(Origin::Outside), None)?;
            texts.push((cluster.name.clone(), testbed.proxy.kubeconfig(&caller)));
            callers.push(caller);
        }
        let write = move || {
            let folder = Scratch::new()?;
            let mut files = Vec::new();
            for (name, text) in texts {
                let path = folder.write(&format!("{name}.kubeconfig"), text)?;
                files.push((name, path));
            }
            io::Result::Ok((files, folder))
        };
        let (files, folder) = blocking(write).await?;
        Ok(Kubeconfigs {
            files,
            _folder: folder,
            _callers: callers,
        })
    }

    pub async fn release(self) -> Result<(), ClusterError> {
        self.lease.shut_down().await
    }
}
