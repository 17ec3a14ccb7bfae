//! What a scenario's own files spell out. That is never noise, and never a secret.

use std::collections::HashSet;

#[derive(Debug, Default)]
pub(crate) struct Spelled {
    texts: Vec<String>,
    /// Most noise has a word that no file has, which spares a search.
    words: HashSet<String>,
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// Where `part` stands in `text` without being a piece of a longer word.
fn whole_occurrences(text: &str, part: &str) -> impl Iterator<Item = usize> {
    let joins = |left: &str, right: &str| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    let starts = text.match_indices(part).map(|(start, _)| start);
    starts.filter(move |&start| {
        !joins(&text[..start], part) && !joins(part, &text[start + part.len()..])
    })
}

impl Spelled {
    pub fn of(files: impl IntoIterator<Item = String>) -> Self {
        let mut texts = Vec::new();
        for text in files {
            if text.contains(['\\', '\'']) {
                let escapes = [
                    ("\\n", "\n"),
                    ("\\t", "\t"),
                    ("\\\"", "\""),
                    ("\\\\", "\\"),
                    ("''", "'"),
                ];
                let unescaped = escapes
                    .iter()
                    .fold(text.clone(), |it, (from, to)| it.replace(from, to));
                if unescaped != text {
                    texts.push(unescaped);
                }
            }
            texts.push(text);
        }
        let words: HashSet<&str> = texts.iter().flat_map(|text| words_of(text)).collect();
        let words = words.into_iter().map(str::to_owned).collect();
        Self { texts, words }
    }

    /// It goes line by line, since a file indents a value that has several.
    pub fn has(&self, value: &str) -> bool {
        let has_line = |line: &str| line.is_empty() || self.surroundings(line).next().is_some();
        self.has_words_of(value) && value.lines().map(str::trim).all(has_line)
    }

    /// Whether the value could have been put together from the files' words.
    pub fn has_words_of(&self, value: &str) -> bool {
        words_of(value).all(|word| self.words.contains(word))
    }

    /// Whether it stands as the key of a map, and not only in a path.
    pub fn has_key(&self, key: &str) -> bool {
        let is_key = |(before, after): (&str, &str)| {
            !before.ends_with('.') && after.trim_start_matches(['"', '\'']).starts_with(':')
        };
        self.has_words_of(key) && self.surroundings(key).any(is_key)
    }

    /// Whether `value` follows `key`, as in YAML, JSON or a query.
    pub fn has_pair(&self, key: &str, value: &str) -> bool {
        let follows_key = |(before, _): (&str, &str)| {
            before
                .trim_end_matches([':', '=', ' ', '"', '\''])
                .ends_with(key)
        };
        self.has_words_of(value) && self.surroundings(value).any(follows_key)
    }

    /// The text before and after each place where `part` stands.
    fn surroundings<'a>(&'a self, part: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.texts.iter().flat_map(move |text| {
            whole_occurrences(text, part).map(|start| (&text[..start], &text[start + part.len()..]))
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const FILE: &str = r#"
data:
  dns: 10.96.0.10
  motd: |
    first line
    second line
  quoted: "say \"hi\"\nthen go"
  resourceVersion: "7"
absent: .dtaa.x
owners: {.spce: []}
"#;

    fn spelled() -> Spelled {
        Spelled::of([FILE.to_owned()])
    }

    #[rstest]
    #[case("10.96.0.10", true)]
    #[case("10.96.0.1", false)]
    #[case("first line\nsecond line\n", true)]
    #[case("first line\nsecond first", false)]
    #[case("say \"hi\"\nthen go", true)]
    #[case("", true)]
    fn a_value_is_spelled_out_only_whole(#[case] value: &str, #[case] expected: bool) {
        assert_eq!(spelled().has(value), expected);
    }

    #[test]
    fn a_word_in_a_path_is_not_a_key() {
        let are_keys = ["motd", "dtaa", "spce", "line"].map(|key| spelled().has_key(key));
        assert_eq!(are_keys, [true, false, false, false]);
    }

    #[test]
    fn a_pair_is_a_value_after_its_key() {
        let are_pairs = ["7", "10"].map(|value| spelled().has_pair("resourceVersion", value));
        assert_eq!(are_pairs, [true, false]);
    }
}
