//! Writing the value under a verb.
//!
//! Deriving `Serialize` would not do: a key that says nothing must be left out, since reading
//! checks which keys are present, and telling serde so would take the defaults out of the schema.

use std::{collections::BTreeMap, fmt::Display};

use serde_json::Value;

use crate::{model::JsonMap, scenario::decode::Word};

/// Keys in the order in which they are added. All but [`Keys::value`] leave out what is unset.
#[derive(Default)]
pub(crate) struct Keys(JsonMap);

impl Keys {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn value(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    pub fn optional(self, key: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.value(key, value),
            None => self,
        }
    }

    pub fn text(self, key: &str, text: &Option<impl Display>) -> Self {
        self.optional(key, text.as_ref().map(ToString::to_string))
    }

    pub fn flag(self, key: &str, is_set: bool) -> Self {
        self.optional(key, is_set.then_some(true))
    }

    pub fn unless_default<T: Default + Display + PartialEq>(self, key: &str, value: T) -> Self {
        if value == T::default() {
            return self;
        }
        self.value(key, value.to_string())
    }

    pub fn list(self, key: &str, items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let items: Vec<Value> = items.into_iter().map(Into::into).collect();
        self.optional(key, (!items.is_empty()).then_some(items))
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn nested(self, key: &str, inner: Self) -> Self {
        self.optional(key, (!inner.0.is_empty()).then_some(inner))
    }

    pub fn map(self, key: &str, words: &BTreeMap<String, Word>) -> Self {
        let entries = words.iter().map(|(name, word)| (name.clone(), word.into()));
        self.nested(key, Self(entries.collect()))
    }
}

impl From<Keys> for Value {
    fn from(keys: Keys) -> Self {
        keys.0.into()
    }
}

impl From<&Word> for Value {
    fn from(word: &Word) -> Self {
        word.0.as_str().into()
    }
}
