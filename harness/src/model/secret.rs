//! The values of Secrets, wherever they pass.

use std::{fmt, sync::Arc};

use base64::prelude::*;
use serde_json::Value;

use super::{Json, protobuf};

/// One value, in both of the forms in which it may turn up in a text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SecretValue {
    pub base64: Arc<str>,
    /// `None` if it is not text.
    pub plain: Option<Arc<str>>,
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretValue")
    }
}

impl SecretValue {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self {
            base64: BASE64_STANDARD.encode(bytes).into(),
            plain: str::from_utf8(bytes).ok().map(Arc::from),
        }
    }

    /// What is not base64 was put there by mistake, and is no less secret.
    pub fn of_base64(text: &str) -> Self {
        match BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) {
            Ok(bytes) => Self::of_bytes(&bytes),
            Err(_) => Self::of_bytes(text.as_bytes()),
        }
    }

    /// Those of a Secret, or of a merge patch for one.
    pub fn all_in(secret: &Value) -> Vec<Self> {
        let texts = |key: &str| {
            let values = secret[key].as_object().into_iter().flatten();
            values.filter_map(|(_, value)| value.as_str())
        };
        let plain = texts("stringData").map(|text| Self::of_bytes(text.as_bytes()));
        texts("data").map(Self::of_base64).chain(plain).collect()
    }

    /// Those in the body of a request for a Secret, whatever its encoding.
    pub fn all_in_body(body: &[u8]) -> Vec<Self> {
        if let Some(values) = protobuf::secret_values(body) {
            return values.iter().map(|it| Self::of_bytes(it)).collect();
        }
        let document = serde_json::from_slice(body).or_else(|_| serde_saphyr::from_slice(body));
        match document.unwrap_or_default() {
            Value::Array(patch) => patch.iter().flat_map(Self::all_in_operation).collect(),
            secret => Self::all_in(&secret),
        }
    }

    fn all_in_operation(operation: &Value) -> Vec<Self> {
        let mut added = operation["value"].clone();
        for key in operation["path"]
            .text()
            .rsplit('/')
            .filter(|it| !it.is_empty())
        {
            added = Value::from_iter([(key, added)]);
        }
        Self::all_in(&added)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::json(br#"{"data":{"a":"aHVzaA==","gone":null}}"#)]
    #[case::wrapped(br#"{"data":{"a":"aHVz\naA=="}}"#)]
    #[case::yaml(b"stringData:\n  a: hush")]
    #[case::one_key(br#"[{"op":"add","path":"/data/a","value":"aHVzaA=="}]"#)]
    #[case::all_keys(br#"[{"op":"add","path":"/stringData","value":{"a":"hush"}}]"#)]
    #[case::protobuf(b"k8s\0\n\x08\x12\x06Secret\x12\x0b\x12\x09\n\x01a\x12\x04hush")]
    fn a_value_is_found_in_any_body(#[case] body: &[u8]) {
        assert_eq!(
            SecretValue::all_in_body(body),
            [SecretValue::of_bytes(b"hush")]
        );
    }
}
