//! Which node image serves a minor, and getting it.

use testcontainers::{GenericImage, bollard::Docker, runners::AsyncRunner};

use super::docker::{self, DockerError};
use crate::{
    model::Minor,
    support::causes,
    tools::{FetchEvent, Tools},
};

/// A line for each minor, as kind's release notes have it. Tags move, so each has its digest.
const OFFICIAL: &str = include_str!("official-images.txt");

#[derive(Clone, Debug)]
pub(crate) struct Images {
    /// The user's own image, which is never pulled.
    pattern: Option<String>,
}

/// An image for testcontainers, which wants the name and the tag apart.
pub(super) fn generic(image: &str) -> GenericImage {
    match image.rsplit_once(':') {
        // A colon before a slash belongs to a registry's port.
        Some((name, tag)) if !tag.contains('/') => GenericImage::new(name, tag),
        _ => GenericImage::new(image, "latest"),
    }
}

pub(super) async fn exists(docker: &Docker, image: &str) -> Result<bool, DockerError> {
    if !is_safe_in_url(image) {
        return Ok(false);
    }
    match docker.inspect_image(image).await {
        Ok(_) => Ok(true),
        Err(error) if docker::is_missing(&error) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// The Docker client puts an image's name into a URL without escaping it.
fn is_safe_in_url(image: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    !image.is_empty() && !image.contains("..") && image.chars().all(is_allowed)
}

impl Images {
    pub fn new(pattern: Option<&str>) -> Self {
        Self {
            pattern: pattern.map(str::to_owned),
        }
    }

    pub(super) fn name(&self, minor: Minor) -> Result<String, DockerError> {
        if let Some(pattern) = &self.pattern {
            return Ok(pattern.replace("{minor}", &minor.to_string()));
        }
        let prefix = format!("kindest/node:v{minor}.");
        match OFFICIAL.lines().find(|image| image.starts_with(&prefix)) {
            Some(image) => Ok(image.to_owned()),
            None => Err(DockerError::ChooseImage(minor)),
        }
    }

    /// The image's name, and whether it has yet to be pulled.
    async fn find(&self, minor: Minor) -> Result<(String, bool), DockerError> {
        let docker = docker::connect().await?;
        let image = self.name(minor)?;
        let is_missing = !exists(&docker, &image).await?;
        if is_missing && self.pattern.is_some() {
            let remedy =
                "skewer pulls only kindest/node: pull this one, or build it with `make node-image`"
                    .to_owned();
            return Err(DockerError::FindImage { image, remedy });
        }
        Ok((image, is_missing))
    }

    pub async fn obtain(&self, minor: Minor, tools: &Tools) -> Result<(), DockerError> {
        let (image, is_missing) = self.find(minor).await?;
        if !is_missing {
            return Ok(());
        }
        tools.announce(FetchEvent::Started {
            name: image.clone(),
        });
        let pulled = generic(&image).pull_image().await;
        tools.announce(FetchEvent::Finished {
            name: image.clone(),
        });
        if let Err(error) = pulled {
            let cause = causes(&error);
            let remedy =
                format!("pulling it failed: {cause}\nwithout a registry, see --node-image");
            return Err(DockerError::FindImage { image, remedy });
        }
        tracing::info!(%image, "pulled");
        Ok(())
    }

    /// For `doctor`, which pulls nothing.
    pub async fn describe(&self, minor: Minor) -> Result<String, DockerError> {
        let (image, is_missing) = self.find(minor).await?;
        if is_missing {
            Ok(format!(
                "Docker answers, and the first run will pull {image}"
            ))
        } else {
            Ok(format!("Docker answers, and has {image}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use testcontainers::Image;

    use super::*;

    #[test]
    fn each_minor_has_its_image() {
        for minor in Minor::new(24).through(Minor::new(37)) {
            let name = Images::new(None).name(minor).unwrap();
            let (_, digest) = name.split_once("@sha256:").unwrap();
            assert_eq!(hex::decode(digest).unwrap().len(), 32, "{name}");
            // testcontainers joins the two again, for Docker.
            let image = generic(&name);
            assert_eq!(format!("{}:{}", image.name(), image.tag()), name);
        }
        assert_eq!(
            Images::new(Some("mine:{minor}"))
                .name(Minor::new(30))
                .unwrap(),
            "mine:1.30"
        );
        assert!(Images::new(None).name(Minor::new(3)).is_err());
    }

    #[test]
    fn a_registrys_port_is_not_a_tag() {
        let image = generic("localhost:5000/node");
        assert_eq!(image.name(), "localhost:5000/node");
        assert_eq!(image.tag(), "latest");
    }
}
