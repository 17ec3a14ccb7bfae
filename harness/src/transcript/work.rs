//! What the started programs did, as `quiet` records it.

use std::collections::BTreeSet;

use super::{
    Entry, Masks, change,
    entry::{Show, counted},
    fault,
};
use crate::record::ProgramWork;

pub(super) fn describe(programs: &[ProgramWork], masks: &Masks) -> Entry {
    let described = programs.iter().filter_map(|work| of_one(work, masks));
    let mut entry = Entry::new();
    entry.show_any("programs", Vec::from_iter(described));
    if entry.is_empty() && !programs.is_empty() {
        entry.show("programs", "changed nothing");
    }
    entry
}

/// `None` if it did nothing. How often it tried something is chance, so each line stands once.
fn of_one(work: &ProgramWork, masks: &Masks) -> Option<Entry> {
    let injected = work
        .injections
        .iter()
        .map(|it| masks.text(&fault::injection(it)));
    let refused = work.refusals.iter().map(|it| masks.output(&it.to_string()));
    let exits: Vec<String> = work.exits.iter().map(|it| format!("status {it}")).collect();

    let mut entry = Entry::new();
    entry.show("program", work.name.as_str());
    entry.show_any("injected", Vec::from_iter(BTreeSet::from_iter(injected)));
    entry.show_any("refused", Vec::from_iter(BTreeSet::from_iter(refused)));
    entry.show_any("exited", counted(&exits));
    entry.extend(change::describe_each(&work.changes, false, masks));
    (entry.len() > 1).then_some(entry)
}
