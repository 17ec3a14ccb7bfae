//! One part of a suite, for a CI matrix.

use std::str::FromStr;

use ring::digest::{SHA256, digest};

use super::Minor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shard {
    /// Counted from 1.
    index: u32,
    count: u32,
}

impl Shard {
    /// It goes by the name and the version alone, so adding a scenario moves no other.
    pub fn has(self, scenario: &str, minor: Option<Minor>) -> bool {
        let version = minor.map(|minor| minor.to_string()).unwrap_or_default();
        self.has_key(&format!("{scenario}@{version}"))
    }

    /// Each key is in exactly one of the shards.
    pub fn has_key(self, key: &str) -> bool {
        let hash = digest(&SHA256, key.as_bytes());
        let start = hash.as_ref().first_chunk().copied().unwrap_or_default();
        u32::from_be_bytes(start) % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (index, count) = text.split_once('/').unwrap_or_default();
        match (index.parse(), count.parse()) {
            (Ok(index), Ok(count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("expected I/N with I from 1 to N, such as 2/3"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn every_job_is_in_one_shard(name in ".*", count in 1..20u32) {
            let holders = (1..=count).filter(|&index| Shard { index, count }.has(&name, Some(Minor::new(34))));
            prop_assert_eq!(holders.count(), 1);
        }
    }

    /// `printf a@1.34 | sha256sum` starts with 9358a112.
    #[test]
    fn the_split_never_changes() {
        assert!(
            Shard {
                index: 0x9358a112 % 1000 + 1,
                count: 1000
            }
            .has("a", Some(Minor::new(34)))
        );
    }

    #[rstest]
    fn bad_shards_are_refused(#[values("0/2", "3/2", "1/0", "1", "a/b", "-1/2")] text: &str) {
        assert!(text.parse::<Shard>().is_err());
    }
}
