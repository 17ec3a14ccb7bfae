//! The parser's events, with positions and errors in skewer's terms.

use std::borrow::Cow;

use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, StrInput};

use crate::scenario::source::{Problem, Span};

pub(super) const DASH_STAND_IN: &str = "x";

pub(super) struct Events<'a>(Parser<'a, StrInput<'a>>);

impl<'a> Events<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        // The parser looks ahead, so its own limit would be met before skewer's, which is lower.
        options.flow_nesting_limit = options.simple_key_max_lookahead * 2;
        Self(Parser::new_from_str_with_options(text, options))
    }

    pub fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, Problem> {
        match self.0.next_event() {
            None => Ok(None),
            Some(Ok((event, span))) => {
                let start = offset(&span.start);
                let end = offset(&span.end);
                Ok(Some((event, Span { start, end })))
            }
            Some(Err(error)) => {
                let start = offset(error.marker());
                let end = start + 1;
                Err(Problem::at(Span { start, end }, error.info()))
            }
        }
    }
}

fn offset(marker: &Marker) -> u32 {
    marker.byte_offset().unwrap_or(0) as u32
}

/// Where `text` has what may be a lone dash in a flow collection, as in `[cat, -]`. YAML 1.2
/// forbids that, and kubectl reads it as text.
pub(super) fn possible_lone_dashes(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let dashes = text.match_indices('-').map(|(offset, _)| offset);
    dashes.filter(|&offset| {
        offset > 0
            && matches!(bytes.get(offset + 1), Some(b',' | b']' | b'}'))
            && b" \t\r\n[{,:".contains(&bytes[offset - 1])
    })
}

/// `text` with a letter in place of these dashes, so that it parses and every span stays the same.
pub(super) fn without_dashes(text: &str, offsets: impl IntoIterator<Item = usize>) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for offset in offsets {
        text.to_mut().replace_range(offset..=offset, DASH_STAND_IN);
    }
    text
}
