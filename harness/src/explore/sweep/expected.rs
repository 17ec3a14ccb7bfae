//! The state that a run must come back to, and how it differs from that. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::state::{Group, Groups, Identity, Matching, State};
use crate::{model::FieldPath, record::AsShown, support::shortened, transcript::Masks};

const OUTCOME_KEYS: [&str; 4] = [".phase", ".state", ".status", ".ready"];
const MAX_VALUE_BYTES: usize = 100;
/// How much of two long values is shown before the place where they part.
const CONTEXT_BYTES: usize = 20;

/// What the runs without a fault agree on at one point of the steps. It has the objects that they
/// touched. All others are to stay as they were.
pub(super) struct Expected(BTreeMap<Identity, ExpectedGroup>);

#[derive(Default)]
struct ExpectedGroup {
    count: usize,
    losses: usize,
    fields: BTreeMap<String, Field>,
    /// The paths of the maps and lists whose keys are made up.
    open: Vec<String>,
}

#[derive(PartialEq)]
enum Field {
    Values(Vec<String>),
    AnyValue,
    /// Some runs had it, and some did not.
    Optional,
}

/// How a state falls short, in a line each.
#[derive(Default)]
pub(super) struct Shortfall {
    /// What may yet be mended.
    pub differences: Vec<String>,
    /// The deletions, which cannot.
    pub losses: Vec<String>,
}

/// A state, and the revision of the check before it.
pub(super) type Checked<'a> = (&'a State, i64);

fn are_alike(one: &[String], other: &[String], masks: &Masks) -> bool {
    let masked = |values: &[String]| {
        let mut values: Vec<String> = values.iter().map(|it| masks.text(it)).collect();
        values.sort();
        values
    };
    one == other || masked(one) == masked(other)
}

fn is_below(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer)
        .is_some_and(|rest| rest.starts_with(['.', '[']))
}

/// Whether the field says in a word how things have turned out, which is never noise.
fn is_outcome(path: &str, values: &[String]) -> bool {
    let is_word = |value: &String| value.trim_matches('"').chars().all(char::is_alphabetic);
    path.starts_with(".status")
        && OUTCOME_KEYS.iter().any(|key| path.ends_with(key))
        && values.iter().all(is_word)
}

/// The paths of the outcomes on which the runs disagree.
fn disputed_outcomes<'a>(groups: &[&'a Group]) -> BTreeSet<&'a String> {
    let fields = groups.iter().flat_map(|group| &group.fields);
    let disputed = fields.filter(|(path, values)| {
        is_outcome(path, values) && groups.iter().any(|it| it.fields.get(*path) != Some(values))
    });
    disputed.map(|(path, _)| path).collect()
}

/// The innermost places in which each run has a path that no other has.
fn open_places(groups: &[&Group]) -> Vec<String> {
    let is_in_all = |outer: &String| {
        groups
            .iter()
            .all(|it| it.fields.keys().any(|path| is_below(path, outer)))
    };
    let place_of = |path: &String| {
        let parent = |path: &FieldPath| path.split_last().map(|(parent, _)| parent);
        let around = std::iter::successors(parent(&path.parse().ok()?), parent);
        around.map(|it| it.to_string()).find(is_in_all)
    };
    let places_in = |group: &&Group| {
        let is_own = |path: &&String| {
            groups
                .iter()
                .filter(|it| it.fields.contains_key(*path))
                .count()
                == 1
        };
        BTreeSet::from_iter(group.fields.keys().filter(is_own).filter_map(place_of))
    };
    let common = groups.iter().map(places_in).reduce(|a, b| &a & &b);
    common.into_iter().flatten().collect()
}

impl ExpectedGroup {
    fn of(groups: &[&Group], masks: &Masks) -> Self {
        let mut fields = BTreeMap::new();
        for path in BTreeSet::from_iter(groups.iter().flat_map(|it| it.fields.keys())) {
            let all: Option<Vec<_>> = groups.iter().map(|it| it.fields.get(path)).collect();
            let field = match all.as_deref() {
                Some([first, rest @ ..]) if rest.iter().all(|it| are_alike(first, it, masks)) => {
                    Field::Values(first.to_vec())
                }
                Some(_) => Field::AnyValue,
                None => Field::Optional,
            };
            fields.insert(path.clone(), field);
        }
        let open = if groups.len() > 1 {
            open_places(groups)
        } else {
            Vec::new()
        };
        fields.retain(|path, field| {
            *field != Field::Optional || !open.iter().any(|it| is_below(path, it))
        });
        Self {
            count: groups.first().map_or(0, |it| it.count),
            losses: 0,
            fields,
            open,
        }
    }

    fn differing_fields(
        &self,
        identity: &Identity,
        found: &Group,
        masks: &Masks,
        as_shown: AsShown<'_>,
    ) -> Vec<String> {
        let mut lines = Vec::new();
        for path in BTreeSet::from_iter(self.fields.keys().chain(found.fields.keys())) {
            let is_secret = identity.key.resource == "secrets" && path.starts_with(".data");
            let shown = |values: &Vec<String>| {
                if is_secret {
                    "<secret>".to_owned()
                } else {
                    as_shown(&values.join(", "))
                }
            };
            let values = found.fields.get(path);
            let wanted = match (self.fields.get(path), values) {
                (Some(Field::Optional), _) | (Some(Field::AnyValue), Some(_)) => continue,
                (Some(Field::Values(wanted)), Some(values)) if are_alike(wanted, values, masks) => {
                    continue;
                }
                (None, _) if self.open.iter().any(|outer| is_below(path, outer)) => continue,
                (Some(Field::Values(wanted)), _) => shown(wanted),
                (Some(Field::AnyValue), None) => "set".to_owned(),
                (None, _) => "unset".to_owned(),
            };
            let place = as_shown(&format!("{identity}: {path}"));
            lines.push(match values.map_or("unset".to_owned(), shown) {
                found if found == wanted => format!("{place} has another value"),
                found => {
                    let [found, wanted] = excerpts([&found, &wanted]);
                    format!("{place} is {found}, not {wanted}")
                }
            });
        }
        lines
    }
}

