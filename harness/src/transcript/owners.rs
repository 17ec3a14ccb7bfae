//! Field owners as a transcript shows them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Entry;
use crate::model::{FieldPath, owners::Owner};

/// For each owner, its paths, with siblings joined: `.spec.{port,size}`.
pub(super) fn describe(owners: &[Owner<'_>]) -> Entry {
    let paths_of = |owner: &Owner<'_>| {
        let mut siblings = BTreeMap::<(String, bool), Vec<String>>::new();
        for (parent, last) in owner.leaves().filter_map(FieldPath::split_last) {
            let (parent, last) = (
                if parent.segments().is_empty() {
                    String::new()
                } else {
                    parent.to_string()
                },
                last.to_string(),
            );
            match last.strip_prefix('.') {
                Some(name) => siblings
                    .entry((parent, true))
                    .or_default()
                    .push(name.to_owned()),
                None => drop(siblings.insert((parent + &last, false), Vec::new())),
            }
        }
        let line = |((parent, _), names): ((String, bool), Vec<String>)| match &names[..] {
            [] => parent,
            [name] => format!("{parent}.{name}"),
            _ => format!("{parent}.{{{}}}", names.join(",")),
        };
        siblings.into_iter().map(line).collect::<Value>()
    };
    owners
        .iter()
        .map(|owner| (owner.label(), paths_of(owner)))
        .collect()
}
