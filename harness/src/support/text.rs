//! Constant patterns, and text that must not run long.

use regex::Regex;

#[expect(
    clippy::expect_used,
    reason = "the patterns are constants, and a test compiles each"
)]
pub(crate) fn pattern(text: &'static str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// `text`, or its first `max_bytes` and an ellipsis.
pub(crate) fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}

/// Such as `1 point` or `2 points`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}
