//! Replaces what differs between identical runs, and what must stay secret. What the scenario's own
//! files spell out is neither.

mod clock;
mod learnt;
mod objects;
mod own;
mod patterns;
mod secrets;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use regex::Regex;

pub(super) use self::own::{DISTINCT_BYTES, MASKED};
use self::{learnt::Learnt, secrets::SecretFinder};
use super::order;
use crate::{
    model::{KnownNoise, SecretValue},
    record::RunRecord,
    scenario::{Mask, Recording, Scenario, Spelled},
    support::pattern,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Masks {
    spelled: Arc<Spelled>,
    own: Arc<[Mask]>,
    learnt: Arc<Learnt>,
    /// Those of the whole run, in place of those that were learnt in time.
    all_secrets: Option<Arc<SecretFinder>>,
    omits_digests: bool,
    kept: Kept,
    recording: Option<Recording>,
}

/// What still tells texts apart once the noise is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kept {
    #[default]
    All,
    /// For objects that are not shown, and may hold a generated password.
    AllButSecrets,
    /// For what is not shown of a race, where any random word would make every order an outcome.
    SpelledWords,
}

/// Where a text comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// A step's line or an object's field, which may be the scenario's own words.
    Value,
    /// A server's or a program's words.
    Output,
}

impl Masks {
    /// They know of no pass yet: see [`Self::knowing`].
    pub fn of(scenario: &Scenario) -> Self {
        Self {
            spelled: scenario.spelled().clone(),
            own: scenario.masks.clone().into(),
            ..Self::default()
        }
    }

    /// For a text that belongs to no one step, such as a program's log.
    pub fn after(scenario: &Scenario, run: &RunRecord) -> Self {
        let masks = Self::of(scenario).knowing(&run.all_noise());
        masks.hiding(&run.secrets)
    }

    /// The masks for a step or an order that ended with this much known.
    pub fn knowing(&self, noise: &KnownNoise) -> Self {
        Self {
            learnt: Arc::new(Learnt::of(noise)),
            ..self.clone()
        }
    }

    pub fn hiding(&self, secrets: &BTreeSet<SecretValue>) -> Self {
        Self {
            all_secrets: Some(SecretFinder::of(secrets).into()),
            ..self.clone()
        }
    }

    /// For a transcript without its `digest` keys, which the first snapshots of format v1 lack.
    pub fn without_digests(&self) -> Self {
        Self {
            omits_digests: true,
            ..self.clone()
        }
    }

    pub(super) fn wants_digests(&self) -> bool {
        !self.omits_digests
    }

    pub(super) fn recording(&self, recording: Option<Recording>) -> Self {
        Self {
            recording,
            ..self.clone()
        }
    }

    pub(super) fn shows_all(&self) -> bool {
        self.recording == Some(Recording::Full)
    }

    pub(super) fn shows_only_changes(&self) -> bool {
        matches!(
            self.recording,
            Some(Recording::Changes | Recording::Summary)
        )
    }

    pub(super) fn keeping(&self, kept: Kept) -> Self {
        Self {
            kept,
            ..self.clone()
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.without_other_words(self.key(text))
    }

    fn key(&self, text: &str) -> String {
        self.without_noise(&self.without_secrets(text), Source::Value)
    }

    fn without_other_words(&self, text: String) -> String {
        // A count is as short as this, and nothing random is.
        const MAX_KEPT_BYTES: usize = 2;
        static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"<?[\p{Alphabetic}\p{N}]+"));
        if self.kept != Kept::SpelledWords {
            return text;
        }
        let is_other = |word: &str| {
            word.len() > MAX_KEPT_BYTES
                && !word.starts_with('<')
                && !self.spelled.has_words_of(word)
        };
        patterns::mask_where(&WORD, text, "<word>", is_other)
    }

    /// Masks a message or a program's output, and puts what comes in any order into one.
    pub fn output(&self, text: &str) -> String {
        // Ages first: they are found by their column, which other masks would shift.
        let text = self.without_secrets(&order::mask_ages(text));
        order::normalise(&self.without_other_words(self.without_noise(&text, Source::Output)))
    }

    fn without_noise(&self, text: &str, source: Source) -> String {
        let text = self.without_masked_texts(self.without_masked_values(text));
        let text = self.learnt.mask_names(&text, &self.spelled);
        let text = patterns::mask(text, &self.spelled, source);
        // Again, since the user may have copied a text from the transcript, masks and all.
        self.without_masked_texts(self.learnt.mask_ports_and_host(text, &self.spelled))
    }
}
