//! Paths into objects, in the API server's notation: `.spec.env[name="MODE"].value`.

use std::{fmt, str::FromStr};

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    Field(String),
    Index(usize),
    /// The list item with these keys, sorted by name.
    Keys(Vec<(String, Value)>),
    /// The item of a set that has this value.
    Member(Value),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct FieldPath(Vec<Segment>);

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a path such as .spec.size, .env[name=\"MODE\"], .items[0] or .labels[\"a.b/c\"]"
)]
pub(crate) struct PathError(pub(super) String);

impl Segment {
    fn select<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => parent.get(name),
            _ => parent.get(self.position(parent.as_array()?)?),
        }
    }

    fn select_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => parent.get_mut(name),
            _ => parent.get_mut(self.position(parent.as_array()?)?),
        }
    }

    fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Field(_) => None,
            Self::Index(index) => (*index < items.len()).then_some(*index),
            Self::Keys(keys) => items
                .iter()
                .position(|item| keys.iter().all(|(key, value)| item.get(key) == Some(value))),
            Self::Member(value) => items.iter().position(|item| item == value),
        }
    }
}

impl FieldPath {
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn field(&self, name: &str) -> Self {
        self.join(Segment::Field(name.to_owned()))
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(root, |value, segment| segment.select(value))
    }

    /// The place at this path, with any maps on the way created. List items are never created.
    pub fn make<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0
            .iter()
            .try_fold(root, |value, segment| match segment {
                Segment::Field(name) if value.is_null() || value.is_object() => {
                    Some(&mut value[name])
                }
                _ => segment.select_mut(value),
            })
    }

    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        let (last, parents) = self.0.split_last()?;
        let parent = parents
            .iter()
            .try_fold(root, |value, segment| segment.select_mut(value))?;
        match (parent, last) {
            (Value::Object(map), Segment::Field(name)) => map.shift_remove(name),
            (Value::Array(items), _) => last.position(items).map(|index| items.remove(index)),
            _ => None,
        }
    }

    pub fn is_inside(&self, outer: &Self) -> bool {
        self.0.len() > outer.0.len() && self.0.starts_with(&outer.0)
    }

    pub fn split_last(&self) -> Option<(Self, &Segment)> {
        self.0
            .split_last()
            .map(|(last, parent)| (Self(parent.to_vec()), last))
    }
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_-$/:".contains(c)
}

/// Takes one JSON value off the front of `text`.
fn take_value(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next()?.ok()?;
    Some((value, &text[values.byte_offset()..]))
}

/// Takes what follows a `[`, up to the `]`.
fn take_bracketed(text: &str) -> Option<(Segment, &str)> {
    if let Some(member) = text.strip_prefix('=') {
        return take_value(member).map(|(value, rest)| (Segment::Member(value), rest));
    }
    match take_value(text) {
        Some((Value::String(name), rest)) => Some((Segment::Field(name), rest)),
        Some((Value::Number(index), rest)) => {
            let index = index.as_u64()?.try_into().ok()?;
            Some((Segment::Index(index), rest))
        }
        _ => take_keys(text),
    }
}

/// Takes `name="MODE",port=80` off the front of `text`.
fn take_keys(text: &str) -> Option<(Segment, &str)> {
    let mut keys = Vec::new();
    let mut rest = text;
    loop {
        let (key, after) = rest.split_once('=')?;
        if key.is_empty() || key.contains(']') {
            return None;
        }
        let (value, after) = take_value(after)?;
        keys.push((key.trim().to_owned(), value));
        match after.strip_prefix(',') {
            Some(more) => rest = more,
            None => {
                keys.sort_by(|a, b| a.0.cmp(&b.0));
                return Some((Segment::Keys(keys), after));
            }
        }
    }
}

pub(super) fn take_segment(text: &str) -> Option<(Segment, &str)> {
    if let Some(inside) = text.strip_prefix('[').or_else(|| text.strip_prefix(".[")) {
        let (segment, rest) = take_bracketed(inside)?;
        return Some((segment, rest.strip_prefix(']')?));
    }
    let text = text.strip_prefix('.')?;
    let length = text.find(|c| !is_plain(c)).unwrap_or(text.len());
    if length == 0 {
        return None;
    }
    let (name, rest) = text.split_at(length);
    Some((Segment::Field(name.to_owned()), rest))
}

impl FromStr for FieldPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        if text == "." {
            return Ok(Self::default());
        }
        let mut segments = Vec::new();
        let mut rest = text;
        while !rest.is_empty() || segments.is_empty() {
            let (segment, after) = take_segment(rest).ok_or_else(|| PathError(text.to_owned()))?;
            segments.push(segment);
            rest = after;
        }
        Ok(Self(segments))
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) if !name.is_empty() && name.chars().all(is_plain) => {
                write!(f, ".{name}")
            }
            Self::Field(name) => write!(f, "[{}]", Value::from(name.as_str())),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Member(value) => write!(f, "[={value}]"),
            Self::Keys(keys) => {
                let keys: Vec<_> = keys
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect();
                write!(f, "[{}]", keys.join(","))
            }
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(".");
        }
        self.0.iter().try_for_each(|segment| segment.fmt(f))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(".env[name=\"MODE\"].value", Some(json!("b")))]
    #[case(".env[0].name", Some(json!("A")))]
    #[case(".ports[protocol=\"TCP\",port=80].port", Some(json!(80)))]
    #[case(".labels[\"a.b/c\"]", Some(json!("x")))]
    #[case(".finalizers[=\"keep\"]", Some(json!("keep")))]
    #[case(".env[name=\"NONE\"]", None)]
    fn paths_select(#[case] path: &str, #[case] expected: Option<Value>) {
        let object = json!({
            "env": [{"name": "A"}, {"name": "MODE", "value": "b"}],
            "ports": [{"port": 80, "protocol": "TCP"}],
            "labels": {"a.b/c": "x"},
            "finalizers": ["keep"],
        });
        assert_eq!(
            path.parse::<FieldPath>().unwrap().get(&object),
            expected.as_ref()
        );
    }

    #[rstest]
    fn bad_paths_are_refused(
        #[values("", "spec", ".a.", ".a[", ".a[name=MODE]", ".a[-1]", ".a b")] text: &str,
    ) {
        assert!(text.parse::<FieldPath>().is_err());
    }

    fn segment() -> impl Strategy<Value = Segment> {
        prop_oneof![
            ".*".prop_map(Segment::Field),
            (0..999usize).prop_map(Segment::Index),
            ".*".prop_map(|text| Segment::Member(json!(text))),
            (".*", any::<i32>()).prop_map(|(a, b)| Segment::Keys(vec![
                ("name".into(), json!(a)),
                ("port".into(), json!(b))
            ])),
        ]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_printed_path_parses_back(segments in prop::collection::vec(segment(), 0..5)) {
            let path = FieldPath(segments);
            prop_assert_eq!(path.to_string().parse::<FieldPath>().unwrap(), path);
        }

        #[test]
        fn no_text_panics(text in r#"[.\[\]="a1,é\\]{0,12}"#) {
            if let Ok(path) = text.parse::<FieldPath>() {
                prop_assert_eq!(path.to_string().parse::<FieldPath>().ok(), Some(path));
            }
        }
    }
}
