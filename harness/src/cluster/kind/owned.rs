//! The labels on all that skewer makes in Docker, and removal by them.
//!
//! Removing by label also finds a container that failed to start, which testcontainers forgets.

use std::{collections::HashMap, io, path::Path};

use testcontainers::bollard::{
    Docker,
    query_parameters::{
        ListContainersOptionsBuilder, ListNetworksOptionsBuilder, ListVolumesOptionsBuilder,
        RemoveContainerOptionsBuilder, RemoveVolumeOptions,
    },
};

use super::docker::{self, DockerError};
use crate::support::{Scratch, scratch};

/// The machine and the user. Another machine's runs may share the engine, and their locks cannot be seen from here.
const USER: &str = "skewer.user";
/// The scratch folder whose lock says that the run is alive.
const FOLDER: &str = "skewer.folder";

type Labels = HashMap<String, String>;

fn this_user() -> String {
    format!(
        "{}@{}",
        rustix::process::getuid().as_raw(),
        rustix::system::uname().nodename().to_string_lossy()
    )
}

/// One cluster's claim on its containers, network and volume.
pub(super) struct Owner(Scratch);

impl Owner {
    pub fn new() -> io::Result<Self> {
        Scratch::new().map(Self)
    }

    /// A name that no other cluster has.
    pub fn name(&self) -> String {
        self.0
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn labels(&self) -> Labels {
        [
            (USER.to_owned(), this_user()),
            (
                FOLDER.to_owned(),
                self.0.path().to_string_lossy().into_owned(),
            ),
        ]
        .into()
    }

    pub async fn remove_containers(&self, docker: &Docker) -> Result<(), DockerError> {
        remove_containers(docker, &|folder| folder == self.0.path())
            .await
            .map(drop)
    }

    pub async fn remove_all(&self, docker: &Docker) -> Result<(), DockerError> {
        remove_all(docker, &|folder| folder == self.0.path())
            .await
            .map(drop)
    }
}

/// Removes what this user's dead runs left in Docker, and says how many things that was.
pub(crate) async fn sweep() -> Result<usize, DockerError> {
    remove_all(&docker::connect().await?, &scratch::has_no_owner).await
}

type Choice<'a> = &'a (dyn Fn(&Path) -> bool + Sync);

fn filter() -> HashMap<&'static str, Vec<String>> {
    [("label", vec![format!("{USER}={}", this_user())])].into()
}

fn is_chosen(labels: Option<&Labels>, choose: Choice<'_>) -> bool {
    labels
        .and_then(|labels| labels.get(FOLDER))
        .is_some_and(|folder| choose(Path::new(folder)))
}

/// Another run's sweep may get there first.
fn removed(
    result: Result<(), testcontainers::bollard::errors::Error>,
) -> Result<usize, DockerError> {
    match result {
        Err(error) if docker::is_missing(&error) => Ok(0),
        result => Ok(result.map(|()| 1)?),
    }
}

async fn remove_containers(docker: &Docker, choose: Choice<'_>) -> Result<usize, DockerError> {
    let mut count = 0;
    for container in docker
        .list_containers(Some(
            ListContainersOptionsBuilder::new()
                .all(true)
                .filters(&filter())
                .build(),
        ))
        .await?
    {
        if let Some(id) = container
            .id
            .filter(|_| is_chosen(container.labels.as_ref(), choose))
        {
            count += removed(
                docker
                    .remove_container(
                        &id,
                        Some(
                            RemoveContainerOptionsBuilder::new()
                                .force(true)
                                .v(true)
                                .build(),
                        ),
                    )
                    .await,
            )?;
        }
    }
    Ok(count)
}

async fn remove_all(docker: &Docker, choose: Choice<'_>) -> Result<usize, DockerError> {
    let mut count = remove_containers(docker, choose).await?;
    let volumes = docker
        .list_volumes(Some(
            ListVolumesOptionsBuilder::new().filters(&filter()).build(),
        ))
        .await?
        .volumes;
    for volume in volumes
        .into_iter()
        .flatten()
        .filter(|volume| is_chosen(Some(&volume.labels), choose))
    {
        count += removed(
            docker
                .remove_volume(&volume.name, None::<RemoveVolumeOptions>)
                .await,
        )?;
    }
    for network in docker
        .list_networks(Some(
            ListNetworksOptionsBuilder::new().filters(&filter()).build(),
        ))
        .await?
    {
        if let Some(id) = network
            .id
            .filter(|_| is_chosen(network.labels.as_ref(), choose))
        {
            count += removed(docker.remove_network(&id).await)?;
        }
    }
    Ok(count)
}
