//! The sentence, if there is one, that told users not to write an object or make an edit. Each
//! function judges that one object, so a new rule that forbids more than the sentence did is still
//! shown by another.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Prose;
use crate::{
    check::schema::{is_container, properties},
    support::pattern,
};

/// After these a sentence holds only in some cases.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:if|when|while|unless|until|except|either|one of|or|for|not required)\b")
});

impl Prose<'_> {
    /// Against leaving the field out.
    pub fn against_absence(self) -> Option<String> {
        static REQUIRED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)^(?:required|mandatory)(?:[.:]|$)",
                r"|\b(?:field|it|this) (?:is (?:required|mandatory)|must be (?:set|specified))\.?$",
            ))
        });
        let mut sentences = self.sentences().into_iter();
        sentences.find(|it| REQUIRED.is_match(it) && !CONDITION.is_match(it))
    }

    /// Against the edit. A controller often completes a reference that is called immutable, so only
    /// a scalar that was set counts.
    pub fn against_edit(self, before: &Value, after: &Value) -> Option<String> {
        static FROZEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)(?:^|\b(?:is|are) )immutable\b",
                r"|\b(?:cannot|can't|can not|must not|may not) be (?:changed|updated|modified)",
            ))
        });
        if !is_container(self.schema) {
            let mut sentences = self.sentences().into_iter();
            return sentences.find(|it| FROZEN.is_match(it) && !CONDITION.is_match(it));
        }
        let mut changed = properties(self.schema).filter(|(name, _)| before[name] != after[name]);
        match (changed.next(), changed.next()) {
            (Some((name, _)), None) if !before[name].is_null() => {
                self.field(name).against_edit(&before[name], &after[name])
            }
            _ => None,
        }
    }

    /// Against an object that has this choice of the `fields`, which a rule or a union ties together.
    pub fn against_choice(self, object: &Value, fields: &[&str]) -> Option<String> {
        let owners = fields.iter().copied().map(Some).chain([None]);
        owners.into_iter().find_map(|owner| {
            let prose = owner.map_or(self, |name| self.field(name));
            prose.sentences().into_iter().find(|text| {
                let sentence = Sentence {
                    text,
                    owner,
                    fields,
                    object,
                };
                sentence.has_too_many_or_few() || sentence.has_a_field_out_of_turn()
            })
        })
    }
}

/// One sentence, held against one object.
struct Sentence<'a> {
    text: &'a str,
    /// The field that it describes, if not the object.
    owner: Option<&'a str>,
    fields: &'a [&'a str],
    object: &'a Value,
}

