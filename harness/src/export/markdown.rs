//! Text that stays text in Markdown.

pub(crate) fn plain(text: &str) -> String {
    let escape = |c: char| {
        if "\\`*_[]<>|&#~".contains(c) {
            format!("\\{c}")
        } else {
            c.to_string()
        }
    };
    text.split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .map(escape)
        .collect()
}

/// One line, in which only pairs of backticks mean something.
pub(super) fn prose(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.matches('`').count() % 2 == 1 {
        return plain(&line);
    }
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => part.split(' ').map(plain).collect::<Vec<_>>().join(" "),
        _ if part.is_empty() => String::new(),
        _ => format!("`{part}`"),
    };
    line.split('`').enumerate().map(part).collect()
}

pub(crate) fn block(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

/// The destination of a link.
pub(super) fn target(text: &str) -> String {
    use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
    const UNSAFE: &AsciiSet = &CONTROLS
        .add(b' ')
        .add(b'(')
        .add(b')')
        .add(b'<')
        .add(b'>')
        .add(b'\\');
    utf8_percent_encode(text, UNSAFE).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_break_out() {
        assert_eq!(
            prose("a <b>\nsays `<c> | *` so"),
            r"a \<b\> says `<c> | *` so"
        );
        assert_eq!(prose("one ` <b>"), r"one \` \<b\>");
        assert_eq!(block("", "````\n"), "`````\n````\n`````\n");
    }
}
