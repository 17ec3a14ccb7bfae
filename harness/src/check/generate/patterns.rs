//! Compares two patterns, by walking their automata side by side.

use std::collections::{HashSet, VecDeque};

use regex_automata::{
    Anchored, MatchKind,
    hybrid::{
        LazyStateID,
        dfa::{Cache, DFA},
    },
    nfa::thompson,
    util::{start, syntax},
};

/// The walk is given up after this many pairs of states.
const MAX_STATES: usize = 20_000;

struct Automaton {
    dfa: DFA,
    cache: Cache,
}

impl Automaton {
    /// It reads whole texts, and accepts those that `pattern` matches somewhere.
    fn new(pattern: &str) -> Option<Self> {
        // A cleared cache would make the states that the walk holds meaningless.
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(32 << 20)
            .minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder()
            .configure(config)
            .syntax(syntax::Config::new().unicode(false).utf8(false))
            .thompson(
                thompson::Config::new()
                    .utf8(false)
                    .nfa_size_limit(Some(4 << 20)),
            )
            .build(&format!("(?s:.*)(?:{pattern})(?s:.*)"))
            .ok()?;
        let cache = dfa.create_cache();
        Some(Self { dfa, cache })
    }

    fn start(&mut self) -> Option<LazyStateID> {
        let config = start::Config::new().anchored(Anchored::Yes);
        self.dfa.start_state(&mut self.cache, &config).ok()
    }

    fn next(&mut self, state: LazyStateID, byte: u8) -> Option<LazyStateID> {
        self.dfa.next_state(&mut self.cache, state, byte).ok()
    }

    fn accepts(&mut self, state: LazyStateID) -> Option<bool> {
        Some(
            self.dfa
                .next_eoi_state(&mut self.cache, state)
                .ok()?
                .is_match(),
        )
    }
}

/// The shortest ASCII text of at least `shortest` characters that `old` matches and `new` does not.
/// The outer `None` means that it cannot be told whether there is one.
fn search(old: &str, new: &str, shortest: usize) -> Option<Option<String>> {
    let (mut old, mut new) = (Automaton::new(old)?, Automaton::new(new)?);
    let readable_first = (b'a'..=b'z')
        .chain(b'1'..=b'9')
        .chain(b'A'..=b'Z')
        .chain(b'!'..=b'~');
    let mut alphabet: Vec<u8> = readable_first.chain((0..128).rev()).collect();
    let mut classes = HashSet::new();
    alphabet.retain(|byte| classes.insert([&old, &new].map(|it| it.dfa.byte_classes().get(*byte))));

    let mut queue = VecDeque::from([(old.start()?, new.start()?, String::new())]);
    let mut seen = HashSet::new();
    while let Some((in_old, in_new, text)) = queue.pop_front() {
        if text.len() >= shortest && old.accepts(in_old)? && !new.accepts(in_new)? {
            return Some(Some(text));
        }
        for &byte in &alphabet {
            let next = (old.next(in_old, byte)?, new.next(in_new, byte)?);
            if seen.insert((next, shortest.min(text.len() + 1))) {
                queue.push_back((next.0, next.1, format!("{text}{}", char::from(byte))));
            }
        }
        if seen.len() > MAX_STATES {
            return None;
        }
    }
    Some(None)
}

/// A text of at least `shortest` characters that `old` matches and `new` does not.
pub(in crate::check) fn only_in_old(old: &str, new: &str, shortest: usize) -> Option<String> {
    search(old, new, shortest).flatten()
}

/// Whether `new` is certain to match every text that `old` does.
pub(in crate::check) fn is_within(old: &str, new: &str) -> bool {
    // Unless a pattern names them, it treats all other characters as it does a control character.
    let is_of_ascii = |pattern: &str| {
        let ways_out = [r"\p", r"\P", r"\x", r"\0", r"\1", "[:"];
        pattern.is_ascii() && !ways_out.iter().any(|it| pattern.contains(it))
    };
    is_of_ascii(old) && is_of_ascii(new) && search(old, new, 0) == Some(None)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::Regex;
    use rstest::rstest;

    use super::*;
    use crate::check::generate::text::{matching, tests::pattern};

    #[rstest]
    #[case("^[a-z]+$", "^[a-y]+$", Some("z"))]
    #[case("^[a-z]{1,9}$", "^[a-z]{1,4}$", Some("aaaaa"))]
    #[case("^([0-9]+(ms|s|m))+$", "^([0-9]+(s|m))+$", Some("1ms"))]
    #[case("[0-9]", "^[0-9]", Some("a1"))]
    #[case("^a$", "a", None)]
    fn the_difference_is(#[case] old: &str, #[case] new: &str, #[case] text: Option<&str>) {
        assert_eq!(only_in_old(old, new, 1).as_deref(), text);
        assert_eq!(is_within(old, new), text.is_none());
    }

    #[test]
    fn nothing_is_certain_beyond_ascii() {
        assert!(!is_within("^[^/]$", r"^[\x00-\x7f]$"));
        assert!(!is_within("(", "("));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_difference_is_one_and_none_is_none(old in pattern(), new in pattern()) {
            let [old, new] = [old, new].map(|it| format!("^{}$", it.replace('é', "b")));
            let [in_old, in_new] = [&old, &new].map(|it| Regex::new(it).unwrap());
            match only_in_old(&old, &new, 0) {
                Some(text) => prop_assert!(in_old.is_match(&text) && !in_new.is_match(&text)),
                None => prop_assert!(in_new.is_match(&matching(&old, 1, 3).unwrap())),
            }
        }
    }
}
