//! What a transcript says about an object: enough to follow the story, and never a dump.

use serde_json::{Value, json};

use super::{Entry, Masks};
use crate::model::{
    Json,
    diff::{LeafChanges, leaves},
    owners,
};

const MAX_FIELDS: usize = 60;
const MAX_TEXT_BYTES: usize = 400;
const BOOKKEEPING: [&str; 8] = [
    "name",
    "generateName",
    "namespace",
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "managedFields",
    "selfLink",
];

/// An object's fields and owners.
pub(crate) fn describe_object(object: &Value, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    if let Some(release) = helm_release(object) {
        entry.insert("helmRelease".into(), release.into());
        return entry;
    }
    let mut fields = fields(object, masks);
    if is_crd(object) {
        fields.retain(|path, _| {
            !path.starts_with(".spec.versions")
                && !path.starts_with(".spec.names")
                && !path.starts_with(".spec.group")
        });
        entry.insert("versions".into(), crd_versions(object));
    }
    if fields.get(".metadata.generation") == Some(&json!(1)) {
        fields.shift_remove(".metadata.generation");
    }
    insert_fields(&mut entry, "fields", fields);
    if object["metadata"].is_object() {
        entry.insert("owners".into(), ownership(object));
    }
    entry
}

/// What a write did to an object. `None` is no object.
pub(crate) fn describe_change(
    before: Option<&Value>,
    after: Option<&Value>,
    appliers: &[&str],
    masks: &Masks,
) -> Entry {
    let result = |word: &str| Entry::from_iter([("result".to_owned(), word.into())]);
    let (before, after) = match (before, after) {
        (_, None) => return result("deleted"),
        (None, Some(after)) if is_crd(after) => {
            return result("created")
                .into_iter()
                .chain([("versions".into(), crd_versions(after))])
                .collect();
        }
        (None, Some(after)) => {
            return result("created")
                .into_iter()
                .chain(describe_object(after, masks))
                .collect();
        }
        (Some(before), Some(after)) => (before, after),
    };
    let is_going = |object: &Value| object["metadata"]["deletionTimestamp"].is_string();
    let mut entry = result(if is_going(after) && !is_going(before) {
        "marked for deletion"
    } else {
        "updated"
    });
    if let (Some(old), Some(new)) = (helm_release(before), helm_release(after)) {
        entry.insert(
            "helmRelease".into(),
            if old == new {
                new
            } else {
                format!("{old} → {}", after["metadata"]["labels"]["status"].text())
            }
            .into(),
        );
        return entry;
    }
    let (old, new) = (fields(before, masks), fields(after, masks));
    let mut diff = LeafChanges::between(&old, &new);
    let mut changed: Entry = diff
        .changed
        .iter()
        .map(|leaf| {
            (
                leaf.path.clone(),
                format!("{} → {}", inline(&leaf.old), inline(&leaf.new)).into(),
            )
        })
        .collect();
    // A certificate or a uid is noise, but its being replaced is not.
    let (raw_old, raw_new) = (leaves(before), leaves(after));
    for (path, mask) in new.iter().filter(|(path, mask)| {
        (*mask == "<pem>" || *mask == "<uid>") && old.get(*path) == Some(mask)
    }) {
        if raw_old.get(path) != raw_new.get(path) {
            changed.insert(
                path.clone(),
                format!("{0} → another {0}", mask.text()).into(),
            );
        }
    }
    if is_crd(after) && crd_versions(before) != crd_versions(after) {
        entry.insert("versions".into(), crd_versions(after));
        // A version that came or went is in that line; its whole schema would bury the rest.
        for (fields, other) in [(&mut diff.added, before), (&mut diff.removed, after)] {
            let is_shared = |path: &str| {
                other["spec"]["versions"]
                    .items()
                    .iter()
                    .any(|v| path.starts_with(&format!(".spec.versions[name={}]", v["name"])))
            };
            fields.retain(|path, _| !path.starts_with(".spec.versions") || is_shared(path));
        }
    }
    insert_fields(&mut entry, "added", diff.added);
    insert_fields(&mut entry, "changed", changed);
    insert_fields(&mut entry, "removed", diff.removed);
    entry.extend(
        diff.reordered
            .map(|list| ("reordered".to_owned(), list.into())),
    );
    if ownership(before) != ownership(after) {
        entry.insert("owners".into(), ownership(after));
    }
    let erased = owners::erased(before, after, appliers);
    if !erased.is_empty() {
        entry.insert("ownershipErased".into(), erased.into());
    }
    if entry.len() == 1 {
        result("unchanged")
    } else {
        entry
    }
}

