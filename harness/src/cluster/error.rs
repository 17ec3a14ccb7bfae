//! Why a cluster could not be had, and the log lines that say so.

use std::{io, sync::Arc};

use super::kind::DockerError;
use crate::{api::ApiError, support::pki::PkiError, tools::ToolError};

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
    #[error(transparent)]
    Reach(ApiError),
    #[error(transparent)]
    Docker(#[from] DockerError),
    #[error("interrupted")]
    Interrupted,
}

/// The lines of a log that are most likely to say what went wrong.
pub(super) fn explanation(log: &str) -> String {
    const SHOWN: usize = 8;
    let is_fatal = |line: &&str| {
        ["Error", "error", "panic", "fatal", "F0", "F1"]
            .iter()
            .any(|start| line.starts_with(start))
            || ["command failed", " C | ", "\"level\":\"fatal\""]
                .iter()
                .any(|mark| line.contains(mark))
    };
    let is_error = |line: &&str| line.starts_with("E0") || line.starts_with("E1");
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let choices = [
        lines.iter().copied().filter(is_fatal).collect(),
        lines.iter().copied().filter(is_error).collect(),
        lines,
    ];
    let chosen: Vec<&str> = choices
        .into_iter()
        .find(|lines: &Vec<&str>| !lines.is_empty())
        .unwrap_or(vec!["(its log is empty)"]);
    let last = chosen[chosen.len().saturating_sub(SHOWN)..].iter();
    last.map(|line| format!("  | {}", &line[..line.floor_char_boundary(500)]))
        .collect::<Vec<_>>()
        .join("\n")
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
