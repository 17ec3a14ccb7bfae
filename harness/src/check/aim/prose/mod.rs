//! What the old release's descriptions tell its users. They say which objects people have better
//! than a schema does.

mod offered;
mod ruled_out;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub(super) use self::offered::Offer;
use crate::{
    check::schema::{inner, map_values},
    model::{FieldPath, Json, Segment},
    support::pattern,
};

/// One field of the old schema, with its descriptions.
#[derive(Clone, Copy)]
pub(super) struct Prose<'a> {
    schema: &'a Value,
    /// Its own, or else that of the list or map that it is in.
    description: &'a str,
    /// The object that has the field.
    parent: &'a Value,
}

impl<'a> Prose<'a> {
    pub fn at(root: &'a Value, place: &FieldPath) -> Self {
        let root = Self {
            schema: root,
            description: root["description"].text(),
            parent: &Value::Null,
        };
        place.segments().iter().fold(root, Self::inner)
    }

    fn inner(self, segment: &Segment) -> Self {
        let schema = inner(self.schema, segment);
        let own = schema["description"].as_str();
        if matches!(segment, Segment::Field(_)) && map_values(self.schema).is_none() {
            return Self {
                schema,
                description: own.unwrap_or_default(),
                parent: self.schema,
            };
        }
        Self {
            schema,
            description: own.unwrap_or(self.description),
            parent: self.parent,
        }
    }

    fn field(self, name: &str) -> Self {
        self.inner(&Segment::Field(name.to_owned()))
    }

    /// Each on one line. An item of a bulleted list is one too.
    fn sentences(self) -> Vec<String> {
        static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n\s*\n|\n\s*[-*]\s"));
        let mut sentences = Vec::new();
        for paragraph in BREAK.split(self.description) {
            let words: Vec<&str> = paragraph.split_whitespace().collect();
            let is_last = |word: &&str| {
                word.ends_with('.') && !word.ends_with(".g.") && !word.ends_with("i.e.")
            };
            sentences.extend(words.split_inclusive(is_last).map(|it| it.join(" ")));
        }
        sentences
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sentences_end_at_full_stops_paragraphs_and_bullets() {
        let schema = json!({"description": "A size, e.g. 1.5\nor 2. Or none\n\nMore:\n - a\n - b"});
        assert_eq!(
            Prose::at(&schema, &FieldPath::default()).sentences(),
            ["A size, e.g. 1.5 or 2.", "Or none", "More:", "a", "b"]
        );
    }

    #[test]
    fn an_item_is_described_by_its_list_and_a_field_only_by_itself() {
        let list = json!({"description": "Of the list.", "items": {"properties": {"a": {}}}});
        let root = json!({"properties": {"list": list}});
        let at = |place: &str| Prose::at(&root, &place.parse().unwrap()).description;
        assert_eq!([at(".list[0]"), at(".list[0].a")], ["Of the list.", ""]);
    }
}
