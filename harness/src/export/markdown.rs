//! Escapes text, so that Markdown shows it as it is.

/// One line, with all markup escaped.
pub(crate) fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text).chars() {
        if "\\`*_[]<>|&#~".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// One line, with all markup escaped except code between pairs of backticks.
pub(super) fn prose(text: &str) -> String {
    let line = one_line(text);
    if line.matches('`').count() % 2 == 1 {
        return plain(&line);
    }
    let mut escaped = String::new();
    for (index, part) in line.split('`').enumerate() {
        let is_code = index % 2 == 1;
        if !is_code {
            // Word by word, since `plain` would trim the spaces next to the code.
            let words: Vec<_> = part.split(' ').map(plain).collect();
            escaped += &words.join(" ");
        } else if !part.is_empty() {
            escaped += &format!("`{part}`");
        }
    }
    escaped
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A code block, whose fence is longer than any run of backticks in `text`.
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
