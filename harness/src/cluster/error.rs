//! Why a cluster failed, and the log lines that explain it.

use std::{io, sync::Arc};

use super::{Unready, kind::DockerError};
use crate::{
    api::{ApiError, EtcdError},
    support::pki::PkiError,
    tools::ToolError,
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClusterError {
    #[error(transparent)]
    Tool(#[from] Arc<ToolError>),
    #[error(transparent)]
    Pki(#[from] PkiError),
    #[error("cannot prepare the cluster's files or ports: {0}")]
    Prepare(#[from] io::Error),
    #[error("cannot start {program}: {source}")]
    Spawn { program: String, source: io::Error },
    #[error("{program} {fate}\n{}", explanation(log))]
    Boot {
        program: &'static str,
        fate: String,
        log: String,
    },
    #[error("kube-apiserver {0}")]
    Unready(Box<Unready>),
    #[error("etcd {0}")]
    Etcd(&'static str),
    #[error(transparent)]
    Reach(ApiError),
    #[error(transparent)]
    Docker(#[from] DockerError),
    #[error("interrupted")]
    Interrupted,
}

impl From<Unready> for ClusterError {
    fn from(unready: Unready) -> Self {
        Self::Unready(Box::new(unready))
    }
}

impl From<EtcdError> for ClusterError {
    fn from(error: EtcdError) -> Self {
        Self::Reach(error.into())
    }
}

/// Those in which a server says why it exits.
pub(crate) fn fatal_lines(log: &str) -> Vec<String> {
    log.lines()
        .filter(|line| is_fatal(line))
        .map(str::to_owned)
        .collect()
}

/// The lines of a log that are most likely to say what went wrong.
pub(super) fn explanation(log: &str) -> String {
    const MAX_LINES: usize = 8;
    const MAX_LINE_BYTES: usize = 500;
    let lines = most_severe_lines(log);
    let last = &lines[lines.len().saturating_sub(MAX_LINES)..];
    let quoted: Vec<_> = last
        .iter()
        .map(|line| format!("  | {}", &line[..line.floor_char_boundary(MAX_LINE_BYTES)]))
        .collect();
    quoted.join("\n")
}

/// The fatal lines, or else the errors, or else every line that is not blank.
fn most_severe_lines(log: &str) -> Vec<&str> {
    for is_wanted in [is_fatal, is_error, has_text] {
        let lines: Vec<&str> = log.lines().filter(|line| is_wanted(line)).collect();
        if !lines.is_empty() {
            return lines;
        }
    }
    vec!["(its log is empty)"]
}

fn is_fatal(line: &str) -> bool {
    const STARTS: [&str; 6] = ["Error", "error", "panic", "fatal", "F0", "F1"];
    const MARKS: [&str; 3] = ["command failed", " C | ", "\"level\":\"fatal\""];
    STARTS.iter().any(|start| line.starts_with(start))
        || MARKS.iter().any(|mark| line.contains(mark))
}

/// klog starts a line with its severity and the month.
fn is_error(line: &str) -> bool {
    line.starts_with("E0") || line.starts_with("E1")
}

fn has_text(line: &str) -> bool {
    !line.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fatal_line_is_picked_out_of_the_usage_text() {
        let log = format!(
            "I0101 starting\nError: unknown flag: --nope\n{}",
            "      --flag string   help\n".repeat(50)
        );
        assert_eq!(explanation(&log), "  | Error: unknown flag: --nope");
    }
}