fn fields(object: &Value, masks: &Masks) -> Entry {
    let mut object = object.clone();
    if let Some(map) = object.as_object_mut() {
        map.retain(|key, _| key != "apiVersion" && key != "kind");
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
    }
    let mut fields = leaves(&masks.value(&object));
    fields.retain(|path, value| {
        !((path == ".metadata" || path == ".status" || path == ".") && *value == json!({}))
    });
    // Go writes this for every template until 1.34.
    fields
        .retain(|path, value| !(path.ends_with(".metadata.creationTimestamp") && value.is_null()));
    for (path, value) in &mut fields {
        if path.ends_with("/last-applied-configuration\"]") {
            *value = format!("(the manifest, digest {})", digest(value.text())).into();
        } else if let Some(text) = value.as_str().filter(|text| text.len() > MAX_TEXT_BYTES) {
            *value = format!(
                "{}… ({} bytes, digest {})",
                &text[..text.floor_char_boundary(60)],
                text.len(),
                digest(text)
            )
            .into();
        }
    }
    fields
}

/// Stands for what is left out, so that a change to it still changes the transcript.
fn digest(text: &str) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..4])
}

fn insert_fields(entry: &mut Entry, key: &str, fields: Entry) {
    if fields.is_empty() {
        return;
    }
    let mut fields = fields.into_iter();
    let mut shown: Entry = fields.by_ref().take(MAX_FIELDS).collect();
    let rest: Entry = fields.collect();
    if !rest.is_empty() {
        shown.insert(
            format!("and {} more", rest.len()),
            format!("digest {}", digest(&Value::from(rest).to_string())).into(),
        );
    }
    entry.insert(key.to_owned(), shown.into());
}

fn ownership(object: &Value) -> Value {
    let mut owners = owners::of(object);
    if is_crd(object) {
        owners.retain(|owner| owner.manager != "kube-apiserver");
    }
    if owners.is_empty() {
        "none".into()
    } else {
        super::owners::describe(&owners).into()
    }
}

/// Text goes without quotes where it cannot be taken for anything else.
fn inline(value: &Value) -> String {
    match value.as_str() {
        Some(text)
            if !text.is_empty()
                && !text.contains(char::is_whitespace)
                && serde_json::from_str::<Value>(text).is_err() =>
        {
            text.to_owned()
        }
        _ => value.to_string(),
    }
}

fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

fn crd_versions(crd: &Value) -> Value {
    let describe = |version: &Value| {
        let notes = [
            ("storage", true, " (storage)"),
            ("served", false, " (not served)"),
            ("deprecated", true, " (deprecated)"),
        ];
        let notes = notes
            .iter()
            .filter(|(key, value, _)| version[key] == *value)
            .map(|(.., note)| *note);
        std::iter::once(version["name"].text())
            .chain(notes)
            .collect::<String>()
    };
    crd["spec"]["versions"]
        .items()
        .iter()
        .map(describe)
        .collect::<Vec<_>>()
        .join(", ")
        .into()
}

/// Helm keeps a release as a compressed blob full of timestamps. Its labels say what matters.
fn helm_release(object: &Value) -> Option<String> {
    let labels = &object["metadata"]["labels"];
    (labels["owner"] == "helm" && object["data"].get("release").is_some()).then(|| {
        format!(
            "{} revision {}, {}",
            labels["name"].text(),
            labels["version"].text(),
            labels["status"].text()
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_write_that_begins_a_deletion_says_so() {
        let going = |finalizer: &str| json!({"metadata": {"deletionTimestamp": "then", "finalizers": [finalizer]}});
        let result = |before, after| {
            describe_change(Some(&before), Some(&after), &[], &Masks::default())["result"].clone()
        };
        assert_eq!(
            result(json!({"metadata": {"finalizers": ["a"]}}), going("a")),
            "marked for deletion"
        );
        assert_eq!(result(going("a"), going("b")), "updated");
    }

    #[test]
    fn what_masks_and_keyed_paths_would_hide_is_still_a_change() {
        let object = |digit: &str, names: [&str; 2]| json!({"owner": format!("0000000{digit}-0000-0000-0000-000000000000"), "image": format!("a@sha256:{}", digit.repeat(64)), "env": names.map(|name| json!({"name": name}))});
        let change = describe_change(
            Some(&object("1", ["A", "B"])),
            Some(&object("2", ["B", "A"])),
            &[],
            &Masks::default(),
        );
        assert_eq!(
            (&change["changed"][".owner"], &change["reordered"]),
            (&json!("<uid> → another <uid>"), &json!(".env"))
        );
        assert!(change["changed"][".image"].text().ends_with("2222"));
    }
}
