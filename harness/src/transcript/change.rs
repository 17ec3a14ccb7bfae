//! What a transcript says about a write.

use serde_json::Value;

use super::{
    Entry, Masks,
    entry::{Show, answer, counted},
    object::{self, crd_versions, fields, helm_release, is_crd, limited, ownership},
};
use crate::{
    model::{
        Json,
        diff::{ChangedLeaf, LeafChanges, leaves},
        owners,
    },
    proxy::Write,
    record::{Effect, ObjectChange},
};

/// For a program: each object that it wrote. Programs write concurrently, so these are sorted.
pub(super) fn describe_each(
    changes: &[ObjectChange],
    asks_about_change: bool,
    masks: &Masks,
) -> Vec<Value> {
    let mut entries = Vec::new();
    for change in changes {
        let requests: Vec<String> = change.writes.iter().map(request_line).collect();
        let mut entry = Entry::new();
        entry.show("object", masks.text(&change.object.to_string()));
        entry.show("requests", counted(&requests));
        entry.extend(describe(change, asks_about_change, masks));
        entries.push(Value::from(entry));
    }
    entries.sort_by_cached_key(Value::to_string);
    entries
}

fn request_line(Write { call, code, .. }: &Write) -> String {
    let mut line = call.verb.to_string();
    if let Some(subresource) = &call.subresource {
        line += &format!(" {subresource}");
    }
    line += &format!(" at {}", call.version);
    if call.dry_run {
        line += ", dry-run";
    }
    format!("{line} → {}", answer(*code))
}

pub(super) fn describe(change: &ObjectChange, asks_about_change: bool, masks: &Masks) -> Entry {
    let (result, details) = match change.effect() {
        Effect::None | Effect::Unknown => return Entry::new(),
        Effect::Became(after) => return object::describe(&after, masks),
        Effect::CreatedThenDeleted => ("created, then deleted", Entry::new()),
        Effect::Deleted => ("deleted", Entry::new()),
        Effect::Created(crd) if is_crd(&crd) => {
            let mut details = Entry::new();
            details.show("versions", crd_versions(&crd));
            ("created", details)
        }
        Effect::Created(after) => ("created", object::describe(&after, masks)),
        Effect::Written { before, after } => {
            let details = differences(&before, &after, &change.appliers(), masks);
            let result = if details.is_empty() {
                // Up to 1.30 a rewrite turns on the clock, so it shows only in a step that asks.
                if asks_about_change && change.was_stored() && change.is_changed() {
                    "rewritten with the same content"
                } else {
                    "unchanged"
                }
            } else if after.is_being_deleted() && !before.is_being_deleted() {
                "marked for deletion"
            } else {
                "updated"
            };
            (result, details)
        }
    };
    let mut entry = Entry::new();
    if change.was_stored() {
        entry.show("result", result);
    } else {
        entry.show("result", format!("would be {result}"));
    }
    entry.extend(details);
    entry
}

fn differences(before: &Value, after: &Value, appliers: &[&str], masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    if let (Some(old), Some(new)) = (helm_release(before), helm_release(after)) {
        let status = after["metadata"]["labels"]["status"].text();
        if old == new {
            entry.show("helmRelease", new);
        } else {
            entry.show("helmRelease", format!("{old} → {status}"));
        }
        return entry;
    }
    let old = fields(before, masks);
    let new = fields(after, masks);
    let mut changes = LeafChanges::between(&old, &new);
    let mut changed: Entry = changes.changed.iter().map(old_and_new).collect();
    changed.extend(replaced_noise(before, after, &old, &new));
    if is_crd(after) && crd_versions(before) != crd_versions(after) {
        entry.show("versions", crd_versions(after));
        // A version that came or went is in that line; its whole schema would bury the rest.
        keep_only_versions_of(before, &mut changes.added);
        keep_only_versions_of(after, &mut changes.removed);
    }
    entry.show_any("added", limited(changes.added));
    entry.show_any("changed", limited(changed));
    entry.show_any("removed", limited(changes.removed));
    if let Some(list) = changes.reordered {
        entry.show("reordered", list);
    }
    if ownership(before) != ownership(after) {
        entry.show("owners", ownership(after));
    }
    let erased = owners::erased(before, after, appliers);
    let labels: Vec<String> = erased.iter().map(|owner| owner.label()).collect();
    entry.show_any("ownershipErased", labels);
    entry
}

