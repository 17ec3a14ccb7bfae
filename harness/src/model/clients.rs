//! The versions of kubectl and Helm.

use std::{fmt, str::FromStr};

use serde::Deserialize;

use super::Minor;

/// A client's version. Without a patch number, any patch of the minor will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Release {
    pub major: u16,
    pub minor: u16,
    pub patch: Option<u16>,
}

impl Release {
    pub(super) const fn new(major: u16, minor: u16, patch: u16) -> Self {
        Self {
            major,
            minor,
            patch: Some(patch),
        }
    }

    pub fn admits(self, other: Self) -> bool {
        self.same_minor(other) && (self.patch.is_none() || self.patch == other.patch)
    }

    pub fn same_minor(self, other: Self) -> bool {
        self.major == other.major && self.minor == other.minor
    }
}

impl From<Minor> for Release {
    fn from(minor: Minor) -> Self {
        Self {
            major: 1,
            minor: minor.number(),
            patch: None,
        }
    }
}

impl FromStr for Release {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Result<Vec<u16>, _> = text
            .trim_start_matches('v')
            .split('.')
            .map(str::parse)
            .collect();
        match numbers.map_err(drop)?[..] {
            [major, minor] => Ok(Self {
                major,
                minor,
                patch: None,
            }),
            [major, minor, patch] => Ok(Self::new(major, minor, patch)),
            _ => Err(()),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)?;
        if let Some(patch) = self.patch {
            write!(f, ".{patch}")?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum HelmMajor {
    #[serde(rename = "3")]
    Three,
    #[default]
    #[serde(rename = "4")]
    Four,
}

impl HelmMajor {
    pub fn number(self) -> u8 {
        match self {
            Self::Three => 3,
            Self::Four => 4,
        }
    }
}

/// The clients that steps get unless they ask for others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ClientVersions {
    pub kubectl: Release,
    pub helm3: Release,
    pub helm4: Release,
}

impl Default for ClientVersions {
    fn default() -> Self {
        Self {
            kubectl: Release::new(1, 34, 3),
            helm3: Release::new(3, 19, 0),
            helm4: Release::new(4, 2, 0),
        }
    }
}
