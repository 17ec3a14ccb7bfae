//! What a transcript says about an object: enough to follow the story, and never a dump.

use serde_json::{Value, json};

use super::{
    Entry, Masks, brief,
    digest::{cover, cover_or_show, digest},
    entry::Show,
    mask::Kept,
};
use crate::model::{Json, content, helm, owners};

/// The end of the path of kubectl's annotation.
pub(super) const LAST_APPLIED: &str = "/last-applied-configuration\"]";
const MAX_FIELDS: usize = 60;
const MAX_TEXT_BYTES: usize = 400;
/// How much is shown of a text that is too long.
const TEXT_START_BYTES: usize = 60;

/// An object's fields and owners.
pub(super) fn describe(object: &Value, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    if let Some(release) = helm_release(object) {
        entry.show("helmRelease", release);
        cover_or_show(&mut entry, "release", masks, || {
            helm_contents(object, masks)
        });
        return entry;
    }
    let mut fields = fields(object, masks);
    let mut summed_up = Entry::new();
    if is_crd(object) && !masks.shows_all() {
        let starts = [".spec.versions", ".spec.names", ".spec.group"];
        let is_summed_up = |(path, _): &(String, _)| starts.iter().any(|it| path.starts_with(it));
        (summed_up, fields) = fields.into_iter().partition(is_summed_up);
        entry.show("versions", crd_versions(object));
    }
    if fields.get(".metadata.generation") == Some(&json!(1)) {
        fields.shift_remove(".metadata.generation");
    }
    entry.show_any("fields", limited(fields, masks));
    if object["metadata"].is_object() {
        // A path may have a uid in it, and this entry may end up in a digest.
        let owners = masks.keeping(Kept::All).value(&ownership(object));
        if masks.shows_only_changes() {
            summed_up.show("owners", owners);
        } else {
            entry.show("owners", owners);
        }
    }
    cover(&mut entry, masks, || summed_up);
    entry
}

/// By path, and masked.
pub(super) fn uncut_fields(object: &Value, masks: &Masks) -> Entry {
    let mut masked = content::without_bookkeeping(&masks.with_fields_masked(object));
    // The masks go by the kind, which an object has only beside its metadata.
    if let (Some(keys), Some(kind)) = (masked.as_object_mut(), object.get("kind")) {
        keys.insert("kind".to_owned(), kind.clone());
    }
    let mut fields = content::fields(&content::without_bookkeeping(&masks.value(&masked)));
    if masks.shows_only_changes() {
        fields.retain(|path, _| !brief::is_left_out(path));
    }
    fields
}

/// By path, masked, and with long texts cut.
fn fields(object: &Value, masks: &Masks) -> Entry {
    with_long_texts_cut(uncut_fields(object, masks), masks)
}

pub(super) fn with_long_texts_cut(mut fields: Entry, masks: &Masks) -> Entry {
    if masks.shows_all() {
        return fields;
    }
    for (path, value) in &mut fields {
        let text = value.text();
        if path.ends_with(LAST_APPLIED) {
            *value = format!("(the manifest, digest {})", digest(text)).into();
        } else if text.len() > MAX_TEXT_BYTES {
            let start = &text[..text.floor_char_boundary(TEXT_START_BYTES)];
            *value = format!("{start}… ({} bytes, digest {})", text.len(), digest(text)).into();
        }
    }
    fields
}

/// The first fields, and a digest of the rest.
pub(super) fn limited(fields: Entry, masks: &Masks) -> Entry {
    if masks.shows_all() {
        return fields;
    }
    let mut fields = fields.into_iter();
    let mut shown: Entry = fields.by_ref().take(MAX_FIELDS).collect();
    let rest: Entry = fields.collect();
    if !rest.is_empty() {
        let key = format!("and {} more", rest.len());
        let digest = digest(Value::from(rest).to_string());
        shown.show(&key, format!("digest {digest}"));
    }
    shown
}

pub(super) fn ownership(object: &Value) -> Value {
    let mut owners = owners::of(object);
    if is_crd(object) {
        owners.retain(|owner| owner.manager != "kube-apiserver");
    }
    if owners.is_empty() {
        return "none".into();
    }
    super::owners::describe(&owners).into()
}

pub(super) fn is_crd(object: &Value) -> bool {
    object.kind() == "CustomResourceDefinition"
}

pub(super) fn crd_versions(crd: &Value) -> String {
    let describe = |version: &Value| {
        let mut text = version["name"].text().to_owned();
        if version["storage"] == true {
            text += " (storage)";
        }
        if version["served"] == false {
            text += " (not served)";
        }
        if version["deprecated"] == true {
            text += " (deprecated)";
        }
        text
    };
    let versions = crd["spec"]["versions"].items().iter();
    versions.map(describe).collect::<Vec<_>>().join(", ")
}

/// Helm keeps a release as a compressed blob full of timestamps. Its labels say what matters.
pub(super) fn helm_release(object: &Value) -> Option<String> {
    if !helm::is_record(object) {
        return None;
    }
    let labels = &object["metadata"]["labels"];
    let [name, version, status] = ["name", "version", "status"].map(|key| labels[key].text());
    Some(format!("{name} revision {version}, {status}"))
}

/// What the labels leave out. Hooks are no part of it: one that runs shows by what it writes, and
/// one that does not may have a random name.
pub(super) fn helm_contents(record: &Value, masks: &Masks) -> Value {
    let mut labels = record["metadata"]["labels"].clone();
    if let Some(labels) = labels.as_object_mut() {
        labels.retain(|key, _| key != "createdAt" && key != "modifiedAt");
    }
    let Some(release) = helm::release_in(record) else {
        return fields(record, masks).into();
    };
    let chart = &release["chart"]["metadata"];
    let mut parts = vec![("labels", labels), ("chart", chart["name"].clone())];
    if masks.shows_only_changes() {
        // Its objects show what the manifest changed.
        parts.push(("values", release["config"].clone()));
    } else {
        parts.extend([
            ("version", chart["version"].clone()),
            ("appVersion", chart["appVersion"].clone()),
            ("values", release["config"].clone()),
            (
                "manifest",
                masks.manifest_with_fields_masked(&release["manifest"]),
            ),
        ]);
    }
    if masks.shows_all() {
        return masks.value(&Value::from_iter(parts));
    }
    masks.value(&parts.into_iter().map(|(_, part)| part).collect())
}
