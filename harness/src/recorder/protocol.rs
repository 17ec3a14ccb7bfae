//! What a shim and the recorder say to each other, as lines of JSON on a Unix socket.
//!
//! The shim sends a [`Call`] and gets an [`Answer`]. If that is to run the program, it then sends
//! an [`End`], and exits once the recorder hangs up, which is after the barriers.

use std::{collections::BTreeMap, io, path::PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Program {
    Kubectl,
    Helm,
    Sleep,
}

impl Program {
    pub const ALL: [Self; 3] = [Self::Kubectl, Self::Helm, Self::Sleep];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Sleep => "sleep",
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Call {
    pub program: Program,
    pub arguments: Vec<String>,
    /// Whether they were all UTF-8, and so are as they were given.
    pub is_text: bool,
    pub folder: PathBuf,
    /// The variables that clients read.
    pub env: BTreeMap<String, String>,
    /// Only if the arguments name it.
    pub stdin: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Run(Run),
    /// Become the program. It will not be a step.
    PassThrough(Run),
    Refuse(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub binary: PathBuf,
    pub arguments: Vec<String>,
    /// In place of the variables that clients read.
    pub env: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct End {
    /// `None` if a signal ended it.
    pub exit: Option<i32>,
    pub stderr: String,
}

pub(super) struct Line(BufReader<UnixStream>);

impl Line {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(message)?;
        bytes.push(b'\n');
        self.0.write_all(&bytes).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut text = String::new();
        self.0.read_line(&mut text).await?;
        Ok(serde_json::from_str(&text)?)
    }

    pub async fn until_closed(&mut self) {
        self.0.fill_buf().await.ok();
    }
}
