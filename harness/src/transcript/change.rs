//! What a transcript says about a write.

use serde_json::Value;

use super::{
    Entry, Masks, brief,
    digest::{cover, cover_or_show, substance},
    entry::{Show, answer, counted},
    mask::Kept,
    object::{
        self, LAST_APPLIED, crd_versions, helm_contents, helm_release, is_crd, limited, ownership,
        uncut_fields, with_long_texts_cut,
    },
};
use crate::{
    model::{
        Json, content,
        diff::{ChangedLeaf, LeafChanges},
        owners,
    },
    proxy::Write,
    record::{Effect, ObjectChange},
    support::shortened,
};

const MAX_NOISE_BYTES: usize = 60;

/// For a program: each object that it wrote. Programs write concurrently, so these are sorted.
pub(super) fn describe_each(
    changes: &[ObjectChange],
    asks_about_change: bool,
    masks: &Masks,
) -> Entry {
    let is_brief = masks.shows_only_changes();
    let mut entries = Vec::new();
    let mut created = Vec::new();
    let mut unchanged = 0;
    for change in changes {
        if is_brief && let Some(line) = brief::creation(change, masks) {
            created.push(line);
            continue;
        }
        let described = describe(change, asks_about_change, masks);
        let is_unchanged = described.get("result").is_some_and(|it| it == "unchanged")
            && described
                .keys()
                .all(|key| key == "result" || key == "simulated");
        // Within one second, a program's new timestamps would have been no change at all.
        if is_unchanged && change.is_net() {
            continue;
        }
        let mut entry = Entry::new();
        entry.show("object", masks.text(&change.object.to_string()));
        if !is_brief || !brief::is_uneventful(change) {
            let requests: Vec<String> = change.writes.iter().map(request_line).collect();
            entry.show_any("requests", counted(&requests));
        } else if is_unchanged {
            unchanged += 1;
            continue;
        }
        entry.extend(described);
        entries.push(Value::from(entry));
    }
    entries.sort_by_cached_key(Value::to_string);
    created.sort();

    let mut entry = Entry::new();
    entry.show_any("created", created);
    entry.show_any("wrote", entries);
    if unchanged > 0 {
        entry.show("unchanged", unchanged);
    }
    entry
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
    let mut entry = describe_effect(change, asks_about_change, masks);
    if let Some(state) = &change.simulated {
        entry.show("simulated", state.as_str());
    }
    cover_or_show(&mut entry, "onTheWay", masks, || {
        let masks = &masks.keeping(Kept::AllButSecrets);
        let mut passing: Vec<Value> = change
            .passing_states()
            .filter_map(|it| substance(&it, masks))
            .collect();
        passing.dedup();
        if !passing.is_empty() {
            let last = change.last_state().and_then(|it| substance(&it, masks));
            passing.retain(|state| Some(state) != last.as_ref());
        }
        passing
    });
    entry
}

