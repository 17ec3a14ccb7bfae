//! Messages and logs. Other reports hide only a Secret's values in them. A page is passed around,
//! so it hides all that a transcript would.

use std::sync::LazyLock;

use regex::Regex;

use super::values::bounded;
use crate::{support::pattern, transcript::Masks};

/// A message quotes only the start or the last lines of an output, and the masks know a key or a
/// token only when it is whole.
static FRAGMENTS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    [
        (r"-----BEGIN [A-Z ]+-----[A-Za-z0-9+/=\s\\-]*…", "<pem>…"),
        (
            r"(?m)(?:^[A-Za-z0-9+/=]+\r?\n)+-----END [A-Z ]+-----",
            "…<pem>",
        ),
        (r"eyJ[A-Za-z0-9_.-]{10,}…", "<token>…"),
    ]
    .map(|(regex, mask)| (pattern(regex), mask))
});

pub(super) fn masked(text: &str, masks: &Masks) -> String {
    // Colours go first, since one in the middle of a token would keep it from the masks.
    let mut text = masks.text(&console::strip_ansi_codes(text));
    for (regex, mask) in &*FRAGMENTS {
        text = regex.replace_all(&text, *mask).into_owned();
    }
    text
}

/// A text that belongs to no scenario, with the masks that need none.
pub(super) fn without_tokens(text: &str) -> String {
    bounded(&masked(text, &Masks::default())).into_owned()
}
