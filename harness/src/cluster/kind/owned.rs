//! The labels on all that skewer makes in Docker, and removal by them.
//!
//! Removing by label also finds a container that failed to start, which testcontainers forgets.

use std::{collections::HashMap, io, path::Path, thread};

use testcontainers::bollard::{
    Docker,
    errors::Error,
    query_parameters::{
        ListContainersOptionsBuilder, ListNetworksOptionsBuilder, ListVolumesOptionsBuilder,
        RemoveContainerOptionsBuilder, RemoveVolumeOptions,
    },
};
use tokio::runtime::Builder;

use super::docker::{self, DockerError};
use crate::{
    cluster::ClusterError,
    support::{Scratch, blocking, scratch},
};

/// The user and the machine. Runs on other machines may share the engine, and must not be swept,
/// since their locks cannot be seen from here.
const USER: &str = "skewer.user";
/// The scratch folder that is locked while the run is in progress.
const FOLDER: &str = "skewer.folder";

type Labels = HashMap<String, String>;

fn this_user() -> String {
    let uid = rustix::process::getuid().as_raw();
    let system = rustix::system::uname();
    format!("{uid}@{}", system.nodename().to_string_lossy())
}

/// Marks containers, a network and a volume as one cluster's. Dropping it removes them.
pub(super) struct Owner {
    folder: Scratch,
    docker: Docker,
    is_removed: bool,
}

impl Owner {
    pub async fn new(docker: &Docker) -> io::Result<Self> {
        Ok(Self {
            folder: blocking(Scratch::new).await?,
            docker: docker.clone(),
            is_removed: false,
        })
    }

    /// A name that no other cluster has.
    pub fn name(&self) -> String {
        let name = self.folder.path().file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    pub fn labels(&self) -> Labels {
        let folder = self.folder.path().to_string_lossy().into_owned();
        Labels::from([(USER.to_owned(), this_user()), (FOLDER.to_owned(), folder)])
    }

    fn owns(&self, folder: &Path) -> bool {
        folder == self.folder.path()
    }

    pub async fn remove_containers(&self) -> Result<(), DockerError> {
        remove_containers(&self.docker, &|folder| self.owns(folder)).await?;
        Ok(())
    }

    /// Removes all that the cluster has in Docker, and then its scratch folder.
    pub async fn remove_all(mut self) -> Result<(), DockerError> {
        let removed = remove_all(&self.docker, &|folder| self.owns(folder)).await;
        self.is_removed = true;
        blocking(move || drop(self)).await;
        removed?;
        Ok(())
    }

    /// Must not be called on a runtime's thread.
    fn remove_all_blocking(&self) -> Result<(), ClusterError> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(remove_all(&self.docker, &|folder| self.owns(folder)))?;
        Ok(())
    }
}

/// For a cluster that is never shut down: its start was given up, or failed after the node had
/// booted, or its user panicked.
impl Drop for Owner {
    fn drop(&mut self) {
        if self.is_removed {
            return;
        }
        let removed = thread::scope(|scope| scope.spawn(|| self.remove_all_blocking()).join());
        if let Ok(Err(error)) = removed {
            tracing::warn!(%error, "a cluster is left in Docker, for `skewer clean`");
        }
    }
}

/// Removes what this user's killed runs left in Docker, and says how many things that was.
pub(crate) async fn sweep() -> Result<usize, DockerError> {
    let docker = docker::connect().await?;
    remove_all(&docker, &scratch::has_no_owner).await
}

/// Says whether to remove a thing, given the folder in its [`FOLDER`] label.
type Choice<'a> = &'a (dyn Fn(&Path) -> bool + Sync);

fn of_this_user() -> HashMap<&'static str, Vec<String>> {
    let label = format!("{USER}={}", this_user());
    HashMap::from([("label", vec![label])])
}

fn is_chosen(labels: Option<&Labels>, choose: Choice<'_>) -> bool {
    labels
        .and_then(|labels| labels.get(FOLDER))
        .is_some_and(|folder| choose(Path::new(folder)))
}

/// Counts a removal as 1, or as 0 if the thing was gone: another run's sweep may get there first.
fn count_removal(result: Result<(), Error>) -> Result<usize, DockerError> {
    match result {
        Ok(()) => Ok(1),
        Err(error) if docker::is_missing(&error) => Ok(0),
        Err(error) => Err(error.into()),
    }
}

async fn remove_all(docker: &Docker, choose: Choice<'_>) -> Result<usize, DockerError> {
    let containers = remove_containers(docker, choose).await?;
    let volumes = remove_volumes(docker, choose).await?;
    let networks = remove_networks(docker, choose).await?;
    Ok(containers + volumes + networks)
}

async fn remove_containers(docker: &Docker, choose: Choice<'_>) -> Result<usize, DockerError> {
    let listing = ListContainersOptionsBuilder::new()
        .all(true)
        .filters(&of_this_user())
        .build();
    let mut count = 0;
    for container in docker.list_containers(Some(listing)).await? {
        if let Some(id) = &container.id
            && is_chosen(container.labels.as_ref(), choose)
        {
            let removal = RemoveContainerOptionsBuilder::new()
                .force(true)
                .v(true)
                .build();
            count += count_removal(docker.remove_container(id, Some(removal)).await)?;
        }
    }
    Ok(count)
}

async fn remove_volumes(docker: &Docker, choose: Choice<'_>) -> Result<usize, DockerError> {
    let listing = ListVolumesOptionsBuilder::new()
        .filters(&of_this_user())
        .build();
    let volumes = docker.list_volumes(Some(listing)).await?.volumes;
    let mut count = 0;
    for volume in volumes.unwrap_or_default() {
        if is_chosen(Some(&volume.labels), choose) {
            let result = docker
                .remove_volume(&volume.name, None::<RemoveVolumeOptions>)
                .await;
            count += count_removal(result)?;
        }
    }
    Ok(count)
}

async fn remove_networks(docker: &Docker, choose: Choice<'_>) -> Result<usize, DockerError> {
    let listing = ListNetworksOptionsBuilder::new()
        .filters(&of_this_user())
        .build();
    let mut count = 0;
    for network in docker.list_networks(Some(listing)).await? {
        if let Some(id) = &network.id
            && is_chosen(network.labels.as_ref(), choose)
        {
            count += count_removal(docker.remove_network(id).await)?;
        }
    }
    Ok(count)
}
