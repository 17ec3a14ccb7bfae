//! `record: changes` and `record: summary`, which sum up what a reviewer would only scroll past.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Entry, Masks,
    digest::{cover, digest, substance},
    entry::Show,
    mask::Kept,
    object::{self, LAST_APPLIED},
};
use crate::{
    model::{Json, diff::LeafChanges},
    record::{Effect, ObjectChange, Outcome},
};

/// Each release of a chart changes these on every object.
const LABELS: [&str; 3] = [
    "[\"helm.sh/chart\"]",
    "[\"app.kubernetes.io/version\"]",
    ".chart",
];

pub(super) fn is_left_out(path: &str) -> bool {
    let is_label = |label: &&str| {
        path.strip_suffix(label)
            .is_some_and(|it| it.ends_with(".metadata.labels"))
    };
    path == ".metadata.generation" || path.ends_with(LAST_APPLIED) || LABELS.iter().any(is_label)
}

/// Whether its requests say no more than its result does.
pub(super) fn is_uneventful(change: &ObjectChange) -> bool {
    change.writes.iter().all(|write| write.was_stored())
}

/// A line for an object that was simply created.
pub(super) fn creation(change: &ObjectChange, masks: &Masks) -> Option<String> {
    let Effect::Created(created) = change.effect() else {
        return None;
    };
    if !is_uneventful(change) || object::helm_release(&created).is_some() {
        return None;
    }
    let mut notes = if object::is_crd(&created) {
        vec![object::crd_versions(&created)]
    } else {
        images(&created, masks)
    };
    notes.extend(
        change
            .simulated
            .iter()
            .map(|state| format!("simulated {state}")),
    );
    if masks.wants_digests()
        && let Some(contents) = substance(&created, &masks.keeping(Kept::AllButSecrets))
    {
        notes.push(format!("digest {}", digest(contents.to_string())));
    }
    let name = masks.text(&change.object.to_string());
    Some(if notes.is_empty() {
        name
    } else {
        format!("{name} ({})", notes.join(", "))
    })
}

fn images(object: &Value, masks: &Masks) -> Vec<String> {
    let mut fields = object::uncut_fields(object, masks);
    fields.retain(|path, value| path.ends_with("].image") && value.is_string());
    let mut images: Vec<String> = fields.values().map(|it| it.text().to_owned()).collect();
    images.dedup();
    images
}

/// Takes the changes to a CRD's schemas out of `changes`, and gives their number for each version.
pub(super) fn sum_up_schemas(changes: &mut LeafChanges) -> (Entry, Entry) {
    let mut counts = BTreeMap::<String, BTreeMap<&str, usize>>::new();
    let mut taken = Entry::new();
    let mut keeps = |path: &String, value: &Value, what: &'static str| {
        let Some((version, _)) = path
            .strip_prefix(".spec.versions[name=\"")
            .and_then(|it| it.split_once("\"].schema."))
        else {
            return true;
        };
        *counts
            .entry(version.to_owned())
            .or_default()
            .entry(what)
            .or_default() += 1;
        taken.show(&format!("{what} {path}"), value.clone());
        false
    };
    changes
        .added
        .retain(|path, value| keeps(path, value, "added"));
    changes
        .changed
        .retain(|leaf| keeps(&leaf.path, &leaf.new, "changed"));
    changes
        .removed
        .retain(|path, value| keeps(path, value, "removed"));
    let sums = counts
        .iter()
        .map(|(version, counts)| (version.clone(), in_words(counts).into()));
    (sums.collect(), taken)
}

fn in_words(counts: &BTreeMap<&str, usize>) -> String {
    Vec::from_iter(counts.iter().map(|(what, count)| format!("{count} {what}"))).join(", ")
}

/// `entry` has all that `record: changes` would show.
pub(super) fn summary(entry: Entry, outcome: &Outcome, masks: &Masks) -> Entry {
    const KEPT: [&str; 11] = [
        "step", "cluster", "server", "ready", "as", "do", "status", "exit", "message", "result",
        "injected",
    ];
    let is_kept = |(key, _): &(String, Value)| {
        KEPT.contains(&key.as_str()) || (key == "stderr" && !outcome.succeeded())
    };
    let (mut summary, rest): (Entry, Entry) = entry.into_iter().partition(is_kept);
    let mut counts = BTreeMap::new();
    for change in outcome
        .all_changes()
        .filter(|it| it.was_stored() && !it.object.is_chatter())
    {
        let what = match change.effect() {
            Effect::Created(_) => "created",
            Effect::Deleted => "deleted",
            Effect::None | Effect::CreatedThenDeleted => continue,
            // Whether a write that changes nothing is stored again may turn on the clock.
            Effect::Written { before, after }
                if object::uncut_fields(&before, masks) == object::uncut_fields(&after, masks) =>
            {
                continue;
            }
            Effect::Written { .. }
            | Effect::Replaced { .. }
            | Effect::Became(_)
            | Effect::Unknown => "updated",
        };
        *counts.entry(what).or_default() += 1;
    }
    if !counts.is_empty() && !summary.contains_key("result") {
        summary.show("objects", in_words(&counts));
    }
    cover(&mut summary, masks, || rest);
    summary
}
