//! The connection to Docker, and what can go wrong with it.

use std::time::Duration;

use testcontainers::{
    TestcontainersError,
    bollard::{self, Docker},
    core::client::docker_client_instance,
};

use super::host::context_advice;
use crate::{model::Minor, support::causes};

#[derive(Debug, thiserror::Error)]
pub(crate) enum DockerError {
    #[error(
        "Docker does not answer: {0}\n\
         the kind back end needs a running Docker that this user may use; \
         DOCKER_HOST says where it is"
    )]
    Connect(String),
    #[error("there is no local image {image}\n{remedy}")]
    FindImage { image: String, remedy: String },
    #[error("no kindest/node image is known for Kubernetes {0}\nname one with --node-image")]
    ChooseImage(Minor),
    #[error(
        "{image} has Kubernetes {found}, not {wanted}\n\
         write `{{minor}}` in --node-image where the version stands"
    )]
    MatchVersion {
        image: String,
        found: String,
        wanted: Minor,
    },
    #[error("Docker refused: {}", causes(.0))]
    Request(#[from] bollard::errors::Error),
    #[error("cannot start the node's container: {}", causes(.0))]
    Start(#[from] TestcontainersError),
    #[error("Docker gave the node no {0}")]
    Inspect(&'static str),
}

pub(super) async fn connect() -> Result<Docker, DockerError> {
    match reach().await {
        Err(DockerError::Connect(cause)) => {
            let advice = context_advice().await.map(|it| format!("\n{it}"));
            Err(DockerError::Connect(cause + &advice.unwrap_or_default()))
        }
        other => other,
    }
}

async fn reach() -> Result<Docker, DockerError> {
    let docker = docker_client_instance()
        .await
        .map_err(|error| DockerError::Connect(causes(&error)))?;
    match tokio::time::timeout(Duration::from_secs(10), docker.ping()).await {
        Ok(Ok(_)) => Ok(docker),
        Ok(Err(error)) => Err(DockerError::Connect(causes(&error))),
        Err(_) => Err(DockerError::Connect("no answer in 10s".to_owned())),
    }
}

pub(super) async fn is_rootless(docker: &Docker) -> Result<bool, DockerError> {
    let options = docker.info().await?.security_options.unwrap_or_default();
    Ok(options.iter().any(|it| it == "name=rootless"))
}

pub(super) fn is_missing(error: &bollard::errors::Error) -> bool {
    matches!(
        error,
        bollard::errors::Error::DockerResponseServerError {
            status_code: 404,
            ..
        }
    )
}
