//! HTTP downloads, checked against a digest and retried after a transient failure.

use std::{
    fs::File,
    io::{self, Read, Seek},
    sync::Arc,
    time::Duration,
};

use ring::digest;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use super::{Address, ToolError};
use crate::support::{blocking, causes, pki};

const ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub(super) enum Checksum {
    Sha256(String),
    Sha512(String),
}

impl Checksum {
    pub fn algorithm(&self) -> &'static digest::Algorithm {
        match self {
            Self::Sha256(_) => &digest::SHA256,
            Self::Sha512(_) => &digest::SHA512,
        }
    }

    pub fn verify(&self, url: &Address, actual: digest::Digest) -> Result<(), ToolError> {
        let (Self::Sha256(expected) | Self::Sha512(expected)) = self;
        let actual = hex::encode(actual);
        if expected.eq_ignore_ascii_case(&actual) {
            return Ok(());
        }
        Err(ToolError::Verify {
            url: url.clone(),
            expected: expected.clone(),
            actual,
        })
    }
}

/// Reads the file, and leaves it rewound.
pub(super) fn digest_of(
    file: &mut File,
    algorithm: &'static digest::Algorithm,
) -> io::Result<digest::Digest> {
    let mut contents = Vec::new();
    file.read_to_end(&mut contents)?;
    file.rewind()?;
    Ok(digest::digest(algorithm, &contents))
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
    /// Something that makes the results less true to a real cluster.
    Warning(String),
}

pub(super) type Listener = Arc<dyn Fn(FetchEvent) + Send + Sync>;

enum Failure {
    Transient(String),
    Final(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let is_refused = error.status().is_some_and(|status| {
            status.is_client_error() && !matches!(status.as_u16(), 408 | 429)
        });
        let is_final = error.is_builder() || is_refused;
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

/// Downloads `url` into `file`, and returns the file rewound.
pub(super) async fn download(
    url: &Address,
    checksum: Option<&Checksum>,
    file: File,
    progress: impl Fn(u64, Option<u64>),
) -> Result<File, ToolError> {
    let algorithm = checksum.map_or(&digest::SHA256, Checksum::algorithm);
    let mut file = tokio::fs::File::from_std(file);
    let mut attempts = 1;
    let actual = loop {
        match attempt(url, algorithm, &mut file, &progress).await {
            Ok(digest) => break digest,
            Err(Failure::Transient(_)) if attempts < ATTEMPTS => {
                tokio::time::sleep(FIRST_BACKOFF * 2u32.pow(attempts - 1)).await;
                attempts += 1;
            }
            Err(Failure::Transient(cause) | Failure::Final(cause)) => {
                return Err(ToolError::Download {
                    url: url.clone(),
                    cause,
                });
            }
        }
    };
    if let Some(checksum) = checksum {
        checksum.verify(url, actual)?;
    }
    Ok(file.into_std().await)
}

/// Reads the system's certificate store, so it blocks.
fn new_client() -> Result<reqwest::Client, Failure> {
    let tls = pki::client_trusting(&[]).map_err(|error| Failure::Final(error.to_string()))?;
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("skewer/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(60))
        .build()
        .map_err(Failure::from)
}

async fn attempt(
    url: &Address,
    algorithm: &'static digest::Algorithm,
    file: &mut tokio::fs::File,
    progress: &impl Fn(u64, Option<u64>),
) -> Result<digest::Digest, Failure> {
    let client = blocking(new_client).await?;
    let mut response = client
        .get(url.with_credentials())
        .send()
        .await?
        .error_for_status()?;
    file.set_len(0).await?;
    file.rewind().await?;
    let total = response.content_length();
    let mut bytes = 0;
    let mut digest = digest::Context::new(algorithm);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk).await?;
        digest.update(&chunk);
        bytes += chunk.len() as u64;
        progress(bytes, total);
    }
    // tokio writes in the background, and only a flush reports that the last write failed.
    file.flush().await?;
    file.rewind().await?;
    Ok(digest.finish())
}
