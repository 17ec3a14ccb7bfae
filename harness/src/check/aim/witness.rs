//! Searches for the values, and the edits, that the old schema accepts and the new one refuses.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Likelihood, far_fetched,
    prose::{Offer, Prose},
};
use crate::{
    check::{
        generate::{Builder, Hints, Sampler, cel, flaws, of_length, patterns, plain, sized},
        schema::{RULES, UNIONS, count, is_container, list_keys, properties},
    },
    model::Json,
};

/// How many values each of two samplers draws, and how many it varies.
const DRAWS: usize = 100;
/// How many candidates the server gets: of those foreseen to be refused, of those that cannot be
/// foreseen, and of those foreseen to pass.
const LIKELY: usize = 2;
const UNFORESEEN: usize = 12;
const UNLIKELY: usize = 3;
/// How many more are kept, in case some fit in no valid object.
const SPARE: usize = 6;

/// Which value breaks one keyword or rule of the new schema?
pub(super) struct Question<'a> {
    pub old: &'a Value,
    pub new: &'a Value,
    /// The keyword, or the source of the rule.
    pub breaks: &'a str,
    pub rule: Option<&'a Value>,
    pub prose: Prose<'a>,
    pub offers: Vec<Offer>,
    /// Whether it is deeper than `spec`.
    pub is_nested: bool,
}

pub(super) struct Found<T> {
    /// Best first.
    pub candidates: Vec<T>,
    /// How many of them are worth sending.
    pub wanted: usize,
    /// Whether they are all that the old schema accepts.
    pub is_exhaustive: bool,
}

impl<T> Found<T> {
    fn best(mut candidates: Vec<T>, wanted: usize) -> Self {
        candidates.truncate(wanted + SPARE);
        Self {
            candidates,
            wanted,
            is_exhaustive: false,
        }
    }
}

impl Question<'_> {
    /// If it is foreseen to be the answer, how many other flaws it has.
    fn answered_by(&self, value: &Value, before: Option<&Value>) -> Option<usize> {
        let found = flaws(self.new, value, before);

        let answers = found
            .iter()
            .any(|it| it.breaks == self.breaks && it.at.segments().is_empty());
        answers.then(|| found.len() - 1)
    }

    pub fn is_answered_by(&self, value: &Value) -> bool {
        self.answered_by(value, None).is_some()
    }

    fn is_unforeseen(&self, value: &Value, before: Option<&Value>) -> bool {
        match self.rule {
            Some(rule) => cel::holds(rule, self.new, value, before).is_none(),
            None => matches!(self.breaks, "format" | "pattern"),
        }
    }

    /// Those of the keyword or rule alone.
    pub fn own_hints(&self) -> Hints {
        let narrow = match self.rule {
            Some(rule) => json!({RULES: [rule]}),
            None => json!({self.breaks: self.new[self.breaks]}),
        };
        Hints::of([&narrow])
    }

    /// One turns only on the new rule, and one on all that the schemas say.
    fn samplers<'s>(&self) -> [Sampler<'s>; 2] {
        [self.own_hints(), Hints::of([self.old, self.new])].map(Sampler::new)
    }

    /// Distinct values that the old schema is foreseen to accept.
    fn valid_values(&self) -> Vec<Value> {
        let is_valid = |value: &Value| flaws(self.old, value, None).is_empty();
        let mut values = self.at_the_bound();
        values.push(plain(self.old, 0));
        // Nothing that is drawn would be larger than a bound.
        let is_settled = !values[..values.len() - 1].is_empty() && self.breaks.starts_with("max");
        for mut sampler in self.samplers().into_iter().filter(|_| !is_settled) {
            if !is_container(self.old) {
                values.extend_from_slice(sampler.pool(self.old));
                continue;
            }
            let start = plain(self.old, 0);
            let mut walked = start.clone();
            for step in 0..DRAWS {
                values.push(sampler.draw(self.old));
                let next = sampler.vary(self.old, if step % 5 == 0 { &start } else { &walked });
                if is_valid(&next) {
                    walked = next.clone();
                    values.push(next);
                }
            }
        }
        values.extend(self.offers.iter().map(|it| it.value.clone()));
        let mut seen = HashSet::new();
        values.retain(|value| seen.insert(value.to_string()) && is_valid(value));
        values
    }

    /// What follows from the keyword itself.
    fn at_the_bound(&self) -> Vec<Value> {
        let (old, key) = (self.old, self.breaks);
        let beyond = count(self.new, key).and_then(|bound| match key.starts_with("min") {
            true => bound.checked_sub(1),
            false => bound.checked_add(1),
        });
        match key {
            "minLength" | "maxLength" => Vec::from_iter(beyond.and_then(|it| of_length(old, it))),
            "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
                Vec::from_iter(beyond.map(|size| with_members(old, size)))
            }
            "pattern" => {
                let shortest = count(old, "minLength").unwrap_or(0).max(1);
                let text = patterns::only_in_old(old[key].text(), self.new[key].text(), shortest);
                Vec::from_iter(text.map(Value::from))
            }
            "nullable" => vec![Value::Null],
            _ => {
                let branches = old["oneOf"].items().len().max(old["anyOf"].items().len());
                (0..branches)
                    .map(|it| Builder::variant(it).build(old))
                    .collect()
            }
        }
    }
}

