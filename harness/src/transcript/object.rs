//! What a transcript says about an object: enough to follow the story, and never a dump.

use ring::digest::SHA256;
use serde_json::{Value, json};

use super::{Entry, Masks, entry::Show};
use crate::model::{Json, content, owners};

const MAX_FIELDS: usize = 60;
const MAX_TEXT_BYTES: usize = 400;
/// How much is shown of a text that is too long.
const TEXT_START_BYTES: usize = 60;

/// An object's fields and owners.
pub(super) fn describe(object: &Value, masks: &Masks) -> Entry {
    let mut entry = Entry::new();
    if let Some(release) = helm_release(object) {
        entry.show("helmRelease", release);
        return entry;
    }
    let mut fields = fields(object, masks);
    if is_crd(object) {
        let summed_up = [".spec.versions", ".spec.names", ".spec.group"];
        fields.retain(|path, _| !summed_up.iter().any(|start| path.starts_with(start)));
        entry.show("versions", crd_versions(object));
    }
    if fields.get(".metadata.generation") == Some(&json!(1)) {
        fields.shift_remove(".metadata.generation");
    }
    entry.show_any("fields", limited(fields));
    if object["metadata"].is_object() {
        entry.show("owners", ownership(object));
    }
    entry
}

/// By path, masked, and with long texts cut.
pub(super) fn fields(object: &Value, masks: &Masks) -> Entry {
    let mut fields = content::fields(&masks.value(&content::without_bookkeeping(object)));
    for (path, value) in &mut fields {
        let text = value.text();
        if path.ends_with("/last-applied-configuration\"]") {
            *value = format!("(the manifest, digest {})", digest(text)).into();
        } else if text.len() > MAX_TEXT_BYTES {
            let start = &text[..text.floor_char_boundary(TEXT_START_BYTES)];
            *value = format!("{start}… ({} bytes, digest {})", text.len(), digest(text)).into();
        }
    }
    fields
}

/// Stands for what is left out, so that a change to it still changes the transcript.
fn digest(text: &str) -> String {
    hex::encode(&ring::digest::digest(&SHA256, text.as_bytes()).as_ref()[..4])
}

/// The first fields, and a digest of the rest.
pub(super) fn limited(fields: Entry) -> Entry {
    let mut fields = fields.into_iter();
    let mut shown: Entry = fields.by_ref().take(MAX_FIELDS).collect();
    let rest: Entry = fields.collect();
    if !rest.is_empty() {
        let key = format!("and {} more", rest.len());
        let digest = digest(&Value::from(rest).to_string());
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
    let labels = &object["metadata"]["labels"];
    if labels["owner"] != "helm" || object["data"].get("release").is_none() {
        return None;
    }
    let [name, version, status] = ["name", "version", "status"].map(|key| labels[key].text());
    Some(format!("{name} revision {version}, {status}"))
}
