//! Which keys of `expect` make sense for which kinds of verb.

pub(super) const WRITE: &[&str] = &[
    "code", "reason", "message", "warning", "object", "assert", "absent", "managers", "owners",
    "changed",
];
pub(super) const READ: &[&str] = &[
    "code", "reason", "message", "warning", "object", "assert", "absent", "managers", "owners",
];
pub(super) const COLLECTION: &[&str] = &[
    "code", "reason", "message", "warning", "object", "assert", "absent", "count",
];
pub(super) const RAW: &[&str] = &[
    "code", "reason", "message", "warning", "output", "object", "assert", "absent", "managers",
    "owners", "changed", "count",
];
pub(super) const DOCUMENT: &[&str] = &[
    "code", "reason", "message", "output", "object", "assert", "absent",
];
pub(super) const OBJECT: &[&str] = &[
    "message", "object", "assert", "absent", "managers", "owners",
];
pub(super) const PROGRAM: &[&str] = &[
    "exit", "message", "warning", "output", "object", "assert", "absent", "managers", "owners",
    "changed", "writes",
];
pub(super) const LINES: &[&str] = &["output", "count"];
pub(super) const MESSAGE: &[&str] = &["message"];
pub(super) const MOVE: &[&str] = &[
    "code", "reason", "message", "object", "assert", "absent", "changed", "count",
];
pub(super) const ORDERS: &[&str] = &["outcomes", "always", "sometimes"];
pub(super) const NOTHING: &[&str] = &[];
pub(super) const SELECTED: &[&str] = &["message", "object", "assert", "absent"];
pub(super) const ENDED_PROGRAM: &[&str] =
    &["exit", "message", "output", "object", "assert", "absent"];
pub(super) const QUIET: &[&str] = &["writes", "message", "output", "object", "assert"];
pub(super) const STARTED_PROGRAM: &[&str] = &["exit", "message", "output"];
pub(super) const FINDINGS: &[&str] = &["findings"];
pub(super) const READINESS: &[&str] = &["ready", "message", "output", "object", "assert"];
