//! A Secret's value appears only as a digest, unless the scenario's files spell it out.

use std::cmp::Reverse;

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::{Kept, Masks, Source};
use crate::{
    model::{SecretValue, escape},
    transcript::digest::digest,
};

/// A shorter text, such as `true` or `5432`, is in a transcript for other reasons. In base64 and in
/// its Secret it is still hidden.
const MIN_PLAIN_BYTES: usize = 6;
/// A text this long is in another by no accident, even where it runs on from a word or is cut.
const DISTINCT_BYTES: usize = 12;

/// Finds any of many values in a text, in one go.
#[derive(Debug, Default)]
pub(super) struct SecretFinder {
    /// Of the first bytes of each form. `None` if there are no forms.
    starts: Option<AhoCorasick>,
    forms: Vec<Form>,
}

/// One way to write a value.
#[derive(Debug)]
struct Form {
    text: String,
    value: SecretValue,
}

/// As it is, and as JSON, Go's JSON, YAML and a URL quote it.
fn plain_forms(plain: &str) -> Vec<String> {
    let json = Value::from(plain).to_string();
    let json = json[1..json.len() - 1].to_owned();
    let in_go = json
        .replace('&', r"\u0026")
        .replace('<', r"\u003c")
        .replace('>', r"\u003e");
    let in_go_twice = in_go.replace('\\', r"\\").replace('"', "\\\"");
    vec![
        plain.to_owned(),
        json,
        in_go,
        in_go_twice,
        plain.replace('\'', "''"),
        escape(plain),
    ]
}

impl SecretFinder {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a SecretValue>) -> Self {
        let mut forms = Vec::new();
        for value in values {
            let mut texts = vec![value.base64.to_string()];
            if let Some(plain) = value.plain.as_deref().map(str::trim)
                && plain.len() >= MIN_PLAIN_BYTES
            {
                texts.extend(plain_forms(plain));
            }
            texts.retain(|text| !text.is_empty());
            texts.sort();
            texts.dedup();
            forms.extend(texts.into_iter().map(|text| Form {
                text,
                value: value.clone(),
            }));
        }
        let start_of = |form: &Form| form.text.bytes().take(DISTINCT_BYTES).collect::<Vec<_>>();
        let starts = (!forms.is_empty()).then(|| AhoCorasick::new(forms.iter().map(start_of)));
        Self {
            #[expect(
                clippy::expect_used,
                reason = "it fails only past two thousand million states"
            )]
            starts: starts.map(|built| built.expect("a finder for the secrets")),
            forms,
        }
    }

    /// Each form in `text`, with where it starts and ends. One may hold another, and comes first.
    fn find(&self, text: &str) -> Vec<(usize, usize, &Form)> {
        let mut found = Vec::new();
        for start in self
            .starts
            .iter()
            .flat_map(|it| it.find_overlapping_iter(text))
        {
            let form = &self.forms[start.pattern()];
            let end = form.end_in(text, start.start());
            found.extend(end.map(|end| (start.start(), end, form)));
        }
        found.sort_by_key(|(start, end, _)| (*start, Reverse(*end)));
        found
    }
}

impl Form {
    fn end_in(&self, text: &str, start: usize) -> Option<usize> {
        let pairs = text[start..].bytes().zip(self.text.bytes());
        let end = text.floor_char_boundary(start + pairs.take_while(|(a, b)| a == b).count());
        if end - start < self.text.len() {
            // A message cuts a long value short.
            return text[end..].starts_with('…').then_some(end);
        }
        let runs_on = text[..start].ends_with(char::is_alphanumeric)
            || (text[end..].starts_with(char::is_alphanumeric) && !self.text.ends_with('='));
        (self.text.len() >= DISTINCT_BYTES || !runs_on).then_some(end)
    }
}

impl Masks {
    /// What stands for the value. `None` if it is no secret.
    pub(super) fn secret_mask(&self, value: &SecretValue) -> Option<String> {
        let plain = value.plain.as_deref();
        if self.spelled.has(&value.base64) || plain.is_some_and(|it| self.spelled.has(it)) {
            return None;
        }
        if let Some(label) = self.label_of_secret(value) {
            return Some(label);
        }
        if plain.is_some_and(|it| it.starts_with("-----BEGIN ")) {
            return Some("<pem>".to_owned());
        }
        let masked = plain.map(|it| self.without_noise(it, Source::Value));
        Some(match masked.as_deref().map(str::trim) {
            Some("<token>") => "<token>".to_owned(),
            _ if self.kept != Kept::All => "<secret>".to_owned(),
            // Many keys are shaped like a uid, and another key is not noise.
            None | Some("<uid>") => format!("<secret {}>", digest(value.base64.as_bytes())),
            Some(_) => format!("<secret {}>", digest(masked.unwrap_or_default())),
        })
    }

    /// Hides secrets and nothing else.
    pub fn without_secrets(&self, text: &str) -> String {
        let finder = self
            .all_secrets
            .as_deref()
            .unwrap_or_else(|| self.learnt.secrets());
        let mut hidden = String::new();
        let mut done = 0;
        for (start, end, form) in finder.find(text) {
            if start >= done
                && !self.is_a_name(form)
                && let Some(mask) = self.secret_mask(&form.value)
            {
                hidden += &text[done..start];
                hidden += &mask;
                done = end;
            }
        }
        hidden + &text[done..]
    }

    /// A chart puts names such as `shop-db.default` into a Secret beside the password.
    fn is_a_name(&self, form: &Form) -> bool {
        self.spelled
            .has_words_of(&form.text.replace("default", " "))
    }
}
