//! The values that a description offers: its examples, its default, and numbers with a meaning.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Prose;
use crate::{
    check::{generate::flaws, schema::properties},
    model::Json,
    support::pattern,
};

/// A word in quotes, or a number with a unit. One with a blank or a placeholder is seldom a value.
macro_rules! word {
    () => {
        r#"(?:["'`]+[^\s"'`<>{}$]+["'`]+|\b[0-9]+[a-zA-Z]\w*)"#
    };
}

macro_rules! number {
    () => {
        r#"["'`]?(?<number>-?[0-9]+|zero|negative)["'`]?"#
    };
}

pub(in crate::check::aim) struct Offer {
    pub value: Value,
    pub sentence: String,
}

impl Prose<'_> {
    /// `new` tells a list of values from a list of other words, by taking one of them.
    pub fn offers(self, new: &Value) -> Vec<Offer> {
        static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\b(?:invalid|unsupported|reserved|forbidden|disallowed|reject|error|except",
                r"|cannot|can't|(?:must|may|should|do) not|non-|no longer",
                r"|not (?:yet |currently |be |a )?(?:allowed|valid|supported|permitted|accepted))",
            ))
        });
        let mut offers = Vec::new();
        for sentence in self.sentences() {
            if FORBIDS.is_match(&sentence) {
                continue;
            }
            let values = match self.schema["type"].text() {
                "integer" | "number" => numbers_in(&sentence),
                "string" => self.words_in(&sentence, new),
                _ => Vec::new(),
            };
            offers.extend(values.into_iter().map(|value| Offer {
                value,
                sentence: sentence.clone(),
            }));
        }
        offers
    }

    fn words_in(self, sentence: &str, new: &Value) -> Vec<Value> {
        static LIST: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?<cue>(?i:e\.g\.|examples?|such as|defaults?(?: value)?(?: to| is)?)[,:]? )?",
                concat!("(?<list>", word!()),
                concat!(
                    r"(?:(?: \(default\))?(?:\s*[,|/]\s*|,? (?:or|and) )",
                    word!(),
                    ")*)"
                ),
            ))
        });
        static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(word!()));
        let mut words = Vec::new();
        for found in LIST.captures_iter(sentence) {
            let listed = WORD.find_iter(&found["list"]);
            let listed = listed.map(|it| it.as_str().trim_matches(['"', '\'', '`']));
            let listed: Vec<Value> = listed
                .filter(|it| !self.is_a_field(it))
                .map(Value::from)
                .collect();
            let is_still_taken = |word: &Value| flaws(new, word, None).is_empty();
            if found.name("cue").is_some() || listed.iter().any(is_still_taken) {
                words.extend(listed);
            }
        }
        words
    }

    /// Descriptions quote the names of fields as they do values.
    fn is_a_field(self, word: &str) -> bool {
        let is_path = ["metadata.", "spec.", "status."]
            .iter()
            .any(|it| word.trim_start_matches('.').starts_with(it));
        is_path || properties(self.parent).any(|(name, _)| name.eq_ignore_ascii_case(word))
    }
}

fn numbers_in(sentence: &str) -> Vec<Value> {
    static MENTIONS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            concat!(
                r"(?i)\b(?:set(?:ting)?(?: \w+){0,2} to|values? (?:of|is)|use|if|when|between",
                r"|defaults?(?: value)?(?: to| is|:))(?: a)? ",
                number!(),
                r"(?:[\s,;)]|\.?$)",
            ),
            concat!(r"(?i)\bbetween \S+ and ", number!(), r"(?:[\s,;)]|\.?$)"),
            concat!(
                r"(?i)(?:^|[\s(])",
                number!(),
                r"(?: values?| numbers?)? (?:means?|disables?|indicates?|implies",
                r"|(?:to|will) disable|for (?:no|unlimited))\b",
            ),
        ]
        .map(pattern)
    });
    let found = MENTIONS.iter().flat_map(|it| it.captures_iter(sentence));
    let number = |found: regex::Captures<'_>| match found["number"].to_lowercase().as_str() {
        "zero" => Some(0),
        "negative" => Some(-1),
        digits => digits.parse::<i64>().ok(),
    };
    found.filter_map(number).map(Value::from).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn offered(kind: &str, description: &str) -> Value {
        let field = json!({"type": kind, "description": description});
        let root = json!({"properties": {"f": field, "other": {}}});
        let offers = Prose::at(&root, &".f".parse().unwrap()).offers(&json!({"enum": ["On"]}));
        offers.into_iter().map(|it| it.value).collect()
    }

    #[rstest]
    #[case("Set it to -1 for no limit.", json!([-1, -1]))]
    #[case("A count. 0 means that there is none.", json!([0]))]
    #[case("If zero, none are kept. Defaults to 5.", json!([0, 5]))]
    #[case("A negative value disables it.", json!([-1]))]
    #[case("It is between 0 and 100.", json!([0, 100]))]
    #[case("Defaults to 1.5 times the size, or to 10%.", json!([]))]
    #[case("It must be greater than 0. See RFC 3986.", json!([]))]
    #[case("A value of 0 is invalid. If negative, it is an error.", json!([]))]
    fn a_number_is_offered_with_a_meaning(#[case] description: &str, #[case] expected: Value) {
        assert_eq!(offered("integer", description), expected);
    }

    #[rstest]
    #[case(r#"Either "On", "Off", or "Auto"."#, json!(["On", "Off", "Auto"]))]
    #[case("`On` (default) or `Off`.", json!(["On", "Off"]))]
    #[case("An image, e.g. `host:5000/app`.", json!(["host:5000/app"]))]
    #[case("If unset, it defaults to 604800s (a week).", json!(["604800s"]))]
    #[case("It is passed to `mount` or `umount`.", json!([]))]
    #[case("Defaults to `other`, or else to `.metadata.name`.", json!([]))]
    #[case("Defaults to `<name>-svc`.", json!([]))]
    #[case("`On` and `Off` are not yet supported.", json!([]))]
    #[case("The user's or the team's name.", json!([]))]
    fn a_word_is_offered_as_an_example_or_among_values(
        #[case] description: &str,
        #[case] expected: Value,
    ) {
        assert_eq!(offered("string", description), expected);
    }
}
