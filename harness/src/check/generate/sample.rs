//! Draws small values for a schema, varied in what its hints name. The draws are seeded, so every
//! run makes the same ones.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Builder, Hints, scalar, sized};
use crate::{
    check::schema::{count, is_container, is_required, map_values, member, properties},
    model::{Json, JsonMap},
};

/// Below this depth a value has only what is required.
const MAX_DEPTH: usize = 7;

pub(in crate::check) struct Sampler<'a> {
    rng: Rng,
    hints: Hints,
    /// The values to choose from for each scalar's schema.
    pools: HashMap<&'a Value, Vec<Value>>,
}

impl<'a> Sampler<'a> {
    pub fn new(hints: Hints) -> Self {
        Self {
            rng: Rng::with_seed(0),
            hints,
            pools: HashMap::new(),
        }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// Every value that it would draw for a scalar, likeliest first.
    pub fn pool(&mut self, schema: &'a Value) -> &[Value] {
        let pool = self.pools.entry(schema);
        pool.or_insert_with(|| scalar::pool(schema, &self.hints))
    }

    pub fn draw(&mut self, schema: &'a Value) -> Value {
        self.draw_at(schema, 0)
    }

    fn draw_at(&mut self, schema: &'a Value, depth: usize) -> Value {
        match schema["type"].text() {
            _ if depth > MAX_DEPTH => Builder::MINIMAL.build(schema),
            "array" => self.list(schema, depth),
            "object" => self.object(schema, depth),
            _ => self.scalar(schema),
        }
    }

    fn scalar(&mut self, schema: &'a Value) -> Value {
        let size = self.pool(schema).len().max(1);
        // Often one of the plainest two, so that two fields are as often equal as not.
        let among = if self.chance(40) { size.min(2) } else { size };
        let index = self.rng.usize(..among);
        let value = self.pool(schema).get(index).cloned();
        value.unwrap_or_else(|| Builder::MINIMAL.build(schema))
    }

    /// Often what a rule compares the field with, since a rule may turn on several such at once.
    fn field(&mut self, name: &str, schema: &'a Value, depth: usize) -> Value {
        let compared = self.rng.choice(self.hints.compared_with(name)).cloned();
        match compared {
            Some(value)
                if !is_container(schema)
                    && self.chance(60)
                    && self.pool(schema).contains(&value) =>
            {
                value
            }
            _ => self.draw_at(schema, depth),
        }
    }

    /// A length that a rule names, now and then.
    fn hinted_size(&mut self) -> Option<usize> {
        let size = self.rng.choice(&self.hints.sizes).copied()?;
        (size > 3 && self.chance(if size > 100 { 4 } else { 15 })).then_some(size)
    }

    fn small_size(&mut self, schema: &Value, min: &str, max: &str) -> usize {
        let size = self.rng.choice([0, 1, 1, 1, 1, 2, 2, 2, 3]).unwrap_or(1);
        let size = size.min(count(schema, max).unwrap_or(size));
        size.max(count(schema, min).unwrap_or(0).min(64))
    }

    fn list(&mut self, schema: &'a Value, depth: usize) -> Value {
        if let Some(size) = self.hinted_size() {
            return sized(schema, size);
        }
        let mut items: Vec<Value> = Vec::new();
        for _ in 0..self.small_size(schema, "minItems", "maxItems") {
            // Rules on lists are mostly about items that are alike.
            let item = match items.last() {
                Some(last) if self.chance(15) => last.clone(),
                Some(last) if self.chance(50) => self.vary_at(&schema["items"], last, depth + 1),
                _ => self.draw_at(&schema["items"], depth + 1),
            };
            items.push(item);
        }
        items.into()
    }

    fn object(&mut self, schema: &'a Value, depth: usize) -> Value {
        if let Some(values) = map_values(schema) {
            return self.map(schema, values, depth);
        }
        let Value::Object(mut fields) = Builder::MINIMAL.build(schema) else {
            return json!({});
        };
        fields.retain(|name, _| is_required(schema, name) || member(schema, name).is_null());
        for (name, inner) in properties(schema) {
            if self.hints.names(name) && (is_required(schema, name) || self.chance(60)) {
                fields.insert(name.clone(), self.field(name, inner, depth + 1));
            }
        }
        if (fields.is_empty() || self.chance(20))
            && let Some((name, inner)) = self.rng.choice(Vec::from_iter(properties(schema)))
            && self.chance(75)
        {
            fields.insert(name.clone(), self.draw_at(inner, depth + 2));
        }
        fields.into()
    }

    fn map(&mut self, schema: &'a Value, values: &'a Value, depth: usize) -> Value {
        if let Some(size) = self.hinted_size() {
            return sized(schema, size);
        }
        let mut entries = JsonMap::new();
        for _ in 0..self.small_size(schema, "minProperties", "maxProperties") {
            entries.insert(self.key(), self.draw_at(values, depth + 1));
        }
        entries.into()
    }

    fn key(&mut self) -> String {
        static TEXT: std::sync::LazyLock<Value> =
            std::sync::LazyLock::new(|| json!({"type": "string", "minLength": 1}));
        self.scalar(&TEXT).text().to_owned()
    }

    /// `value` with one thing in it changed, added or removed.
    pub fn vary(&mut self, schema: &'a Value, value: &Value) -> Value {
        self.vary_at(schema, value, 0)
    }

    fn vary_at(&mut self, schema: &'a Value, value: &Value, depth: usize) -> Value {
        let mut varied = value.clone();
        match &mut varied {
            Value::Array(items) if !items.is_empty() => {
                let index = self.rng.usize(..items.len());
                match self.rng.u8(..5) {
                    0 => drop(items.remove(index)),
                    1 => items.push(self.draw_at(&schema["items"], depth + 1)),
                    _ => items[index] = self.vary_at(&schema["items"], &items[index], depth + 1),
                }
            }
            Value::Object(fields) if is_container(schema) => self.vary_field(schema, fields, depth),
            _ => return self.draw_at(schema, depth),
        }
        varied
    }

    fn vary_field(&mut self, schema: &'a Value, fields: &mut JsonMap, depth: usize) {
        let mut names: Vec<String> = properties(schema).map(|(name, _)| name.clone()).collect();
        if names.is_empty() {
            names = fields.keys().cloned().chain([self.key()]).collect();
        } else if names.iter().any(|it| self.hints.names(it)) && self.chance(85) {
            names.retain(|it| self.hints.names(it));
        }
        let Some(name) = self.rng.choice(names) else {
            return;
        };
        let inner = member(schema, &name);
        let value = match fields.get(&name) {
            Some(_) if !is_required(schema, &name) && self.chance(40) => {
                fields.shift_remove(&name);
                return;
            }
            Some(present) if is_container(inner) => self.vary_at(inner, present, depth + 1),
            _ => self.field(&name, inner, depth + 1),
        };
        fields.insert(name, value);
    }
}
