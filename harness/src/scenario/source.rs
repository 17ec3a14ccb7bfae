//! Users' files as text, and problems that point into them.

use std::{
    fmt, fs,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

pub(crate) const MAX_FILE_BYTES: u64 = 128 << 20;

/// Rendering a line takes many times its size, and a file of JSON may be one line.
const MAX_SHOWN_LINE_BYTES: usize = 4096;
const EXCERPT_CHARS: usize = 40;

/// A file's text, decoded and without a byte-order mark.
#[derive(Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
}

/// Byte offsets into a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            text: text.into(),
        })
    }

    pub fn read(path: &Path) -> Result<Arc<Self>, Problem> {
        Self::read_from(path, fs::File::open(path))
    }

    /// Reads from `reader`. `path` only names the source in messages.
    pub fn read_from(
        path: &Path,
        reader: std::io::Result<impl Read>,
    ) -> Result<Arc<Self>, Problem> {
        let mut bytes = Vec::new();
        let read =
            reader.and_then(|reader| reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display())))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Problem::new(format!(
                "{} is larger than the limit of {limit} MiB",
                path.display()
            ))
            .help("split it into several files"));
        }
        Self::decode(path, bytes)
    }

    fn decode(path: &Path, bytes: Vec<u8>) -> Result<Arc<Self>, Problem> {
        let mut text = decode_text(path, bytes)?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(Self::new(path, text))
    }

    fn range(&self, span: Span) -> Range<usize> {
        let start = self.text.floor_char_boundary(span.start as usize);
        start..self.text.floor_char_boundary(span.end as usize).max(start)
    }

    pub fn slice(&self, span: Span) -> &str {
        &self.text[self.range(span)]
    }

    pub fn line(&self, span: Span) -> usize {
        1 + self.text[..self.range(span).start].matches('\n').count()
    }

    /// Adds the line that `span` starts on, with a caret under the part of the span that is on it.
    fn show<'a>(&'a self, span: Span, group: Group<'a>) -> Group<'a> {
        let range = self.range(span);
        let line_start = self.text[..range.start]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let rest = &self.text[range.start..];
        let rest = &rest[..rest.floor_char_boundary(MAX_SHOWN_LINE_BYTES + 1)];
        let line_end = range.start + rest.find(['\r', '\n']).unwrap_or(rest.len());
        let line = self.line(span);
        let path = self.path.to_string_lossy();
        if line_end - line_start > MAX_SHOWN_LINE_BYTES {
            let column = 1 + self.text[line_start..range.start].chars().count();
            let excerpt: String = self.text[range.start..line_end]
                .chars()
                .take(EXCERPT_CHARS)
                .collect();
            return group
                .element(Origin::path(path).line(line).char_column(column))
                .element(Level::NOTE.message(format!("there the line reads: {excerpt}")));
        }
        let caret = range.start - line_start..range.end.min(line_end) - line_start;
        let snippet = Snippet::source(&self.text[line_start..line_end])
            .line_start(line)
            .path(path)
            .annotation(AnnotationKind::Primary.span(caret));
        group.element(snippet)
    }
}

/// UTF-8, or UTF-16 with a byte-order mark as PowerShell writes it: what kubectl accepts.
pub(super) fn decode_text(path: &Path, bytes: Vec<u8>) -> Result<String, Problem> {
    match bytes.as_slice() {
        [0xff, 0xfe, ..] => decode_utf16(path, &bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] => decode_utf16(path, &bytes, u16::from_be_bytes),
        _ => decode_utf8(path, bytes),
    }
}

fn decode_utf8(path: &Path, bytes: Vec<u8>) -> Result<String, Problem> {
    String::from_utf8(bytes).map_err(|error| {
        let start = error.utf8_error().valid_up_to() as u32;
        let lossy = Source::new(path, String::from_utf8_lossy(error.as_bytes()));
        Problem::at(Span { start, end: start }, "this is not valid UTF-8")
            .help("save the file as UTF-8")
            .within(&lossy)
    })
}

fn decode_utf16(path: &Path, bytes: &[u8], to_unit: fn([u8; 2]) -> u16) -> Result<String, Problem> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(to_unit).collect();
    match String::from_utf16(&units) {
        Ok(text) if odd_byte.is_empty() => Ok(text),
        _ => Err(Problem::new(format!(
            "{} is not valid UTF-16",
            path.display()
        ))),
    }
}