impl Sentence<'_> {
    fn mentions(&self, word: &str) -> bool {
        let mut words = self
            .text
            .split(|it: char| !it.is_alphanumeric() && it != '_');
        !word.is_empty() && words.any(|it| it.eq_ignore_ascii_case(word))
    }

    fn is_set(&self, field: &str) -> bool {
        self.object.get(field).is_some_and(|it| *it != false)
    }

    /// As in "only one of a and b", or "at least one of a and b".
    fn has_too_many_or_few(&self) -> bool {
        static AT_MOST_ONE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\b(?:only|exactly|at most) one (?:of|field|member)|mutually exclusive|not both",
                r"|\b(?:cannot|must not) be (?:used|set|specified|combined) (?:together|with)",
            ))
        });
        static AT_LEAST_ONE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\b(?:exactly|at least) one (?:of|field|member)",
                r"|\b(?:either|one of) .* (?:must be (?:set|specified|provided)|is required)",
            ))
        });
        let is_named = |field: &&str| self.mentions(field) || self.owner == Some(field);
        let mut named: Vec<&str> = self.fields.iter().copied().filter(is_named).collect();
        // An object's own description may speak of "its fields".
        if named.is_empty() {
            named = self.fields.to_vec();
        }
        match named.iter().filter(|it| self.is_set(it)).count() {
            0 => named.len() > 1 && AT_LEAST_ONE.is_match(self.text),
            1 => false,
            _ => AT_MOST_ONE.is_match(self.text),
        }
    }

    /// As in "required if type is A", or "only valid if type is A". Of a field that is "only used"
    /// then, users may expect that it is ignored.
    fn has_a_field_out_of_turn(&self) -> bool {
        static NEEDED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)(?:^|\b(?:is|are|and) )(?:required|mandatory) (?:only )?(?:if|when|for)\b",
                r"|\bmust be (?:set|specified|provided) (?:if|when|for)\b",
            ))
        });
        static ALLOWED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\bonly (?:valid|supported|allowed|be (?:set|specified)) (?:if|when|for|with)\b",
                r"|\b(?:valid|supported|allowed) only (?:if|when|for|with)\b",
            ))
        });
        let Some(owner) = self.owner else {
            return false;
        };
        let others = || self.fields.iter().filter(|it| **it != owner);
        let is_the_case = others().any(|field| match &self.object[field] {
            Value::Null | Value::Bool(false) => false,
            value => self.mentions(value.as_str().unwrap_or(field)) || self.names_a_value_in(value),
        });
        if !self.is_set(owner) {
            return is_the_case && NEEDED.is_match(self.text);
        }
        !is_the_case && others().any(|it| self.mentions(it)) && ALLOWED.is_match(self.text)
    }

    fn names_a_value_in(&self, value: &Value) -> bool {
        let inside = value.as_object().into_iter().flat_map(|it| it.values());
        inside.filter_map(Value::as_str).any(|it| self.mentions(it))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::model::FieldPath;

    fn with_left(description: &str) -> Value {
        let left = json!({"type": "string", "description": description});
        json!({"type": "object", "properties": {"left": left, "right": {}, "type": {}}})
    }

    fn root(schema: &Value) -> Prose<'_> {
        Prose::at(schema, &FieldPath::default())
    }

    #[rstest]
    #[case("Only one of `left` or `right` may be set.", json!({"left": 1, "right": 1}), true)]
    #[case("Only one of `left` or `right` may be set.", json!({}), false)]
    #[case("Only one of `left` or `right` may be set.", json!({"left": 1, "type": "Near"}), false)]
    #[case("It is mutually exclusive with Right.", json!({"left": 1, "right": 1}), true)]
    #[case("It is mutually exclusive with Up.", json!({"left": 1, "right": 1}), false)]
    #[case("At least one of left and right must be set.", json!({}), true)]
    #[case("At least one of left and right must be set.", json!({"left": 1, "right": 1}), false)]
    #[case("At least one of its items must match.", json!({}), false)]
    #[case("Required when type is Near.", json!({"type": "Near"}), true)]
    #[case("Required when type is Near.", json!({"type": "Far"}), false)]
    #[case("It is not required when type is Near.", json!({"type": "Near"}), false)]
    #[case("Only valid when type is Near.", json!({"left": 1, "type": "Far"}), true)]
    #[case("Only valid when type is Near or Far.", json!({"left": 1, "type": "Far"}), false)]
    #[case("Only used when type is Near.", json!({"left": 1, "type": "Far"}), false)]
    #[case("Only supported for volumes.", json!({"left": 1, "type": "Far"}), false)]
    #[case("It takes precedence over right.", json!({"left": 1, "right": 1}), false)]
    fn a_sentence_rules_out_only_what_it_says(
        #[case] description: &str,
        #[case] object: Value,
        #[case] is_ruled_out: bool,
    ) {
        let schema = with_left(description);
        let found = root(&schema).against_choice(&object, &["left", "right", "type"]);
        assert_eq!(found.as_deref(), is_ruled_out.then_some(description));
    }

    #[rstest]
    #[case("A name. Required.", true)]
    #[case("This field is required.", true)]
    #[case("Required if there is no port.", false)]
    #[case("For TLS it is required.", false)]
    #[case("The number of votes that is required.", false)]
    fn a_field_is_required_only_without_a_condition(#[case] text: &str, #[case] expected: bool) {
        let found = root(&with_left(text)).field("left").against_absence();
        assert_eq!(found.is_some(), expected);
    }

    #[rstest]
    #[case("This field is immutable.", json!({"left": "a"}), json!({"left": "b"}), true)]
    #[case("It cannot be changed once set.", json!({"left": "a"}), json!({}), true)]
    #[case("This field is immutable.", json!({}), json!({"left": "b"}), false)]
    #[case("This field is immutable.", json!({"right": "a"}), json!({"right": "b"}), false)]
    #[case("It cannot be changed while it runs.", json!({"left": "a"}), json!({"left": "b"}), false)]
    #[case("The name of an immutable Secret.", json!({"left": "a"}), json!({"left": "b"}), false)]
    fn only_a_scalar_that_was_set_is_frozen(
        #[case] description: &str,
        #[case] before: Value,
        #[case] after: Value,
        #[case] expected: bool,
    ) {
        let mut schema = with_left(description);
        schema["description"] = "This field is immutable.".into();
        assert_eq!(
            root(&schema).against_edit(&before, &after).is_some(),
            expected
        );
    }
}
