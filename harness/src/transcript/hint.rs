//! The `mask` that would cover what differs between two runs of the same steps.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Entry, Masks,
    mask::{DISTINCT_BYTES, MASKED},
    object::{LAST_APPLIED, uncut_fields},
};
use crate::{
    model::{Json, helm},
    record::{Detail, Outcome, StepBody, StepRecord},
    scenario::{Mask, Recording},
};

const MAX_MASKS: usize = 12;

/// What one step showed, masked.
#[derive(Default)]
struct Sight {
    /// The last fields of each, by kind and then by name.
    objects: BTreeMap<String, BTreeMap<String, Entry>>,
    texts: Vec<String>,
}

/// As YAML, or `None` if they differ in a way that no mask covers.
pub(crate) fn mask_for(
    first: &[StepRecord],
    second: &[StepRecord],
    masks: &Masks,
) -> Option<String> {
    // Objects are paired by name, so random names come first.
    let mut patterns = BTreeSet::new();
    for (old, new) in sights(first, masks).iter().zip(&sights(second, masks)) {
        patterns.extend(patterns_for_names(old, new));
    }
    let masks = &masks.with(
        patterns
            .iter()
            .filter_map(|it| it.parse().ok().map(Mask::Text)),
    );
    let pairs = Vec::from_iter(sights(first, masks).into_iter().zip(sights(second, masks)));

    let mut fields = BTreeSet::new();
    let mut covered = BTreeSet::new();
    for (old, new) in &pairs {
        for (kind, path, values) in differing_fields(old, new) {
            fields.insert(format!(
                "{{kind: {}, path: {}}}",
                quoted(kind),
                quoted(path)
            ));
            covered.extend(values.map(Json::text));
        }
    }
    let uncovered = |text: &String| {
        let values = covered.iter().filter(|it| it.len() >= DISTINCT_BYTES);
        values.fold(text.clone(), |text, value| text.replace(value, MASKED))
    };
    for (old, new) in &pairs {
        for (old, new) in old.texts.iter().zip(&new.texts) {
            patterns.extend(patterns_between(&uncovered(old), &uncovered(new)));
        }
    }

    let texts = patterns
        .iter()
        .map(|it| format!("{{text: {}}}", quoted(it)));
    let lines = texts
        .chain(fields)
        .take(MAX_MASKS)
        .map(|mask| format!("\n  - {mask}"));
    let lines = String::from_iter(lines);
    (!lines.is_empty()).then(|| format!("mask:{lines}"))
}

fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    if text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', "''"))
}

fn sights(steps: &[StepRecord], masks: &Masks) -> Vec<Sight> {
    let steps = steps.iter().flat_map(StepRecord::flatten);
    steps
        .filter(|step| step.recording != Some(Recording::None))
        .map(|step| Sight::of(step, masks))
        .collect()
}

impl Sight {
    fn of(step: &StepRecord, masks: &Masks) -> Self {
        let mut sight = Self::default();
        if let StepBody::Race(race) = &step.body {
            if let Some(order) = race.groups.first().map(|group| &group.first) {
                let masks = masks.knowing(&order.noise);
                for object in order.objects.iter().flat_map(|it| &it.object) {
                    sight.add_object(object, &masks);
                }
            }
            return sight;
        }
        let masks = masks.knowing(&step.noise);
        for judged in step.outcomes().iter().filter(|it| it.draw.is_none()) {
            sight.add_outcome(&judged.outcome, &masks);
        }
        sight
    }

    fn add_outcome(&mut self, outcome: &Outcome, masks: &Masks) {
        for object in outcome.objects() {
            self.add_object(&object, masks);
        }
        let mut texts = vec![
            Some(outcome.asked.as_str()),
            outcome.message(),
            outcome.text.as_deref(),
        ];
        if matches!(outcome.detail, Detail::Program { .. }) {
            texts.extend([outcome.stdout(), outcome.stderr()]);
        }
        self.texts.extend(
            texts
                .into_iter()
                .map(|text| masks.output(text.unwrap_or_default())),
        );
    }

    fn add_object(&mut self, object: &Value, masks: &Masks) {
        if !helm::is_record(object) && !matches!(object.kind(), "Event" | "Lease") {
            let of_kind = self.objects.entry(object.kind().to_owned()).or_default();
            of_kind.insert(
                masks.text(&object.namespaced_name()),
                uncut_fields(object, masks),
            );
        }
    }
}