pub(super) fn values(question: &Question<'_>) -> Found<Value> {
    let values = question.valid_values();
    let mut likely = Vec::new();
    for value in &values {
        if let Some(other_flaws) = question.answered_by(value, None) {
            let size = if is_container(question.old) {
                value.to_string().len()
            } else {
                0
            };
            let likelihood = Likelihood::of_value(value, question);
            likely.push(((likelihood, other_flaws, size), value.clone()));
        }
    }
    if !likely.is_empty() {
        likely.sort_by(|(one, _), (other, _)| one.cmp(other));
        let wanted = match question.rule {
            Some(_) => LIKELY,
            None if UNIONS.contains(&question.breaks) => LIKELY * 2,
            None => 1,
        };
        return Found::best(likely.into_iter().map(|(_, value)| value).collect(), wanted);
    }
    let is_finite = question.old["enum"].is_array() || question.old["type"] == "boolean";
    if is_finite && !is_container(question.old) && values.len() <= UNFORESEEN * 2 {
        return Found {
            wanted: values.len(),
            is_exhaustive: !values.is_empty(),
            candidates: values,
        };
    }
    let (unforeseen, unlikely): (Vec<_>, Vec<_>) = values
        .into_iter()
        .partition(|it| question.is_unforeseen(it, None));
    if unforeseen.is_empty() {
        Found::best(unlikely, UNLIKELY)
    } else {
        Found::best(unforeseen, UNFORESEEN)
    }
}

/// Each is a value, and what it is changed to.
pub(super) fn edits(question: &Question<'_>) -> Found<(Value, Value)> {
    let values = question.valid_values();
    let first = &values[..values.len().min(UNFORESEEN)];
    let mut pairs = Vec::new();
    for before in first {
        pairs.extend(first.iter().map(|after| (before.clone(), after.clone())));
    }
    if is_container(question.old) {
        let [mut sampler, _] = question.samplers();
        for before in values.iter().cycle().take(DRAWS * 2) {
            pairs.push((before.clone(), sampler.vary(question.old, before)));
        }
    }
    pairs.retain(|(before, after)| {
        before != after && flaws(question.old, after, Some(before)).is_empty()
    });
    let mut likely = Vec::new();
    for pair @ (before, after) in &pairs {
        if let Some(other_flaws) = question.answered_by(after, Some(before)) {
            let other_flaws = other_flaws + flaws(question.new, before, None).len();
            let is_far_fetched = [before, after]
                .iter()
                .any(|it| far_fetched::value(it, question));
            let size = if is_container(question.old) {
                json!(pair).to_string().len()
            } else {
                0
            };
            let likelihood = Likelihood::of_edit(before, after, question);
            likely.push((
                (other_flaws, likelihood, is_far_fetched, size),
                pair.clone(),
            ));
        }
    }
    if !likely.is_empty() {
        likely.sort_by(|(one, _), (other, _)| one.cmp(other));
        return Found::best(likely.into_iter().map(|(_, pair)| pair).collect(), LIKELY);
    }
    let (unforeseen, unlikely): (Vec<_>, Vec<_>) = pairs
        .into_iter()
        .partition(|(before, after)| question.is_unforeseen(after, Some(before)));
    if unforeseen.is_empty() {
        Found::best(unlikely, UNLIKELY)
    } else {
        Found::best(unforeseen, UNFORESEEN)
    }
}

