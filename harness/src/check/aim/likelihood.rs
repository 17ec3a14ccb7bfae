//! Whether anybody has the object, or makes the edit, that shows a change.

use serde_json::Value;

use super::{far_fetched, witness::Question};
use crate::check::schema::{UNIONS, properties};

/// Likeliest first. A text is a sentence of the old release's descriptions.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::check) enum Likelihood {
    Offered(String),
    #[default]
    Plausible,
    RuledOut(String),
    FarFetched,
}

impl Likelihood {
    pub(super) fn far_fetched_if(is_far_fetched: bool) -> Self {
        if is_far_fetched {
            Self::FarFetched
        } else {
            Self::Plausible
        }
    }

    pub(super) fn of_value(value: &Value, question: &Question<'_>) -> Self {
        if let Some(offer) = question.offers.iter().find(|it| it.value == *value) {
            return Self::Offered(offer.sentence.clone());
        }
        let ties_fields = question.rule.is_some() || UNIONS.contains(&question.breaks);
        if ties_fields && value.is_object() {
            let hints = question.own_hints();
            let names = properties(question.old).map(|(name, _)| name.as_str());
            let tied: Vec<&str> = names.filter(|it| hints.names(it)).collect();
            if let Some(sentence) = question.prose.against_choice(value, &tied) {
                return Self::RuledOut(sentence);
            }
        }
        Self::far_fetched_if(far_fetched::value(value, question))
    }

    /// What is edited to what does not matter: the field can no longer be edited.
    pub(super) fn of_edit(before: &Value, after: &Value, question: &Question<'_>) -> Self {
        let sentence = question.prose.against_edit(before, after);
        sentence.map_or(Self::Plausible, Self::RuledOut)
    }
}