/// Something wrong with a file that the user wrote, or an expectation in it that did not hold.
///
/// It displays as a compiler would show it: file, line, a caret and, where there is one, a fix.
#[derive(Clone)]
pub struct Problem(Box<Details>);

#[derive(Clone)]
struct Details {
    message: String,
    help: Option<String>,
    span: Option<Span>,
    source: Option<Arc<Source>>,
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            message: message.into(),
            help: None,
            span: None,
            source: None,
        }))
    }

    pub(crate) fn at(span: Span, message: impl Into<String>) -> Self {
        Self::new(message).or_at(span)
    }

    /// Names what is unknown, and the closest of the `known` words or else all of them.
    pub(crate) fn unknown<S: AsRef<str>>(
        what: &str,
        word: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let known: Vec<String> = known
            .into_iter()
            .map(|word| word.as_ref().to_owned())
            .collect();
        let distance =
            |other: &str| strsim::damerau_levenshtein(&word.to_lowercase(), &other.to_lowercase());
        let closest = known
            .iter()
            .filter(|other| word.len() < 256 && distance(other) <= (other.len() / 3).max(1))
            .min_by_key(|other| distance(other));
        let problem = Self::new(format!("unknown {what} `{word}`"));
        match closest {
            Some(closest) => problem.help(format!("did you mean `{closest}`?")),
            None if known.is_empty() => problem,
            None => problem.help(format!("expected one of: {}", known.join(", "))),
        }
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Points at `span`, unless the problem already points somewhere more precise.
    pub(crate) fn or_at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    pub(super) fn moved_to(mut self, span: Span) -> Self {
        self.0.span = Some(span);
        self
    }

    /// Says which file the span is in, unless that is already known.
    pub(crate) fn within(mut self, source: &Arc<Source>) -> Self {
        if self.0.span.is_some() {
            self.0.source.get_or_insert_with(|| source.clone());
        }
        self
    }

    pub(crate) fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self.0.help = self.0.help.as_deref().map(reword);
        self
    }

    pub(crate) fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// The cause, without the position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file and the line in it, counted from 1.
    pub fn position(&self) -> Option<(&Path, usize)> {
        let source = self.0.source.as_ref()?;
        Some((&source.path, source.line(self.0.span?)))
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        let Details {
            message,
            help,
            span,
            source,
        } = &*self.0;
        let (headline, more) = message.split_once('\n').unwrap_or((message, ""));
        let mut group = Group::with_title(Level::ERROR.primary_title(headline));
        if let (Some(span), Some(source)) = (span, source) {
            group = source.show(*span, group);
        }
        if !more.is_empty() {
            group = group.element(Level::NOTE.message(more));
        }
        if let Some(help) = help {
            group = group.element(Level::HELP.message(help));
        }
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        renderer.render(&[group])
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

// `unwrap` and `?` in a user's test print Debug, and should show the caret too.
impl fmt::Debug for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Problem {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        let units = || "\u{feff}a: é".encode_utf16();
        let encodings = [
            "\u{feff}a: é".as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in encodings {
            assert_eq!(
                Source::decode(Path::new("a.yaml"), bytes).unwrap().text,
                "a: é"
            );
        }
    }

    #[test]
    fn latin_1_is_refused_at_its_line() {
        let problem =
            Source::decode(Path::new("a.yaml"), b"a: 1\nb: caf\xe9\n".to_vec()).unwrap_err();
        assert_eq!(problem.position(), Some((Path::new("a.yaml"), 2)));
    }

    #[test]
    fn only_an_excerpt_of_a_very_long_line_is_shown() {
        let half = "é".repeat(MAX_SHOWN_LINE_BYTES);
        let source = Source::new("a.json", format!("\n{half}HERE{half}"));
        let start = 1 + half.len() as u32;
        let span = Span {
            start,
            end: start + 4,
        };
        let shown = Problem::at(span, "wrong").within(&source).to_string();
        let expected = ["a.json:2:4097", "reads: HEREé"];
        assert!(expected.iter().all(|it| shown.contains(it)), "{shown}");
        assert!(shown.len() < 400, "{shown}");
    }

    #[test]
    fn an_oversized_file_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
        assert!(
            Source::read(file.path())
                .unwrap_err()
                .message()
                .contains("limit of 128 MiB")
        );
    }
}