fn describe_effect(change: &ObjectChange, asks_about_change: bool, masks: &Masks) -> Entry {
    let (result, details) = match change.effect() {
        Effect::None | Effect::Unknown => return Entry::new(),
        Effect::Became(after) => return object::describe(&after, masks),
        Effect::CreatedThenDeleted => ("created, then deleted", Entry::new()),
        Effect::Deleted => ("deleted", Entry::new()),
        Effect::Created(crd) if is_crd(&crd) && !masks.shows_all() => {
            let mut details = Entry::new();
            details.show("versions", crd_versions(&crd));
            cover(&mut details, masks, || substance(&crd, masks));
            ("created", details)
        }
        Effect::Created(after) => ("created", object::describe(&after, masks)),
        Effect::Replaced { before, after } => {
            ("replaced", differences(&before, &after, None, masks))
        }
        Effect::Written { before, after } => {
            let details = differences(&before, &after, Some(&change.appliers()), masks);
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

/// There are no `appliers` if `after` is another object. Its noise and its owners are then all new.
fn differences(before: &Value, after: &Value, appliers: Option<&[&str]>, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    if let (Some(old), Some(new)) = (helm_release(before), helm_release(after)) {
        let status = after["metadata"]["labels"]["status"].text();
        if old == new {
            entry.show("helmRelease", new);
        } else {
            entry.show("helmRelease", format!("{old} → {status}"));
        }
        cover_or_show(&mut entry, "release", masks, || helm_contents(after, masks));
        return entry;
    }
    let uncut = [before, after].map(|object| uncut_fields(object, masks));
    let [old, new] = uncut
        .clone()
        .map(|fields| with_long_texts_cut(fields, masks));
    let mut changes = LeafChanges::between(&old, &new);
    let mut left_out = Vec::new();
    if is_crd(after) && crd_versions(before) != crd_versions(after) && !masks.shows_all() {
        entry.show("versions", crd_versions(after));
        // A version that came or went is in that line; its whole schema would bury the rest.
        left_out.extend(take_other_versions(before, &mut changes.added));
        take_other_versions(after, &mut changes.removed);
    }
    if is_crd(after) && masks.shows_only_changes() {
        let (sums, taken) = brief::sum_up_schemas(&mut changes);
        entry.show_any("schemas", sums);
        left_out.extend(taken);
    }
    let mut changed: Entry = changes.changed.iter().map(old_and_new).collect();
    if appliers.is_some() {
        changed.extend(replaced_noise(before, after, &uncut, masks));
    }
    entry.show_any("added", limited(changes.added, masks));
    entry.show_any("changed", limited(changed, masks));
    entry.show_any("removed", limited(changes.removed, masks));
    if let Some(list) = changes.reordered {
        entry.show("reordered", list);
        left_out.push(("order".to_owned(), new.keys().cloned().collect()));
    }
    let [old_owners, new_owners] = [before, after].map(ownership);
    if old_owners != new_owners {
        let managers = |owners: &Value| {
            Vec::from_iter(
                owners
                    .as_object()
                    .into_iter()
                    .flat_map(Entry::keys)
                    .cloned(),
            )
        };
        if !masks.shows_only_changes() {
            entry.show("owners", new_owners);
        } else {
            if managers(&old_owners) != managers(&new_owners) {
                entry.show("managers", managers(&new_owners));
            }
            left_out.push(("owners".to_owned(), masks.value(&new_owners)));
        }
    }
    if let Some(appliers) = appliers {
        let erased = owners::erased(before, after, appliers);
        let labels: Vec<String> = erased.iter().map(|owner| owner.label()).collect();
        entry.show_any("ownershipErased", labels);
    }
    cover_or_show(&mut entry, "after", masks, || Entry::from_iter(left_out));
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

/// An address or a certificate is noise, but its being replaced is not. Whether a time or a
/// resource version moves on turns on the clock.
fn replaced_noise(before: &Value, after: &Value, masked: &[Entry; 2], masks: &Masks) -> Entry {
    let raw = |object| content::fields(&content::without_bookkeeping(object));
    let changes = LeafChanges::between(&raw(before), &raw(after));
    let mut replaced = Entry::new();
    let [old, new] = masked;
    let is_of_the_clock = |text: &str| ["<time>", "<rv>"].iter().any(|it| text.contains(it));
    // kubectl's annotation only repeats the other fields.
    for ChangedLeaf { path, .. } in &changes.changed {
        if let Some(value) = new.get(path)
            && old.get(path) == Some(value)
            && !is_of_the_clock(&value.to_string())
            && !path.ends_with(LAST_APPLIED)
        {
            let shown = shortened(&inline(value), MAX_NOISE_BYTES);
            replaced.show(path, format!("{shown} → another {shown}"));
        }
    }
    if old == new {
        let is_shown = |path: &&String| !masks.shows_only_changes() || !brief::is_left_out(path);

        for path in changes
            .added
            .keys()
            .filter(is_shown)
            .map(|path| masks.text(path))
        {
            if !is_of_the_clock(&path) {
                replaced.show(&path, "under another key");
            }
        }
    }
    replaced
}

/// Removes the fields of the versions that `crd` does not have, and returns them.
fn take_other_versions(crd: &Value, fields: &mut Entry) -> Entry {
    let versions = crd["spec"]["versions"].items().iter();
    let starts: Vec<String> = versions
        .map(|version| format!(".spec.versions[name={}]", version["name"]))
        .collect();
    let is_kept = |(path, _): &(String, Value)| {
        !path.starts_with(".spec.versions") || starts.iter().any(|start| path.starts_with(start))
    };
    let (kept, others) = std::mem::take(fields).into_iter().partition(is_kept);
    *fields = kept;
    others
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
    fn an_object_with_another_uid_was_replaced_and_lost_no_owner() {
        let object = |uid: &str, manager: &str| {
            let owner = json!({"manager": manager, "fieldsV1": {"f:a": {}}});
            let managers = if manager.is_empty() {
                json!([])
            } else {
                json!([owner])
            };
            json!({"metadata": {"uid": uid, "managedFields": managers}, "a": 1})
        };
        let same = described("", object("1", "m"), object("2", "m"), false);
        assert_eq!(Value::from(same), json!({"result": "replaced"}));
        let erased = |uid| {
            described("", object("1", "m"), object(uid, ""), false).contains_key("ownershipErased")
        };
        assert_eq!([erased("1"), erased("2")], [true, false]);
    }

    #[rstest]
    #[case(json!({"ip": "10.96.0.1"}), json!({"ip": "10.96.0.2"}), json!({".ip": "<ip> → another <ip>"}))]
    #[case(json!({"url": "http://localhost:8080"}), json!({"url": "http://localhost:9090"}), json!({".url": "http://<address> → another http://<address>"}))]
    #[case(json!({"10.96.0.1": 1}), json!({"10.96.0.2": 1}), json!({"[\"<ip>\"]": "under another key"}))]
    fn noise_that_is_replaced_is_a_change(
        #[case] before: Value,
        #[case] after: Value,
        #[case] expected: Value,
    ) {
        assert_eq!(
            described("?dryRun=All", before, after, false)["changed"],
            expected
        );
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
