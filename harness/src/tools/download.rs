//! HTTP downloads, checked against a digest and retried when the failure may pass.

use std::{
    fs::File,
    io::{self, Seek, Write},
    sync::Arc,
    time::Duration,
};

use ring::digest;

use super::ToolError;
use crate::support::causes;

const ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub(super) enum Checksum {
    Sha256(String),
    Sha512(String),
}

#[derive(Clone, Debug)]
pub(crate) enum FetchEvent {
    Started {
        name: String,
    },
    Progress {
        name: String,
        bytes: u64,
        total: Option<u64>,
    },
    Finished {
        name: String,
    },
    /// Something the user should know about where a tool came from.
    Notice(String),
}

pub(super) type Listener = Arc<dyn Fn(FetchEvent) + Send + Sync>;

enum Failure {
    Transient(String),
    Final(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let is_final = error.is_builder()
            || error.status().is_some_and(|status| {
                status.is_client_error() && !matches!(status.as_u16(), 408 | 429)
            });
        let cause = causes(&error.without_url());
        if is_final {
            Self::Final(cause)
        } else {
            Self::Transient(cause)
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Final(error.to_string())
    }
}

/// Downloads `url` into `file` and rewinds it.
pub(super) async fn download(
    url: &str,
    checksum: Option<&Checksum>,
    file: &mut File,
    progress: impl Fn(u64, Option<u64>),
) -> Result<(), ToolError> {
    let (algorithm, expected) = match checksum {
        Some(Checksum::Sha512(expected)) => (&digest::SHA512, Some(expected)),
        Some(Checksum::Sha256(expected)) => (&digest::SHA256, Some(expected)),
        None => (&digest::SHA256, None),
    };
    let mut attempts = 1;
    let actual = loop {
        match attempt(url, algorithm, file, &progress).await {
            Ok(digest) => break hex::encode(digest),
            Err(Failure::Transient(_)) if attempts < ATTEMPTS => {
                tokio::time::sleep(FIRST_BACKOFF * 2u32.pow(attempts - 1)).await;
                attempts += 1;
            }
            Err(Failure::Transient(cause) | Failure::Final(cause)) => {
                return Err(ToolError::Download {
                    url: without_password(url),
                    cause,
                });
            }
        }
    };
    match expected {
        Some(expected) if !expected.eq_ignore_ascii_case(&actual) => Err(ToolError::Verify {
            url: without_password(url),
            expected: expected.clone(),
            actual,
        }),
        _ => Ok(()),
    }
}

/// A mirror's URL may carry a password, and errors end up in CI logs.
fn without_password(url: &str) -> String {
    let Ok(mut url) = reqwest::Url::parse(url) else {
        return url.to_owned();
    };
    url.set_password(None).ok();
    url.into()
}

async fn attempt(
    url: &str,
    algorithm: &'static digest::Algorithm,
    file: &mut File,
    progress: &impl Fn(u64, Option<u64>),
) -> Result<digest::Digest, Failure> {
    // reqwest takes the process's TLS provider; one that is already installed serves as well.
    Arc::unwrap_or_clone(crate::support::pki::provider())
        .install_default()
        .ok();
    let client = reqwest::Client::builder()
        .user_agent(concat!("skewer/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(60))
        .build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    file.set_len(0)?;
    file.rewind()?;
    let (total, mut bytes, mut digest) = (
        response.content_length(),
        0,
        digest::Context::new(algorithm),
    );
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        digest.update(&chunk);
        bytes += chunk.len() as u64;
        progress(bytes, total);
    }
    file.rewind()?;
    Ok(digest.finish())
}