/// Lists of two items that only the new schema takes for the same one.
pub(super) fn duplicates(question: &Question<'_>, item: &Value) -> Vec<Value> {
    let mut other = sized(question.old, 2)
        .items()
        .last()
        .cloned()
        .unwrap_or_default();
    if let Some(fields) = other.as_object_mut() {
        for key in list_keys(question.new) {
            match item.get(key) {
                Some(value) => fields.insert(key.to_owned(), value.clone()),
                None => fields.shift_remove(key),
            };
        }
    }
    let mut lists = vec![json!([item, other]), json!([item, item])];
    lists
        .retain(|list| flaws(question.old, list, None).is_empty() && question.is_answered_by(list));
    lists
}

/// A list, a map or an object with this many members, if it can have them.
pub(super) fn with_members(schema: &Value, size: usize) -> Value {
    if properties(schema).next().is_none() {
        return sized(schema, size);
    }
    let mut object = Builder::MINIMAL.build(schema);
    if let Some(fields) = object.as_object_mut() {
        for (name, inner) in properties(schema) {
            if fields.len() < size {
                fields.entry(name).or_insert_with(|| plain(inner, 0));
            }
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::model::FieldPath;

    fn question<'a>(
        [old, new]: [&'a Value; 2],
        breaks: &'a str,
        rule: Option<&'a Value>,
    ) -> Question<'a> {
        let prose = Prose::at(old, &FieldPath::default());
        Question {
            old,
            new,
            breaks,
            rule,
            prose,
            offers: prose.offers(new),
            is_nested: true,
        }
    }

    fn pair() -> Value {
        let number = json!({"type": "integer"});
        json!({"type": "object", "properties": {"min": number, "max": number}})
    }

    #[rstest]
    #[case(json!({"type": "integer"}), "maximum", json!(5), json!(6))]
    #[case(json!({"type": "integer"}), "format", json!("int32"), json!(1_i64 << 31))]
    #[case(json!({"type": "number"}), "type", json!("integer"), json!(1.5))]
    #[case(json!({"type": "string"}), "maxLength", json!(9999), json!("a".repeat(10_000)))]
    #[case(json!({"type": "string", "enum": ["a", "b"]}), "enum", json!(["a"]), json!("b"))]
    #[case(json!({"type": "string", "pattern": "^[a-z]$"}), "pattern", json!("^[^q]$"), json!("q"))]
    #[case(json!({"type": "string", "nullable": true}), "nullable", json!(false), json!(null))]
    #[case(json!({"type": "integer", "description": "-1 means all."}), "minimum", json!(1), json!(-1))]
    #[case(json!({"type": "string", "format": "duration"}), "pattern", json!("^([0-9]+[hms]+)+$"), json!("1.5s"))]
    #[case(pair(), "maxProperties", json!(1), json!({"min": 1, "max": 1}))]
    fn the_first_value_is_just_beyond_the_keyword(
        #[case] old: Value,
        #[case] key: &str,
        #[case] bound: Value,
        #[case] expected: Value,
    ) {
        let mut new = old.clone();
        new[key] = bound;
        let question = question([&old, &new], key, None);
        assert_eq!(values(&question).candidates[0], expected);
    }

    fn with_rule<T>(source: &str, search: impl Fn(&Question<'_>) -> T) -> T {
        let (old, mut new) = (pair(), pair());
        new[RULES] = json!([{"rule": source}]);
        search(&question([&old, &new], source, Some(&new[RULES][0])))
    }

    #[test]
    fn a_rules_own_literals_break_it() {
        let found = with_rule("!has(self.min) || self.min != 4711", values);
        assert_eq!(found.candidates[0], json!({"min": 4711}));
    }

    #[test]
    fn an_edit_unsets_what_may_no_longer_be_unset() {
        let found = with_rule("!has(oldSelf.min) || has(self.min)", edits);
        let (before, after) = &found.candidates[0];
        assert!(before.get("min").is_some() && after.get("min").is_none());
    }
}
