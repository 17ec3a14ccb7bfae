//! Builds a valid value around the parts that are given.

use serde_json::Value;

use super::{Builder, Flaw, Hints, Sampler, flaws};
use crate::{
    check::schema::{has_unique_items, inner, map_values, schema_at},
    model::{FieldPath, JsonMap, Segment},
};

/// How many changes are tried on one flaw, before the search gives up on it.
const ATTEMPTS: usize = 150;
/// No request to the server may be larger.
pub(in crate::check) const MAX_BYTES: usize = 3 << 20;

/// What a value must be like at one place.
#[derive(Clone, Debug)]
pub(in crate::check) enum Pin {
    Is(FieldPath, Value),
    Has(FieldPath),
    /// The field is absent from an object that is there.
    Lacks(FieldPath),
}

impl Pin {
    /// `None` if the value has no room for it.
    fn impose(&self, schema: &Value, root: &mut Value) -> Option<()> {
        match self {
            Self::Is(path, value) => *reach(schema, root, path)? = value.clone(),
            Self::Has(path) => drop(reach(schema, root, path)?),
            Self::Lacks(path) => {
                reach(schema, root, &path.split_last()?.0)?;
                path.remove(root);
            }
        }
        Some(())
    }
}

/// The place at `path`, with plain values made on the way.
fn reach<'v>(schema: &Value, root: &'v mut Value, path: &FieldPath) -> Option<&'v mut Value> {
    let (mut schema, mut value) = (schema, root);
    for segment in path.segments() {
        schema = inner(schema, segment);
        let plain = || Builder::MINIMAL.build(schema);
        value = match (segment, value) {
            (Segment::Field(name), Value::Object(fields)) => {
                fields.entry(name).or_insert_with(plain)
            }
            (Segment::Index(index), Value::Array(items)) => {
                if items.len() <= *index {
                    items.resize_with(index + 1, plain);
                }
                &mut items[*index]
            }
            _ => return None,
        };
    }
    Some(value)
}

/// A search among the values of `schema` that have all the `pins`.
pub(in crate::check) struct Search<'a> {
    pub schema: &'a Value,
    pub pins: &'a [Pin],
}

impl<'a> Search<'a> {
    /// A value near `guess` that has no foreseen flaw.
    pub fn valid(&self, guess: Value) -> Option<Value> {
        let flaws_of = |value: &Value| Some(flaws(self.schema, value, None));
        let best = self.improve(self.pinned(guess)?, self.schema, ATTEMPTS, &flaws_of);
        flaws(self.schema, &best, None).is_empty().then_some(best)
    }

    /// `valid`, and as far as can be valid for `rival` too, except at and inside `spared`.
    pub fn also_for(&self, valid: Value, rival: &'a Value, spared: &FieldPath) -> Value {
        let flaws_of = |value: &Value| {
            let mut found = flaws(rival, value, None);
            found.retain(|it| it.at != *spared && !it.at.is_inside(spared));
            flaws(self.schema, value, None).is_empty().then_some(found)
        };
        self.improve(valid, rival, ATTEMPTS / 5, &flaws_of)
    }

    fn pinned(&self, mut value: Value) -> Option<Value> {
        for pin in self.pins {
            pin.impose(self.schema, &mut value)?;
        }
        Some(value)
    }

    /// Takes any change that leaves fewer flaws, until none does. `critic` is the schema that the
    /// flaws are by, and `flaws_of` gives `None` for a value that is out of the question.
    fn improve(
        &self,
        mut best: Value,
        critic: &Value,
        attempts: usize,
        flaws_of: &dyn Fn(&Value) -> Option<Vec<Flaw<'a>>>,
    ) -> Value {
        let mut left = flaws_of(&best).unwrap_or_default();
        while let Some((better, fewer)) = left.iter().take(3).find_map(|flaw| {
            let mut changed = self.changes(&best, critic, flaw).take(attempts);
            changed.find_map(|value| {
                let value = self.pinned(value).filter(|it| *it != best)?;
                let found = flaws_of(&value)?;
                (found.len() < left.len()).then_some((value, found))
            })
        }) {
            (best, left) = (better, fewer);
        }
        best
    }

