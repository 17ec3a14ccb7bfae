//! Text that matches a pattern.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

use crate::support::Locked;

/// A pattern that only Go can compile matches everything here. The server still checks it.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Option<Regex>>>>> =
        LazyLock::new(Mutex::default);
    let known = COMPILED.locked().get(pattern).cloned();
    let regex = known.unwrap_or_else(|| {
        let regex = Arc::new(Regex::new(pattern).ok());
        COMPILED.locked().insert(pattern.to_owned(), regex.clone());
        regex
    });
    Option::as_ref(&regex).is_none_or(|regex| regex.is_match(text))
}

/// A text that matches `pattern`. Each `variant` takes other letters and alternatives. Repetitions
/// go on until there are `length` characters.
pub(super) fn matching(pattern: &str, variant: usize, length: usize) -> Option<String> {
    let hir = regex_syntax::parse(pattern).ok()?;
    let write = |spare| {
        let mut writer = Writer {
            text: String::new(),
            variant,
            spare,
        };
        writer.write(&hir);
        writer.text
    };
    let shortest = write(0).chars().count();
    Some(write(length.saturating_sub(shortest)))
}

struct Writer {
    text: String,
    variant: usize,
    /// How many characters to add beyond the fewest possible.
    spare: usize,
}

/// A bound on what nested counted repetitions can ask for.
const MAX_BYTES: usize = 1 << 16;

impl Writer {
    fn write(&mut self, hir: &Hir) {
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text += &String::from_utf8_lossy(&literal.0),
            HirKind::Class(class) => {
                if let Some(character) = pick(class, self.variant) {
                    self.text.push(character);
                }
            }
            HirKind::Capture(capture) => self.write(&capture.sub),
            HirKind::Concat(parts) => {
                for part in parts {
                    self.write(part);
                }
            }
            HirKind::Alternation(choices) => self.write(&choices[self.variant % choices.len()]),
            HirKind::Repetition(repetition) => self.repeat(repetition),
        }
    }

    /// Writes the required rounds, and then more while there are spare characters.
    fn repeat(&mut self, repetition: &Repetition) {
        for round in 0..repetition.max.unwrap_or(u32::MAX) {
            let is_extra = round >= repetition.min;
            let start = self.text.len();
            let spare_before = self.spare;
            if (is_extra && spare_before == 0) || start > MAX_BYTES {
                break;
            }
            self.write(&repetition.sub);
            let written = self.text[start..].chars().count();
            if written == 0 {
                break;
            }
            if is_extra {
                self.spare = spare_before.saturating_sub(written);
            }
        }
    }
}

/// A character of the class, a readable one if it has any.
fn pick(class: &Class, variant: usize) -> Option<char> {
    let ranges: Vec<_> = match class {
        Class::Unicode(class) => class
            .iter()
            .map(|range| range.start()..=range.end())
            .collect(),
        Class::Bytes(class) => class
            .iter()
            .map(|range| char::from(range.start())..=char::from(range.end()))
            .collect(),
    };
    let readable = ('a'..='z')
        .chain('1'..='9')
        .chain('A'..='Z')
        .chain('!'..='~');
    let fitting: Vec<char> = readable
        .filter(|c| ranges.iter().any(|range| range.contains(c)))
        .collect();
    fitting
        .get(variant % fitting.len().max(1))
        .copied()
        .or(ranges.first().map(|range| *range.start()))
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    pub fn pattern() -> impl Strategy<Value = String> {
        let atom = prop::sample::select(&["a", r"\d", "[A-F]", "[^/]", r"\.", "é", "[-_]"][..])
            .prop_map(String::from);
        atom.prop_recursive(3, 12, 2, |inner| {
            let repeat = prop::sample::select(&["*", "+", "?", "{2}", "{1,3}"][..]);
            prop_oneof![
                (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("{a}{b}")),
                (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a}|{b})")),
                (inner, repeat).prop_map(|(a, repeat)| format!("({a}){repeat}")),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_text_matches(pattern in pattern(), variant in 0..4usize, length in 0..9usize) {
            let pattern = format!("^{pattern}$");
            let text = matching(&pattern, variant, length).unwrap();
            prop_assert!(Regex::new(&pattern).unwrap().is_match(&text), "{text}");
        }
    }

    #[test]
    fn repetitions_make_up_the_length() {
        assert_eq!(matching("^x[0-9]+y$", 0, 6).unwrap(), "x1111y");
    }
}
