//! What the verbs that start a server have in common.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Keys, check_error_status};
use crate::scenario::{context::Context, source::Problem, yaml::Node};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    /// It answers.
    #[default]
    Up,
    /// Connections are refused.
    Down,
    /// Requests are accepted and never answered.
    Hang,
    /// Every answer is the HTTP error in `status`.
    Error,
    /// Its certificate is not signed by its `caBundle`.
    Untrusted,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::Hang => "hang",
            Self::Error => "error",
            Self::Untrusted => "untrusted",
        })
    }
}

pub(super) const FIXTURE: &str = "fixture";

/// Checks the keys that every fixture has, and makes its addresses available to later steps.
pub(super) fn declare(
    name: &str,
    status: Option<u16>,
    node: &Node,
    cx: &mut Context<'_>,
) -> Result<(), Problem> {
    if !is_dns_label(name) {
        let rule = "a fixture's name is a DNS label: lower-case letters, digits and `-`";
        return Err(node.at("name").problem(rule));
    }
    check_error_status(status, node.at("status"))?;
    cx.define(FIXTURE, name);
    for field in ["url", "host", "port", "caBundle"] {
        cx.define_value(&format!("{name}.{field}"));
    }
    Ok(())
}

fn is_dns_label(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.chars().all(is_allowed)
}

pub(super) fn common_keys(name: &str, state: State, status: Option<u16>) -> Keys {
    Keys::new()
        .value("name", name)
        .unless_default("state", state)
        .optional("status", status)
}