fn old_and_new(ChangedLeaf { path, old, new }: &ChangedLeaf) -> (String, Value) {
    let text = format!("{} → {}", inline(old), inline(new));
    (path.clone(), text.into())
}

/// Text goes without quotes where it cannot be taken for anything else.
fn inline(value: &Value) -> String {
    let text = value.text();
    let is_plain = !text.is_empty()
        && !text.contains(char::is_whitespace)
        && serde_json::from_str::<Value>(text).is_err();
    if is_plain {
        text.to_owned()
    } else {
        value.to_string()
    }
}

/// A certificate or a uid is noise, but its being replaced is not. `old` and `new` are masked.
fn replaced_noise(before: &Value, after: &Value, old: &Entry, new: &Entry) -> Entry {
    let raw_old = leaves(before);
    let raw_new = leaves(after);
    let mut replaced = Entry::new();
    for (path, value) in new {
        if let mask @ ("<pem>" | "<uid>") = value.text()
            && old.get(path) == Some(value)
            && raw_old.get(path) != raw_new.get(path)
        {
            replaced.show(path, format!("{mask} → another {mask}"));
        }
    }
    replaced
}

/// Drops the fields of the versions that `crd` does not have.
fn keep_only_versions_of(crd: &Value, fields: &mut Entry) {
    let versions = crd["spec"]["versions"].items().iter();
    let starts: Vec<String> = versions
        .map(|version| format!(".spec.versions[name={}]", version["name"]))
        .collect();
    fields.retain(|path, _| {
        !path.starts_with(".spec.versions") || starts.iter().any(|start| path.starts_with(start))
    });
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::testing::{present, write};

    fn described(query: &str, before: Value, after: Value, asks_about_change: bool) -> Entry {
        let request = format!("PUT /api/v1/nodes/a{query}");
        let changes = ObjectChange::of(vec![write(&request, present(before), present(after))]);
        describe(&changes[0], asks_about_change, &Masks::default())
    }

    #[test]
    fn only_the_write_that_begins_a_deletion_says_so() {
        let going =
            |it: &str| json!({"metadata": {"deletionTimestamp": "then", "finalizers": [it]}});
        let result = |before, after| described("", before, after, false)["result"].clone();
        let staying = json!({"metadata": {"finalizers": ["a"]}});
        assert_eq!(result(staying, going("a")), "marked for deletion");
        assert_eq!(result(going("a"), going("b")), "updated");
    }

    #[rstest]
    #[case("", false, "unchanged")]
    #[case("", true, "rewritten with the same content")]
    #[case("?dryRun=All", true, "would be unchanged")]
    fn a_rewrite_shows_only_in_a_step_that_asks(
        #[case] query: &str,
        #[case] asks: bool,
        #[case] expected: &str,
    ) {
        let at = |version: &str| json!({"metadata": {"resourceVersion": version}});
        assert_eq!(described(query, at("1"), at("2"), asks)["result"], expected);
    }

    #[test]
    fn types_stay_apart_in_a_changed_value() {
        let before = json!({"gone": {}, "port": 80, "word": "a"});
        let after = json!({"gone": null, "port": "80", "word": "b c"});
        let expected =
            json!({".gone": "{} → null", ".port": "80 → \"80\"", ".word": "a → \"b c\""});
        assert_eq!(described("", before, after, false)["changed"], expected);
    }

    #[test]
    fn what_masks_and_keyed_paths_would_hide_is_still_a_change() {
        let object = |digit: &str, names: [&str; 2]| {
            json!({
                "owner": format!("0000000{digit}-0000-0000-0000-000000000000"),
                "image": format!("a@sha256:{}", digit.repeat(64)),
                "env": names.map(|name| json!({"name": name})),
            })
        };
        let change = described("", object("1", ["A", "B"]), object("2", ["B", "A"]), false);
        assert_eq!(change["changed"][".owner"], "<uid> → another <uid>");
        assert_eq!(change["reordered"], ".env");
        assert!(change["changed"][".image"].text().ends_with("2222"));
    }
}