fn patterns_for_names(old: &Sight, new: &Sight) -> Vec<String> {
    let mut patterns = Vec::new();
    for (kind, old) in &old.objects {
        let Some(new) = new.objects.get(kind).filter(|new| new.len() == old.len()) else {
            continue;
        };
        let gone = old.keys().filter(|name| !new.contains_key(*name));
        let come = new.keys().filter(|name| !old.contains_key(*name));
        for (gone, come) in gone.zip(come) {
            // Without the namespace, it also covers the name in labels and references.
            let [gone, come] = [gone, come].map(|name| name.rsplit('/').next().unwrap_or(name));
            patterns.extend(patterns_between(gone, come));
        }
    }
    patterns
}

/// The kind, the path and both values of each.
fn differing_fields<'a>(old: &'a Sight, new: &'a Sight) -> Vec<(&'a str, &'a str, [&'a Value; 2])> {
    let mut found = Vec::new();
    for (kind, objects) in &old.objects {
        for (name, fields) in objects {
            let Some(others) = new.objects.get(kind).and_then(|it| it.get(name)) else {
                continue;
            };
            for (path, value) in fields {
                if let Some(other) = others.get(path)
                    && other != value
                    && !path.ends_with(LAST_APPLIED)
                {
                    found.push((kind.as_str(), path.as_str(), [value, other]));
                }
            }
        }
    }
    found
}

/// A pattern for each word that differs, in lines that are otherwise alike.
fn patterns_between(old: &str, new: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    if old.lines().count() != new.lines().count() {
        return patterns;
    }
    for (old, new) in old.lines().zip(new.lines()).filter(|(old, new)| old != new) {
        let [old, new] = [old, new].map(|line| Vec::from_iter(line.split_whitespace()));
        if old.len() != new.len() {
            continue;
        }
        for index in (0..old.len()).filter(|&index| old[index] != new[index]) {
            let before = index.checked_sub(1).filter(|&it| old[it] == new[it]);
            patterns.push(pattern_for_word(
                before.map(|it| old[it]),
                old[index],
                new[index],
            ));
        }
    }
    patterns
}

fn pattern_for_word(word_before: Option<&str>, old: &str, new: &str) -> String {
    let shared = old
        .bytes()
        .zip(new.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let start = old[..old.floor_char_boundary(shared)].trim_end_matches(char::is_alphanumeric);
    let [old, new] = [old, new].map(|word| &word[start.len()..]);
    let shared = old
        .bytes()
        .rev()
        .zip(new.bytes().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let end =
        old[old.ceil_char_boundary(old.len() - shared)..].trim_start_matches(char::is_alphanumeric);
    let [old, new] = [old, new].map(|word| &word[..word.len() - end.len()]);

    let all =
        |is_allowed: fn(&u8) -> bool| old.as_bytes().iter().chain(new.as_bytes()).all(is_allowed);
    let class = if all(u8::is_ascii_digit) && old.len() < 4 {
        "[0-9]+".to_owned()
    } else if all(u8::is_ascii_alphanumeric) && old.len() == new.len() {
        format!("[0-9A-Za-z]{{{}}}", old.len())
    } else if all(u8::is_ascii_alphanumeric) {
        "[0-9A-Za-z]+".to_owned()
    } else {
        r"\S+".to_owned()
    };
    let escape = |text| regex::escape(text).replace(r"\-", "-");
    let before = match word_before {
        _ if start.contains(char::is_alphanumeric) => String::new(),
        Some(word) => format!(r"{}\s+", escape(word)),
        None => "(?m)^".to_owned(),
    };
    let after = if end.is_empty() && class != r"\S+" {
        r"\b".to_owned()
    } else {
        escape(end)
    };
    format!("{before}{}({class}){after}", escape(start))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;
    use crate::testing::seeded;

    #[rstest]
    #[case("shop-worker-1a2b3c", "shop-worker-1f9e8d", &[r"shop-worker-([0-9A-Za-z]{6})\b"])]
    #[case("it took 9 ms", "it took 12 ms", &[r"took\s+([0-9]+)\b"])]
    #[case("key: \"a/b+c\"", "key: \"x+y/z\"", &[r#"key:\s+"(\S+)""#])]
    #[case("one line", "one line\nand another", &[])]
    fn a_pattern_has_the_words_around_the_difference(
        #[case] old: &str,
        #[case] new: &str,
        #[case] expected: &[&str],
    ) {
        assert_eq!(patterns_between(old, new), expected);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_patterns_make_both_texts_read_alike(
            before in "([a-zé.:(]{1,6}[ -])?",
            old in "[a-zA-Z0-9]{1,12}",
            new in "[a-zA-Z0-9]{1,12}",
            after in "([ .)][a-zü]{1,5})?",
        ) {
            let [old, new] = [old, new].map(|word| format!("{before}{word}{after}"));
            let patterns = patterns_between(&old, &new);
            let masks = Masks::default().with(patterns.iter().map(|it| Mask::Text(it.parse().unwrap())));
            prop_assert_eq!(masks.text(&old), masks.text(&new));
        }
    }
}
