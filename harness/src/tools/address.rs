//! A URL to download from. It may carry credentials, and errors end up in CI logs.

use std::fmt;

/// Neither `Display` nor `Debug` shows its credentials.
#[derive(Clone, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Address(String);

impl Address {
    pub fn new(url: impl Into<String>) -> Self {
        Self(url.into())
    }

    /// For a request, never for a message.
    pub(super) fn with_credentials(&self) -> &str {
        &self.0
    }

    pub(super) fn join(&self, path: &str) -> Self {
        Self(format!("{}/{path}", self.0.trim_end_matches('/')))
    }

    pub(super) fn has_suffix(&self, suffix: &str) -> bool {
        self.0.ends_with(suffix)
    }
}

/// Leaves out the user, the password, the query and a conda channel's `/t/TOKEN`.
///
/// It works on the text, since a password with an unescaped `/` or `#` is what keeps a URL from
/// parsing, or makes it parse as something else.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_str();
        if let Some((scheme, after)) = rest.split_once("://")
            && !scheme.contains([':', '@'])
        {
            write!(f, "{scheme}://")?;
            rest = after;
        }
        if let Some((before, after)) = rest.rsplit_once('@') {
            if before.contains('?') {
                // The `@` may end a password, or stand in the query.
                return f.write_str("***");
            }
            rest = after;
        }
        let rest = rest.split(['?', '#']).next().unwrap_or_default();
        let mut segments: Vec<&str> = rest.split('/').collect();
        if let [_host, "t", token, ..] = &mut segments[..] {
            *token = "***";
        }
        f.write_str(&segments.join("/"))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("https://host:8/a/b.yaml", "https://host:8/a/b.yaml")]
    #[case("https://me:secret@host/a", "https://host/a")]
    #[case("https://secret@host/a", "https://host/a")]
    #[case("https://me:12/se@c#ret@host/a", "https://host/a")]
    #[case("me:secret@host/a", "host/a")]
    #[case("me:sec://ret@host/a", "host/a")]
    #[case("https://host/a?token=secret", "https://host/a")]
    #[case("https://host/a?user=me@host&token=secret", "https://***")]
    #[case("https://host/t/secret/channel", "https://host/t/***/channel")]
    fn credentials_are_not_shown(#[case] url: &str, #[case] shown: &str) {
        let address = Address::new(url);
        assert_eq!(address.to_string(), shown);
        assert_eq!(format!("{address:?}"), shown);
    }
}
