//! A map's entries as written, with its merge keys and equal keys worked out.

use std::collections::{HashMap, HashSet};

use super::{Kind, Node};
use crate::scenario::source::Problem;

/// What to do with two equal keys in a map. kubectl lets the last one win, but in skewer's own
/// files that would lose a step.
#[derive(Clone, Copy)]
pub(crate) enum Duplicates {
    Refuse,
    LastWins,
}

pub(super) enum Key {
    Own(Node),
    /// `<<`
    Merge,
}

/// Scenarios use keys as they are spelt, so `on` and `yes` stay apart. `11` and `0xB` do not.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Text(String),
    Integer(i64),
    Literal(String),
}

fn identity(key: &Node) -> Identity {
    match &key.kind {
        Kind::Literal { value, spelling } => match value.as_i64() {
            Some(number) if !spelling.contains('.') => Identity::Integer(number),
            _ => Identity::Literal(spelling.clone()),
        },
        _ => Identity::Text(key.text().unwrap_or_default().to_owned()),
    }
}

/// As in kubectl, the last value for a key wins even if `<<` brings it, and among the maps of one
/// `<<` the first wins. The map's own keys come first.
pub(super) fn entries(
    written: Vec<(Key, Node)>,
    duplicates: Duplicates,
) -> Result<Vec<(Node, Node)>, Problem> {
    let mut entries: Vec<(Node, Node)> = Vec::with_capacity(written.len());
    let mut positions = HashMap::new();
    for (key, _) in &written {
        let Key::Own(key) = key else { continue };
        let position = *positions.entry(identity(key)).or_insert(entries.len());
        if position == entries.len() {
            let placeholder = Node {
                kind: Kind::Null,
                span: key.span,
            };
            entries.push((key.clone(), placeholder));
        } else if matches!(duplicates, Duplicates::Refuse) {
            let name = key.text().unwrap_or_default();
            return Err(key.problem(format!("duplicate mapping key: {name}")));
        }
    }
    let mut set = |key: Node, value: Node| {
        let position = *positions.entry(identity(&key)).or_insert(entries.len());
        match entries.get_mut(position) {
            Some(entry) => entry.1 = value,
            None => entries.push((key, value)),
        }
    };
    for (key, value) in written {
        match key {
            Key::Own(key) => set(key, value),
            Key::Merge => {
                let mut seen = HashSet::new();
                for (key, value) in merged(value)? {
                    if seen.insert(identity(&key)) {
                        set(key, value);
                    }
                }
            }
        }
    }
    Ok(entries)
}

/// The entries of the map, or of all the maps, after a `<<`.
fn merged(value: Node) -> Result<Vec<(Node, Node)>, Problem> {
    match value.kind {
        Kind::Map(entries) => Ok(entries),
        Kind::Null => Ok(Vec::new()),
        Kind::List(maps) => {
            let mut entries = Vec::new();
            for map in maps {
                entries.extend(merged(map)?);
            }
            Ok(entries)
        }
        _ => Err(value.mismatch("a map or a list of maps to merge")),
    }
}
