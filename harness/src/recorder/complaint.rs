//! The words of a failure that a replay can be expected to say again. No I/O.

use std::{cmp::Reverse, sync::LazyLock};

use indexmap::IndexSet;
use regex::{Captures, Regex};

use crate::support::pattern;

/// Stands for what will differ in a replay.
const GAP: &str = "\0";
const MAX_LINES: usize = 5;
const MAX_PIECE_BYTES: usize = 300;
/// A shorter piece between two gaps is punctuation.
const MIN_PIECE_BYTES: usize = 8;
/// kubectl follows a conflict with a page of advice.
const ADVICE: &str = "Please review the fields above";

/// Pieces of `stderr`, without the `paths` that a replay has other names for, and without what
/// `mask` replaces.
pub(super) fn pieces(stderr: &str, paths: &[String], mask: impl Fn(&str) -> String) -> Vec<String> {
    static WORD_WITH_GAP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[^\s"']*\x00[^\s"']*"#));
    static MASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"<[^<>]+>"));
    static QUOTED_OBJECT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(\{\\?"|map\[).{200,}[\]}]""#));
    // Warnings, log lines, and the patches and objects that kubectl quotes.
    static ASIDE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?i:warning)|^[IWE]\d{4} |^(time=\S+ )?level=|^&?\{|^to:$"));

    let mut paths = paths.to_vec();
    paths.sort_by_key(|path| Reverse(path.len()));
    let mut text = stderr.split(ADVICE).next().unwrap_or_default().to_owned();
    for path in paths.iter().filter(|path| path.len() > 1) {
        text = text.replace(path, GAP);
    }
    let lines = text.lines().map(str::trim);
    let text = Vec::from_iter(lines.filter(|it| !ASIDE.is_match(it))).join("\n");
    let text = QUOTED_OBJECT.replace_all(&text, GAP);
    let masked = mask(&WORD_WITH_GAP.replace_all(&text, GAP));
    let masked = MASK.replace_all(&masked, |found: &Captures<'_>| {
        let is_own_word = stderr.contains(&found[0]);
        if is_own_word { &found[0] } else { GAP }.to_owned()
    });

    let mut lines = Vec::from_iter(IndexSet::<&str>::from_iter(masked.lines()));
    lines.retain(|line| !line.is_empty());
    if lines.len() > MAX_LINES {
        lines.drain(MAX_LINES - 1..lines.len() - 1);
    }
    let pieces = lines.into_iter().flat_map(pieces_of_line);
    Vec::from_iter(IndexSet::<String>::from_iter(pieces))
}

fn pieces_of_line(line: &str) -> Vec<String> {
    if !line.contains(GAP) {
        return vec![end_of(line)];
    }
    let pieces = line.split(GAP);
    let pieces = pieces.map(|it| it.trim_matches([' ', '"', '\'', ':', ',']));
    pieces
        .filter(|it| it.len() >= MIN_PIECE_BYTES)
        .map(end_of)
        .collect()
}

/// Go puts the cause of an error last.
fn end_of(text: &str) -> String {
    let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_PIECE_BYTES));
    match text[start..].split_once(' ') {
        Some((_, words)) if start > 0 && !words.is_empty() => words.to_owned(),
        _ => text[start..].to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::warnings("Warning: old\nE0102 03:04 retrying\nerror: no\nerror: no\n", &["error: no"])]
    #[case::advice("error: conflict: .a\nPlease review the fields above--they\n* If", &["error: conflict: .a"])]
    #[case::moved_file(
        r#"error when creating "dir/a b.yaml": got <nil>"#,
        &["error when creating", "got <nil>"]
    )]
    #[case::noise("pods \"web-x7k2p\" is forbidden", &["pods \"web-", "is forbidden"])]
    #[case::many("1\n2\n3\n4\n5\n6\n7", &["1", "2", "3", "4", "7"])]
    #[case::silence("", &[])]
    fn only_what_will_be_said_again_is_kept(#[case] stderr: &str, #[case] expected: &[&str]) {
        let mask = |text: &str| text.replace("x7k2p", "<suffix>");
        assert_eq!(pieces(stderr, &["a b.yaml".to_owned()], mask), expected);
    }

    #[test]
    fn an_object_that_is_quoted_whole_is_left_out() {
        let object = r#"\"a\":{},"#.repeat(50);
        let stderr = format!(r#"Invalid value: "{{{object}}}": cannot unmarshal"#);
        let expected = ["Invalid value", "cannot unmarshal"];
        assert_eq!(pieces(&stderr, &[], str::to_owned), expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn each_piece_was_said(stderr in "([a-cé<>\" :\n]|moved){0,500}") {
            for piece in pieces(&stderr, &["moved".to_owned()], str::to_owned) {
                prop_assert!(!piece.is_empty() && stderr.contains(&piece));
                prop_assert!(!piece.contains("moved"));
            }
        }
    }
}
