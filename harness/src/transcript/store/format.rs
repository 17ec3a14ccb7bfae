//! The text of a snapshot's file.
//!
//! Git may change its line ends, and editors and insta drop white space at its end. So readers
//! ignore both, and a transcript must not depend on either.

/// YAML's mark for the end of a document.
const END: &str = "...\n";

/// `text` as a transcript that a file gives back unchanged. If white space at its end is part of
/// the last value, a line after it protects that.
pub(in crate::transcript) fn sealed(text: &str) -> String {
    // The YAML writer has already escaped those in values.
    let mut text = text.replace('\r', "\\r");
    if text.strip_suffix('\n') != Some(text.trim_end()) {
        text += END;
    }
    text
}

pub(super) fn file_text(transcript: &str) -> String {
    format!("---\nsource: skewer\n---\n{transcript}")
}

/// `None` if the file has no header.
pub(super) fn transcript_in(file: &str) -> Option<String> {
    let text = file.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let (_, body) = text.strip_prefix("---")?.split_once("\n---\n")?;
    Some(format!("{}\n", body.trim_end()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    const AWKWARD: &str = r"(a|\.\.\.|---|\n---\n|: |#|\r\n|[ \t\r\n\x{85}\x{a0}\x{2028}\x{3000}\x{feff}]|\n|\PC){0,8}";

    /// The file as skewer writes it, and as a checkout, an editor or insta may leave it.
    fn variants(transcript: &str) -> [String; 5] {
        let file = file_text(transcript);
        [
            file.replace('\n', "\r\n"),
            format!("\u{feff}{file}"),
            format!("{file}\n \n"),
            format!("{}\n", file_text(transcript.trim_end())),
            file,
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::seeded() })]

        #[test]
        fn any_transcript_reads_back(text in AWKWARD) {
            let transcript = sealed(&text);
            for file in variants(&transcript) {
                prop_assert_eq!(transcript_in(&file), Some(transcript.clone()));
            }
        }

        #[test]
        fn the_last_value_survives_with_all_its_white_space(value in AWKWARD) {
            let steps = json!([{"value": value}]);
            let transcript = sealed(&serde_yaml::to_string(&steps).unwrap());
            for file in variants(&transcript) {
                let read: Value = serde_yaml::from_str(&transcript_in(&file).unwrap()).unwrap();
                prop_assert_eq!(&read, &steps);
            }
        }
    }

    #[test]
    fn a_transcript_that_ends_in_text_is_left_alone() {
        for text in ["a: b\n", "a: |\n  b \n\n  c\n", "a: b...\n", "a: b\n...\n"] {
            assert_eq!(sealed(text), text);
        }
    }
}
