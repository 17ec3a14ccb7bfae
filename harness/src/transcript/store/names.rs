//! What the name of a snapshot's file says.

use std::path::PathBuf;

use super::ByMinor;
use crate::model::Minor;

pub(super) const ACCEPTED: &str = ".snap";
pub(super) const PENDING: &str = ".snap.new";

/// A snapshot or a proposal, and what its name says.
pub(super) struct SnapshotFile {
    pub path: PathBuf,
    pub scenario: String,
    pub minors: Vec<Option<Minor>>,
}

/// The scenario and the minors in a file's name without its extension.
pub(super) fn parse_stem(stem: &str) -> Option<(&str, Vec<Option<Minor>>)> {
    let Some((name, range)) = stem.split_once('@') else {
        return Some((stem, vec![None]));
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let first: Minor = first.parse().ok()?;
    let last: Minor = last.parse().ok()?;
    Some((name, first.through(last).map(Some).collect()))
}

pub(super) fn stem(name: &str, first: Option<Minor>, last: Option<Minor>) -> String {
    match (first, last) {
        (Some(first), Some(last)) if first != last => format!("{name}@{first}-{last}"),
        (Some(minor), _) => format!("{name}@{minor}"),
        (None, _) => name.to_owned(),
    }
}

/// The stem and the transcript of each file that is needed. Adjacent minors that agree share one.
pub(super) fn group<'a>(name: &str, transcripts: &'a ByMinor<String>) -> Vec<(String, &'a str)> {
    let all: Vec<(Option<Minor>, &str)> = transcripts
        .iter()
        .map(|(minor, transcript)| (*minor, transcript.as_str()))
        .collect();
    let runs = all.chunk_by(|&(minor, transcript), &(next_minor, next_transcript)| {
        let is_adjacent = match (minor, next_minor) {
            (Some(minor), Some(next_minor)) => next_minor.follows(minor),
            _ => false,
        };
        is_adjacent && transcript == next_transcript
    });
    let mut files = Vec::new();
    for run in runs {
        let (first, transcript) = run[0];
        let (last, _) = run[run.len() - 1];
        files.push((stem(name, first, last), transcript));
    }
    files
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn grouping_loses_and_invents_nothing(
            transcripts in prop::collection::btree_map((24..35u16).prop_map(|it| Some(Minor::new(it))), "[ab]", 0..11)
        ) {
            let mut unfolded = ByMinor::new();
            for (stem, transcript) in group("a-b", &transcripts) {
                let (_, minors) = parse_stem(&stem).unwrap();
                for minor in minors {
                    unfolded.insert(minor, transcript.to_owned());
                }
            }
            prop_assert_eq!(unfolded, transcripts);
        }
    }
}