    /// Endless variations of `value` at the flaw, the slightest first.
    fn changes<'v>(
        &self,
        value: &'v Value,
        critic: &Value,
        flaw: &Flaw<'_>,
    ) -> impl Iterator<Item = Value> + use<'a, 'v> {
        let place = match flaw.at.split_last() {
            Some((parent, _)) if flaw.at.get(value).is_none() => parent,
            _ => flaw.at.clone(),
        };
        let schema = schema_at(self.schema, &place);
        let mut sampler = Sampler::new(Hints::of([schema, schema_at(critic, &place)]));
        (0..).map(move |attempt| {
            let mut changed = value.clone();
            if let Some(part) = place.make(&mut changed) {
                if attempt > 20 && attempt % 2 == 0 {
                    *part = sampler.draw(schema);
                } else {
                    for _ in 0..=attempt / 20 % 3 {
                        *part = sampler.vary(schema, part);
                    }
                }
            }
            changed
        })
    }
}

/// The plainest value without a foreseen flaw, if one is found. Other variants differ from it.
pub(in crate::check) fn plain(schema: &Value, variant: usize) -> Value {
    let guess = Builder::variant(variant).nonempty(schema);
    Search { schema, pins: &[] }
        .valid(guess.clone())
        .unwrap_or(guess)
}

/// A list or map of `size` plain items, or fewer if no request could carry that many.
pub(in crate::check) fn sized(schema: &Value, size: usize) -> Value {
    /// From this size on, items are repeated where they may be.
    const MANY: usize = 130;
    let of_items = map_values(schema).unwrap_or(&schema["items"]);
    let first = plain(of_items, 0);
    let size = size.min(MAX_BYTES / (first.to_string().len() + 1));
    if schema["type"] == "object" {
        let entry = |number| (format!("key{number}"), first.clone());
        return JsonMap::from_iter((1..=size).map(entry)).into();
    }
    if size > MANY && !has_unique_items(schema) {
        return vec![first; size].into();
    }
    let item = |variant| {
        let guess = Builder::variant(variant).list_item(schema);
        let search = Search {
            schema: of_items,
            pins: &[],
        };
        search.valid(guess.clone()).unwrap_or(guess)
    };
    (0..size).map(item).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("has(self.a) && has(self.b) && self.a != self.b")]
    #[case("self.kind == 'Right' && self.n > 70")]
    #[case("has(self.list) == (self.kind == 'List') && !has(self.a)")]
    #[case("duration(self.a).getSeconds() >= 1")]
    fn a_value_is_built_around_its_pin(#[case] rule: &str) {
        let text = json!({"type": "string"});
        let list = json!({"type": "array", "items": text});
        let schema = json!({
            "type": "object",
            "required": ["kind"],
            "properties": {"a": text, "b": text, "kind": text, "n": {"type": "integer"}, "list": list},
            "x-kubernetes-validations": [{"rule": rule}],
        });
        let pins = [Pin::Is(".list[0]".parse().unwrap(), json!("pinned"))];
        let search = Search {
            schema: &schema,
            pins: &pins,
        };
        let value = search.valid(json!({"kind": "k"})).unwrap();
        assert_eq!(value["list"][0], "pinned");
        assert_eq!(flaws(&schema, &value, None), []);
    }

    #[test]
    fn it_gives_up_on_a_rule_that_never_holds() {
        let schema = json!({"type": "object", "x-kubernetes-validations": [{"rule": "false"}]});
        assert_eq!(
            Search {
                schema: &schema,
                pins: &[]
            }
            .valid(json!({})),
            None
        );
    }
}
