//! Words as a POSIX shell reads them. Snapshots hold these bytes, so they must not change.

/// The word itself if it needs no quotes, and otherwise in single quotes.
pub(crate) fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=./,:@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A command as one would type it.
pub(crate) fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted: Vec<String> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_words_that_need_it_are_quoted() {
        let words = ["helm", "--set=a.b=1,c=2", "", "it's"];
        assert_eq!(join(words), r"helm --set=a.b=1,c=2 '' 'it'\''s'");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_quoted_word_is_that_word(word in r#"[a'"$`\\ \n;*~#-]{0,8}"#) {
            prop_assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }
    }
}
