//! Masks the values in an object. A key's name alone never makes its value noise.

use indexmap::IndexMap;
use serde_json::Value;

use super::{Kept, Masks, clock, own};
use crate::{
    barriers::LONG_AGO,
    model::{Json, JsonMap, SecretValue},
    transcript::Entry,
};

/// Where a map stands in its object.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    /// Of the nearest object around it.
    kind: &'a str,
    /// The key that it is under, or that its list is.
    key: &'a str,
    is_in_status: bool,
}

impl Masks {
    pub fn value(&self, value: &Value) -> Value {
        self.value_at(Place::default(), value)
    }

    /// Masks an entry's values, and leaves its own keys as they are.
    pub(in crate::transcript) fn values_of(&self, entry: &Entry) -> Entry {
        let masked = |(key, value): (&String, &Value)| (key.clone(), self.value(value));
        entry.iter().map(masked).collect()
    }

    /// A map with masked keys. Those that now read the same are numbered, in the order of their
    /// values.
    pub(in crate::transcript) fn map_of(&self, entries: Vec<(&str, Value)>) -> JsonMap {
        let mut by_mask = IndexMap::<String, Vec<Value>>::new();
        for (key, value) in entries {
            by_mask.entry(self.key(key)).or_default().push(value);
        }
        let mut map = JsonMap::new();
        for (key, mut alike) in by_mask {
            if alike.len() > 1 {
                alike.sort_by_cached_key(Value::to_string);
            }
            for (index, value) in alike.into_iter().enumerate() {
                let number = if index == 0 {
                    String::new()
                } else {
                    format!(" ({})", index + 1)
                };
                map.insert(format!("{key}{number}"), value);
            }
        }
        map
    }

    fn value_at(&self, place: Place<'_>, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items
                .iter()
                .map(|item| self.value_at(place, item))
                .collect(),
            Value::Object(map) => self.map_at(place, map).into(),
            other => other.clone(),
        }
    }

    fn map_at<'a>(&self, mut place: Place<'a>, map: &'a JsonMap) -> JsonMap {
        let kind = map.get("kind").filter(|_| map.contains_key("metadata"));
        if let Some(kind) = kind {
            place.kind = kind.text();
        }
        let mut entries = Vec::new();
        for (key, value) in map {
            let inner = Place {
                key,
                is_in_status: place.is_in_status || key == "status",
                ..place
            };
            let masked = match self.mask_for(place, map, key, value) {
                Some(mask) => mask.into(),
                None => self.value_at(inner, value),
            };
            entries.push((key.as_str(), masked));
        }
        self.map_of(entries)
    }

    /// The mask for a value that is known by where it stands.
    fn mask_for(
        &self,
        place: Place<'_>,
        map: &JsonMap,
        key: &str,
        value: &Value,
    ) -> Option<String> {
        let text = match value {
            Value::String(text) if !text.is_empty() && !own::is_label(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return None,
        };
        if (place.kind, place.key) == ("Secret", "data") {
            // The files spell out what it decodes to, which no look at its words would find.
            let as_it_is = (self.kept == Kept::SpelledWords).then(|| text.clone());
            return self
                .secret_mask(&SecretValue::of_base64(&text))
                .or(as_it_is);
        }
        let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
        let is_learnt_port = || {
            value
                .as_u64()
                .is_some_and(|it| self.learnt.ports.contains(&it))
        };
        let mask = match key {
            "resourceVersion" if is_number => {
                if place.key == "metadata" && map.contains_key("uid") {
                    return Some("<rv>".to_owned());
                }
                let is_reference = map.contains_key("uid") || map.contains_key("kind");
                let is_a_version = place.key == "metadata"
                    || place.is_in_status
                    || is_reference
                    || self.learnt.resource_versions.contains(&text);
                let is_noise = is_a_version && !self.spelled.has_pair(key, &text);
                return is_noise.then(|| "<rv>".to_owned());
            }
            "nodePort" | "healthCheckNodePort" if place.kind == "Service" && is_number => "<port>",
            _ if key.to_lowercase().ends_with("port") && is_learnt_port() => "<port>",
            "createdAt" | "modifiedAt"
                if clock::is_near_seconds(text.get(..10).unwrap_or_default()) =>
            {
                "<time>"
            }
            "lastTransitionTime" if text == LONG_AGO => return Some("<time>".to_owned()),
            "expirationTimestamp" if place.kind == "TokenRequest" => "<time>",
            _ => return None,
        };
        (!self.spelled.has(&text)).then(|| mask.to_owned())
    }
}
