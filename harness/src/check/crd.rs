//! A CustomResourceDefinition. It may be invalid, since only the server validates it.

use serde_json::{Value, json};

use crate::{
    model::{Json, split_api_version},
    scenario::verbs::On,
};

/// The conversion webhook of a CRD that no object is stored under. The server has nothing to
/// convert, so it never dials this.
pub(super) const NOWHERE: &str = "https://127.0.0.1:1";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Crd(pub Value);

impl Crd {
    pub fn name(&self) -> &str {
        self.0.name()
    }

    pub fn group(&self) -> &str {
        self.0["spec"]["group"].text()
    }

    pub fn kind(&self) -> &str {
        self.0["spec"]["names"]["kind"].text()
    }

    pub fn plural(&self) -> &str {
        self.0["spec"]["names"]["plural"].text()
    }

    pub fn api_version(&self, version: &str) -> String {
        format!("{}/{version}", self.group())
    }

    /// Whether the manifest is one of its objects, at whatever version.
    pub fn defines(&self, manifest: &Value) -> bool {
        let (group, _) = split_api_version(manifest.api_version());
        group == self.group() && manifest.kind() == self.kind()
    }

    /// The arguments of a step that acts on the CRD itself.
    pub fn named<T>(&self, options: T) -> On<T> {
        On::named(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            self.name(),
            options,
        )
    }

    fn entries(&self) -> impl Iterator<Item = &Value> {
        self.0["spec"]["versions"].items().iter()
    }

    pub fn entry(&self, version: &str) -> &Value {
        self.entries()
            .find(|entry| entry["name"] == version)
            .unwrap_or(&Value::Null)
    }

    pub fn versions(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|entry| entry["name"].text())
    }

    pub fn served(&self) -> impl Iterator<Item = &str> {
        self.versions().filter(|version| self.serves(version))
    }

    pub fn has(&self, version: &str) -> bool {
        !self.entry(version).is_null()
    }

    pub fn serves(&self, version: &str) -> bool {
        self.entry(version)["served"] == true
    }

    pub fn is_deprecated(&self, version: &str) -> bool {
        self.entry(version)["deprecated"] == true
    }

    pub fn storage(&self) -> &str {
        self.entries()
            .find(|entry| entry["storage"] == true)
            .map_or("", |entry| entry["name"].text())
    }

    /// Where manifests go when their own version is no longer served.
    pub fn main_version(&self) -> Option<&str> {
        self.served()
            .find(|version| *version == self.storage())
            .or(self.served().last())
    }

    pub fn schema(&self, version: &str) -> &Value {
        &self.entry(version)["schema"]["openAPIV3Schema"]
    }

    pub fn has_status_subresource(&self, version: &str) -> bool {
        self.entry(version)["subresources"]["status"].is_object()
    }

    /// Whether the server treats an object the same at both versions, unless a webhook converts it.
    pub fn has_alike(&self, versions: [&str; 2]) -> bool {
        let [one, other] = versions.map(|it| self.entry(it));
        one["schema"] == other["schema"] && one["subresources"] == other["subresources"]
    }

    pub fn is_namespaced(&self) -> bool {
        self.0["spec"]["scope"] == "Namespaced"
    }

    pub fn has_webhook(&self) -> bool {
        self.0["spec"]["conversion"]["strategy"] == "Webhook"
    }

    fn with_entries(&self, entries: Vec<Value>) -> Self {
        let mut copy = self.clone();
        if let Some(versions) = copy.0.pointer_mut("/spec/versions") {
            *versions = entries.into();
        }
        copy
    }

    /// The CRD with this one version, and so nothing to convert.
    pub fn only(&self, version: &str) -> Self {
        let mut only = self
            .with_entries(vec![self.entry(version).clone()])
            .storing(version);
        if let Some(Value::Object(spec)) = only.0.get_mut("spec") {
            spec.shift_remove("conversion");
        }
        only.undescribed()
    }

    /// The CRD as an earlier release may have had it, with `version` served and stored.
    pub fn storing(&self, version: &str) -> Self {
        let mut entries: Vec<Value> = self
            .entries()
            .filter(|entry| entry.is_object())
            .cloned()
            .collect();
        for entry in &mut entries {
            let is_chosen = entry["name"] == version;
            entry["storage"] = is_chosen.into();
            entry["served"] = (is_chosen || entry["served"] == true).into();
        }
        self.with_entries(entries)
    }

    /// The CRD that a storage migration runs under: this one, still listing the versions that it
    /// drops from `old`.
    pub fn keeping_versions_of(&self, old: &Self) -> Self {
        let mut entries: Vec<Value> = self.entries().cloned().collect();
        for entry in old.entries() {
            if entry.is_object() && !self.has(entry["name"].text()) {
                let mut dropped = entry.clone();
                dropped["served"] = false.into();
                dropped["storage"] = false.into();
                entries.push(dropped);
            }
        }
        let mut both = self.with_entries(entries);
        // A release with one version left may drop the webhook, but the migration still needs it.
        if old.has_webhook() && !self.has_webhook() && both.0["spec"].is_object() {
            both.0["spec"]["conversion"] = old.0["spec"]["conversion"].clone();
        }
        both
    }

    /// The manifest, with any conversion webhook moved to `origin`. Otherwise the server would dial
    /// the address in the CRD.
    pub fn pointed_at(&self, origin: &str, ca_bundle: Option<&str>) -> Value {
        let mut manifest = self.0.clone();
        if let Some(config) = manifest.pointer_mut("/spec/conversion/webhook/clientConfig") {
            let path = match reqwest::Url::parse(config["url"].text()) {
                Ok(url) => url.path().to_owned(),
                Err(_) => config["service"]["path"].text().to_owned(),
            };
            *config = json!({"url": format!("{origin}/{}", path.trim_start_matches('/'))});
            if let Some(bundle) = ca_bundle {
                config["caBundle"] = bundle.into();
            }
        }
        manifest
    }

    /// The CRD without its prose, which is most of its bulk.
    pub fn undescribed(&self) -> Self {
        let mut copy = self.clone();
        if let Some(versions) = copy.0.pointer_mut("/spec/versions") {
            strip_descriptions(versions);
        }
        copy
    }
}

