//! Tells the names that a program makes up at random from those that it gives on every run.

use std::collections::BTreeSet;

use super::ObjectKey;

const ANY: &str = "*";
/// As long as the suffix that the server adds to a `generateName`.
const MIN_RANDOM_BYTES: usize = super::SUFFIX_LENGTH;

/// Each name that one run has used, with its resource.
#[derive(Default)]
pub(crate) struct NamesInRun(BTreeSet<(String, String)>);

#[derive(Debug, Default)]
pub(crate) struct Naming {
    /// The names that every run had, each with its resource.
    fixed: BTreeSet<(String, String)>,
    /// The words that every run had in some name.
    words: BTreeSet<String>,
    /// The patterns to which every run had a name of its own.
    patterns: BTreeSet<(String, String)>,
}

impl NamesInRun {
    pub fn add(&mut self, object: &ObjectKey) {
        self.0
            .insert((object.resource.clone(), object.name.clone()));
        if let Some(namespace) = &object.namespace {
            self.0.insert(("namespaces".to_owned(), namespace.clone()));
        }
    }
}

fn is_separator(c: char) -> bool {
    !c.is_alphanumeric()
}

/// The server's suffixes have no vowels, and most others have digits.
fn looks_random(word: &str) -> bool {
    word.len() >= MIN_RANDOM_BYTES
        && (word.contains(|c: char| c.is_ascii_digit())
            || !word.contains(['a', 'e', 'i', 'o', 'u']))
}

/// `name`, with a star in place of each random word.
fn starred(name: &str, is_random: impl Fn(&str) -> bool) -> String {
    let mut pattern = String::new();
    for piece in name.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        pattern += if !word.is_empty() && is_random(word) {
            ANY
        } else {
            word
        };
        pattern += &piece[word.len()..];
    }
    pattern
}

fn in_all<T: Ord>(sets: impl Iterator<Item = BTreeSet<T>>) -> BTreeSet<T> {
    let common = sets.reduce(|mut common, next| {
        common.retain(|item| next.contains(item));
        common
    });
    common.unwrap_or_default()
}

impl Naming {
    pub fn learn(runs: &[NamesInRun]) -> Self {
        let words_of = |run: &NamesInRun| {
            let words = run.0.iter().flat_map(|(_, name)| name.split(is_separator));
            words.map(str::to_owned).collect()
        };
        let mut naming = Self {
            fixed: in_all(runs.iter().map(|run| run.0.clone())),
            words: in_all(runs.iter().map(words_of)),
            patterns: BTreeSet::new(),
        };
        let patterns_of = |run: &NamesInRun| {
            let own = run.0.difference(&naming.fixed);
            own.map(|(resource, name)| (resource.clone(), naming.pattern_of(name)))
                .collect()
        };
        naming.patterns = in_all(runs.iter().map(patterns_of));
        naming
    }

    fn pattern_of(&self, name: &str) -> String {
        starred(name, |word| !self.words.contains(word))
    }

    /// The key as it reads on every run, such as `pods default/web-*`.
    pub fn key(&self, object: &ObjectKey) -> ObjectKey {
        ObjectKey {
            name: self.name(&object.resource, &object.name),
            namespace: object
                .namespace
                .as_ref()
                .map(|it| self.name("namespaces", it)),
            ..object.clone()
        }
    }

    fn name(&self, resource: &str, name: &str) -> String {
        if self.fixed.contains(&(resource.to_owned(), name.to_owned())) {
            return name.to_owned();
        }
        let pattern = (resource.to_owned(), self.pattern_of(name));
        if self.patterns.contains(&pattern) {
            return pattern.1;
        }
        // No run had such a name, so only its looks can tell.
        starred(name, |word| {
            !self.words.contains(word) && looks_random(word)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    fn pod(name: &str) -> ObjectKey {
        ObjectKey {
            resource: "pods".into(),
            name: name.into(),
            ..ObjectKey::default()
        }
    }

    fn learnt(runs: &[&[&str]]) -> Naming {
        let names = |run: &&[&str]| {
            let mut names = NamesInRun::default();
            for name in *run {
                names.add(&pod(name));
            }
            names
        };
        Naming::learn(&Vec::from_iter(runs.iter().map(names)))
    }

    #[rstest]
    #[case::fixed("web-0", "web-0")]
    #[case::a_fixed_hash("web-7d9f8c", "web-7d9f8c")]
    #[case::as_in_the_runs("web-7d9f8c-x2x2x", "web-7d9f8c-*")]
    #[case::a_suffix_that_is_a_word("web-7d9f8c-facade", "web-7d9f8c-*")]
    #[case::only_in_one_run("lock", "lock")]
    #[case::new_and_plain("db-backup", "db-backup")]
    #[case::new_and_random("db-b7k2q", "db-*")]
    fn a_name_reads_the_same_on_every_run(#[case] name: &str, #[case] expected: &str) {
        let naming = learnt(&[
            &["web-0", "web-7d9f8c", "web-7d9f8c-bcd45", "lock"],
            &["web-0", "web-7d9f8c", "web-7d9f8c-zzk21"],
        ]);
        assert_eq!(naming.key(&pod(name)).name, expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_suffix_gives_the_pattern(suffixes in prop::collection::btree_set("[a-z0-9]{7,10}", 4)) {
            let names = Vec::from_iter(suffixes.iter().map(|it| format!("worker-{it}.x")));
            let naming = learnt(&[&[&names[0]], &[&names[1]], &[&names[2]]]);
            for name in &names {
                prop_assert_eq!(naming.key(&pod(name)).name, "worker-*.x");
            }
        }
    }
}
