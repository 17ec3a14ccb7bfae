//! A [`FieldPath`] in which `.*` stands for any key and `[*]` for any item.

use std::str::FromStr;

use serde_json::Value;

use super::{
    FieldPath, Segment,
    field_path::{PathError, take_segment},
};

/// `None` is a wildcard.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern(Vec<Option<Segment>>);

impl PathPattern {
    /// The paths that it stands for in `root`.
    pub fn paths_in(&self, root: &Value) -> Vec<FieldPath> {
        let mut paths = vec![FieldPath::default()];
        for segment in &self.0 {
            let below = |path: &FieldPath| -> Vec<FieldPath> {
                match (segment, path.get(root)) {
                    (Some(segment), _) => vec![path.join(segment.clone())],
                    (None, Some(Value::Object(map))) => {
                        map.keys().map(|key| path.field(key)).collect()
                    }
                    (None, Some(Value::Array(items))) => (0..items.len())
                        .map(|index| path.join(Segment::Index(index)))
                        .collect(),
                    (None, _) => Vec::new(),
                }
            };
            paths = paths.iter().flat_map(below).collect();
        }
        paths.retain(|path| path.get(root).is_some());
        paths
    }
}

impl FromStr for PathPattern {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let mut segments = Vec::new();
        let mut rest = text;
        while !rest.is_empty() || segments.is_empty() {
            if let Some(after) = rest.strip_prefix(".*").or(rest.strip_prefix("[*]")) {
                segments.push(None);
                rest = after;
            } else {
                let (segment, after) =
                    take_segment(rest).ok_or_else(|| PathError(text.to_owned()))?;
                segments.push(Some(segment));
                rest = after;
            }
        }
        Ok(Self(segments))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(".data.a", &[".data.a"])]
    #[case(".data.*", &[".data.a", ".data[\"*\"]"])]
    #[case(".data[\"*\"]", &[".data[\"*\"]"])]
    #[case(".env[*].value", &[".env[1].value"])]
    #[case(".env[name=\"B\"].value", &[".env[name=\"B\"].value"])]
    #[case(".data.a.*", &[])]
    #[case(".missing[*]", &[])]
    fn it_stands_for_the_paths_that_are_there(#[case] pattern: &str, #[case] expected: &[&str]) {
        let object = json!({"data": {"a": "1", "*": "2"}, "env": [{"name": "A"}, {"name": "B", "value": "3"}]});
        let paths = pattern.parse::<PathPattern>().unwrap().paths_in(&object);
        assert_eq!(
            Vec::from_iter(paths.iter().map(FieldPath::to_string)),
            expected
        );
    }
}