/// Two texts, each cut down to where they differ if it is long.
fn excerpts(texts: [&str; 2]) -> [String; 2] {
    let shared = texts[0]
        .bytes()
        .zip(texts[1].bytes())
        .take_while(|(a, b)| a == b)
        .count();
    texts.map(|text| {
        let start = text.floor_char_boundary(shared.saturating_sub(CONTEXT_BYTES));
        if text.len() <= MAX_VALUE_BYTES || start == 0 {
            return shortened(text, MAX_VALUE_BYTES);
        }
        format!("…{}", shortened(&text[start..], MAX_VALUE_BYTES))
    })
}

fn differing_count(identity: &Identity, found: &Group, wanted: usize) -> String {
    let finalizers = Vec::from_iter(found.stuck_on.iter().map(String::as_str)).join(" and ");
    match (found.count, wanted) {
        _ if !finalizers.is_empty() => format!("{identity} is stuck on the finalizer {finalizers}"),
        (0, 1) => format!("{identity} is missing"),
        (1, 0) => format!("{identity} is left over"),
        (found, wanted) => format!("{identity}: there are {found}, not {wanted}"),
    }
}

impl Expected {
    /// The error names the objects on whose number or outcome the runs disagree.
    pub fn learn(runs: &[Checked<'_>], matching: &Matching<'_>) -> Result<Self, Vec<String>> {
        let all: Vec<Groups> = runs
            .iter()
            .map(|(state, _)| matching.groups(&state.lives, state.start))
            .collect();
        let touched = all.iter().flatten().filter(|(_, group)| group.is_touched);
        let nothing = Group::default();
        let mut expected = BTreeMap::new();
        let mut disagreements = Vec::new();
        for identity in BTreeSet::from_iter(touched.map(|(identity, _)| identity)) {
            let groups: Vec<&Group> = all
                .iter()
                .map(|it| it.get(identity).unwrap_or(&nothing))
                .collect();
            let mut group = ExpectedGroup::of(&groups, matching.masks);
            if groups.iter().any(|it| it.count != group.count) {
                disagreements.push(format!(
                    "the runs differ in how many there are of {identity}"
                ));
            } else {
                let paths = disputed_outcomes(&groups).into_iter();
                disagreements
                    .extend(paths.map(|path| format!("the runs differ in {identity}: {path}")));
            }
            let losses = groups
                .iter()
                .zip(runs)
                .map(|(it, (_, since))| it.losses(*since, group.count));
            group.losses = losses.max().unwrap_or(0);
            expected.insert(identity.clone(), group);
        }
        if disagreements.is_empty() {
            Ok(Self(expected))
        } else {
            Err(disagreements)
        }
    }

    /// The objects that exist.
    pub fn objects(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter_map(|(identity, group)| match group.count {
                0 => None,
                1 => Some(identity.to_string()),
                count => Some(format!("{identity} ({count})")),
            })
    }

    /// The fields that may have any value.
    pub fn noise(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (identity, group) in &self.0 {
            let varying = group
                .fields
                .iter()
                .filter(|(_, field)| !matches!(field, Field::Values(_)));
            let paths = varying.map(|(path, _)| path).chain(&group.open);
            lines.extend(paths.map(|path| format!("{identity}: {path}")));
        }
        lines
    }

    pub fn compare(
        &self,
        (state, since): Checked<'_>,
        matching: &Matching<'_>,
        as_shown: AsShown<'_>,
    ) -> Shortfall {
        let groups = matching.groups(&state.lives, state.start);
        let at_start = matching.groups(&state.at_start, state.start);
        let touched = groups
            .iter()
            .filter(|(_, group)| group.is_touched)
            .map(|(identity, _)| identity);
        let nothing = Group::default();
        let mut shortfall = Shortfall::default();
        for identity in BTreeSet::from_iter(self.0.keys().chain(touched)) {
            let found = groups.get(identity).unwrap_or(&nothing);
            let unchanged = ExpectedGroup::of(at_start.get(identity).as_slice(), matching.masks);
            let expected = self.0.get(identity).unwrap_or(&unchanged);
            if found.count != expected.count {
                shortfall.differences.push(as_shown(&differing_count(
                    identity,
                    found,
                    expected.count,
                )));
                continue;
            }
            let lines = expected.differing_fields(identity, found, matching.masks, as_shown);
            shortfall.differences.extend(lines);
            if found.losses(since, expected.count) > expected.losses {
                shortfall
                    .losses
                    .push(as_shown(&format!("{identity} was deleted, and made again")));
            }
        }
        // A report shows the first few, and annotations are mostly a framework's own notes.
        shortfall
            .differences
            .sort_by_key(|line| line.contains(": .metadata.annotations"));
        shortfall
    }
}

#[cfg(test)]
mod tests;
