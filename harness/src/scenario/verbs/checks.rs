//! Which keys of `expect` make sense for which kinds of verb.

pub(super) const WRITE: &[&str] = &[
    "code", "reason", "message", "warning", "object", "absent", "managers", "owners", "changed",
];
pub(super) const READ: &[&str] = &[
    "code", "reason", "message", "warning", "object", "absent", "managers", "owners",
];
pub(super) const COLLECTION: &[&str] = &[
    "code", "reason", "message", "warning", "object", "absent", "count",
];
pub(super) const RAW: &[&str] = &[
    "code", "reason", "message", "warning", "output", "object", "absent", "managers", "owners",
    "changed", "count",
];
pub(super) const DOCUMENT: &[&str] = &["code", "reason", "message", "output", "object", "absent"];
pub(super) const OBJECT: &[&str] = &["message", "object", "absent", "managers", "owners"];
pub(super) const PROGRAM: &[&str] = &[
    "exit", "message", "warning", "output", "object", "absent", "managers", "owners", "changed",
];
pub(super) const LINES: &[&str] = &["output", "count"];
pub(super) const MESSAGE: &[&str] = &["message"];
pub(super) const MOVE: &[&str] = &[
    "code", "reason", "message", "object", "absent", "changed", "count",
];
pub(super) const ORDERS: &[&str] = &["outcomes", "always", "sometimes"];
pub(super) const NOTHING: &[&str] = &[];
