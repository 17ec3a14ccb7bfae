//! Kubernetes minor versions, and sets of them.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};

/// A Kubernetes minor version, such as 1.34. Snapshots and expectations never name a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minor(u16);

/// Text that is not a version or a range of versions.
#[derive(Debug, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct VersionError {
    text: String,
    expected: &'static str,
}

impl Minor {
    /// Kubernetes 1.`minor`.
    pub const fn new(minor: u16) -> Self {
        Self(minor)
    }

    pub(crate) fn number(self) -> u16 {
        self.0
    }

    pub(crate) fn follows(self, earlier: Self) -> bool {
        earlier.0.checked_add(1) == Some(self.0)
    }

    pub(crate) fn through(self, last: Self) -> impl Iterator<Item = Self> {
        (self.0..=last.0).map(Self)
    }
}

impl FromStr for Minor {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let bare = text.trim();
        bare.strip_prefix('v')
            .unwrap_or(bare)
            .strip_prefix("1.")
            .filter(|digits| digits.len() <= 3 && digits.bytes().all(|b| b.is_ascii_digit()))
            .and_then(|digits| digits.parse().ok())
            .map(Self)
            .ok_or_else(|| VersionError {
                text: text.to_owned(),
                expected: "a Kubernetes minor version such as 1.34",
            })
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("1.{}", self.0))
    }
}

impl Serialize for Minor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A run of consecutive minors: `1.30`, `>=1.25`, `>=1.30 <1.33` or `1.29..1.34`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct VersionRange {
    first: Minor,
    last: Minor,
    text: String,
}

impl VersionRange {
    pub fn contains(&self, minor: Minor) -> bool {
        (self.first..=self.last).contains(&minor)
    }

    /// The lowest and the highest minor number that one term, such as `>=1.25`, allows.
    fn bounds(term: &str) -> Option<(u16, u16)> {
        let minor = |text: &str| text.parse::<Minor>().ok().map(|minor| minor.0);
        if let Some((first, last)) = term.split_once("..") {
            return Some((minor(first)?, minor(last)?));
        }
        let version = term.trim_start_matches(['<', '>', '=']);
        let at = minor(version)?;
        match &term[..term.len() - version.len()] {
            "" | "=" | "==" => Some((at, at)),
            ">=" => Some((at, u16::MAX)),
            ">" => Some((at + 1, u16::MAX)),
            "<=" => Some((0, at)),
            "<" => Some((0, at.checked_sub(1)?)),
            _ => None,
        }
    }
}

impl FromStr for VersionRange {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let error = |expected| VersionError {
            text: text.to_owned(),
            expected,
        };
        let malformed =
            || error("a version range such as 1.34, >=1.25, >=1.30 <1.33 or 1.29..1.34");
        let joined = text
            .replace("= ", "=")
            .replace("> ", ">")
            .replace("< ", "<");
        let terms: Vec<_> = joined
            .split([' ', ','])
            .filter(|term| !term.is_empty())
            .collect();
        if terms.is_empty() {
            return Err(malformed());
        }
        let mut first = 0;
        let mut last = u16::MAX;
        for term in terms {
            let (low, high) = Self::bounds(term).ok_or_else(malformed)?;
            first = first.max(low);
            last = last.min(high);
        }
        if first > last {
            return Err(error("a range that any version is in"));
        }
        Ok(Self {
            first: Minor(first),
            last: Minor(last),
            text: text.to_owned(),
        })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The minors to run on: `1.34`, `1.29,1.34`, `1.29..1.34` or `all`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    All,
    These(Vec<Minor>),
}

impl FromStr for Selection {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        if text == "all" {
            return Ok(Self::All);
        }
        let mut minors = Vec::new();
        for term in text.split(',') {
            let (first, last) = term.split_once("..").unwrap_or((term, term));
            let first: Minor = first.parse()?;
            let last: Minor = last.parse()?;
            if first > last {
                return Err(VersionError {
                    text: term.to_owned(),
                    expected: "a range from older to newer",
                });
            }
            minors.extend(first.through(last));
        }
        minors.sort();
        minors.dedup();
        Ok(Self::These(minors))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.30", &[30])]
    #[case(">=1.33", &[33, 34])]
    #[case(">= 1.30, < 1.32", &[30, 31])]
    #[case(">1.32 <=1.33", &[33])]
    #[case("1.29..1.31", &[29, 30, 31])]
    fn ranges_hold_these_minors(#[case] text: &str, #[case] expected: &[u16]) {
        let range: VersionRange = text.parse().unwrap();
        let held: Vec<u16> = (24..=34).filter(|&n| range.contains(Minor(n))).collect();
        assert_eq!(held, expected);
    }

    #[rstest]
    fn bad_ranges_are_refused(
        #[values("", "1", "2.1", "1.34.3", "=>1.30", "1.31..1.29", "<1.0", "1.+3")] text: &str,
    ) {
        assert!(text.parse::<VersionRange>().is_err());
    }

    #[test]
    fn a_selection_is_sorted_and_distinct() {
        let expected = Selection::These([29, 30, 31, 34].map(Minor).to_vec());
        assert_eq!(
            "1.34,1.29..1.31,v1.30".parse::<Selection>().unwrap(),
            expected
        );
    }
}