fn strip_descriptions(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|key, inner| key != "description" || !inner.is_string());
            for (key, inner) in map {
                match (key.as_str(), inner) {
                    // These hold data, in which `description` is a field like any other.
                    ("default" | "enum", _) => {}
                    ("properties", Value::Object(properties)) => {
                        properties.values_mut().for_each(strip_descriptions);
                    }
                    (_, inner) => strip_descriptions(inner),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(strip_descriptions),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        json!({
            "service": {"name": "hook", "namespace": "x", "path": "/convert"},
            "caBundle": "Cg==",
        }),
        "/convert"
    )]
    #[case(json!({"url": "https://hook.example.com:9443/crd/convert"}), "/crd/convert")]
    #[case(json!({"service": {"path": "@other.example.com"}}), "/@other.example.com")]
    fn a_webhook_keeps_only_its_path(#[case] config: Value, #[case] path: &str) {
        let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": config}});
        let crd = Crd(json!({"spec": {"conversion": conversion}}));
        let pointed =
            &crd.pointed_at(NOWHERE, None)["spec"]["conversion"]["webhook"]["clientConfig"];
        assert_eq!(*pointed, json!({"url": format!("{NOWHERE}{path}")}));
    }

    #[rstest]
    #[case(json!({"name": "b", "schema": {"type": "object"}, "storage": true}), true)]
    #[case(json!({"name": "b", "schema": {"type": "object", "default": {}}}), false)]
    #[case(json!({"name": "b", "schema": {"type": "object"}, "subresources": {"status": {}}}), false)]
    #[case(json!({"name": "c", "schema": {"type": "object"}}), false)]
    fn versions_are_alike_in_schema_and_subresources(#[case] other: Value, #[case] is_alike: bool) {
        let one = json!({"name": "a", "schema": {"type": "object"}});
        let crd = Crd(json!({"spec": {"versions": [one, other]}}));
        assert_eq!(crd.has_alike(["a", "b"]), is_alike);
    }

    #[test]
    fn fields_and_defaults_called_description_stay() {
        let with =
            |schema| Crd(json!({"spec": {"versions": [{"schema": {"openAPIV3Schema": schema}}]}}));
        let kept = json!({
            "default": {"description": "x"},
            "properties": {"description": {}, "default": {}},
        });
        let mut described = kept.clone();
        described["description"] = "prose".into();
        described["properties"]["default"]["description"] = "prose".into();
        assert_eq!(with(described).undescribed(), with(kept));
    }
}
