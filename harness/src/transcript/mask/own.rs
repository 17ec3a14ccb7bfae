//! The masks that the user wrote.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::Masks;
use crate::{
    model::{FieldPath, Json, Noise, NoiseLog, SecretValue},
    scenario::Mask,
    support::pattern,
};

pub(in crate::transcript) const MASKED: &str = "<masked>";
const LAST_APPLIED: &str =
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// A masked field's value is masked wherever else it stands, if it is too long to be there by chance.
pub(in crate::transcript) const DISTINCT_BYTES: usize = 8;

static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern("<masked(?:-[0-9]+)?>"));

/// What stands for the value that a field had after `earlier` others.
pub(super) fn label(earlier: usize) -> String {
    match earlier {
        0 => MASKED.to_owned(),
        _ => format!("<masked-{}>", earlier + 1),
    }
}

pub(super) fn is_label(text: &str) -> bool {
    LABEL
        .find(text)
        .is_some_and(|found| found.len() == text.len())
}

fn place(object: &Value, path: &FieldPath) -> String {
    format!("{} {} {path}", object.kind(), object.namespaced_name())
}

fn text_of(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Masks {
    /// These, and also `more`.
    pub(in crate::transcript) fn with(&self, more: impl IntoIterator<Item = Mask>) -> Self {
        Self {
            own: self.own.iter().cloned().chain(more).collect(),
            ..self.clone()
        }
    }

    pub fn has_masked_fields(&self) -> bool {
        self.own
            .iter()
            .any(|mask| matches!(mask, Mask::Field { .. }))
    }

    fn masked_paths(&self, object: &Value) -> Vec<FieldPath> {
        let mut paths = Vec::new();
        for mask in self.own.iter() {
            if let Mask::Field { kind, path } = mask
                && kind.as_ref().is_none_or(|kind| kind == object.kind())
            {
                paths.extend(path.paths_in(object));
            }
        }
        paths
    }

    /// Notes the values of the object's masked fields, so that a later change to one shows.
    pub fn learn_masked_fields(&self, object: &Value, noise: &NoiseLog) {
        for path in self.masked_paths(object) {
            let value = path.get(object).map(text_of).unwrap_or_default();
            noise.add(Noise::Masked {
                place: place(object, &path),
                value,
            });
        }
    }

    pub fn with_fields_masked<'a>(&self, object: &'a Value) -> Cow<'a, Value> {
        let mut masked = Cow::Borrowed(object);
        for path in self.masked_paths(object) {
            let value = path.get(object).map(text_of).unwrap_or_default();
            // An earlier mask may have taken what is around it.
            if path.get(&masked).is_some()
                && let Some(field) = path.make(masked.to_mut())
            {
                *field = self.learnt.label_at(&place(object, &path), &value).into();
            }
        }
        // kubectl keeps a copy of the manifest.
        if self.has_masked_fields()
            && let Some(text) = masked.pointer(LAST_APPLIED)
            && let Ok(manifest) = serde_json::from_str(text.text())
            && let Cow::Owned(manifest) = self.with_fields_masked(&manifest)
            && let Some(copy) = masked.to_mut().pointer_mut(LAST_APPLIED)
        {
            *copy = manifest.to_string().into();
        }
        masked
    }

    /// The documents in a Helm release's manifest, if a mask is for a field of one. Or else the text.
    pub(in crate::transcript) fn manifest_with_fields_masked(&self, manifest: &Value) -> Value {
        if !self.has_masked_fields() {
            return manifest.clone();
        }
        let documents = serde_yaml::Deserializer::from_str(manifest.text());
        let documents: Result<Vec<Value>, _> = documents.map(Value::deserialize).collect();
        let documents = documents.unwrap_or_default();
        if documents.iter().all(|it| self.masked_paths(it).is_empty()) {
            return manifest.clone();
        }
        documents
            .iter()
            .map(|it| self.with_fields_masked(it).into_owned())
            .collect()
    }

    /// What stands for a Secret's value, if it is that of a masked field.
    pub(super) fn label_of_secret(&self, value: &SecretValue) -> Option<String> {
        self.learnt
            .masked_values
            .get(&*value.base64)
            .map(|&earlier| label(earlier))
    }

    pub(super) fn without_masked_values(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // In reverse, a value comes before any that is its beginning.
        for (value, &earlier) in self.learnt.masked_values.iter().rev() {
            if value.len() >= DISTINCT_BYTES
                && text.contains(value)
                && !self.spelled.has_words_of(value)
            {
                text = text.replace(value, &label(earlier));
            }
        }
        text
    }

    pub(super) fn without_masked_texts(&self, mut text: String) -> String {
        for mask in self.own.iter() {
            if let Mask::Text(regex) = mask {
                text = mask_matches(regex, &text);
            }
        }
        text
    }
}

/// A text is masked more than once, so what has a label in it is left alone.
fn mask_matches(regex: &Regex, text: &str) -> String {
    let replace = |found: &Captures<'_>| {
        let whole = found.get_match();
        let part = found.iter().skip(1).flatten().next().unwrap_or(whole);
        let mut labels = LABEL.find_iter(text);
        if part.is_empty() || labels.any(|it| it.start() < part.end() && part.start() < it.end()) {
            return whole.as_str().to_owned();
        }
        format!(
            "{}{MASKED}{}",
            &text[whole.start()..part.start()],
            &text[part.end()..whole.end()]
        )
    };
    regex.replace_all(text, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::testing::{scenario, seeded};

    fn masks(list: &str) -> Masks {
        Masks::of(&scenario(&format!("steps: [restart: {{}}]\nmask: [{list}]")).unwrap())
    }

    fn secret(name: &str, password: &str) -> Value {
        let password = SecretValue::of_bytes(password.as_bytes()).base64;
        json!({"kind": "Secret", "metadata": {"name": name}, "data": {"password": &*password}})
    }

    fn knowing(masks: &Masks, objects: &[&Value]) -> Masks {
        let noise = NoiseLog::default();
        for object in objects {
            noise.learn_from(object);
            masks.learn_masked_fields(object, &noise);
        }
        masks.knowing(&noise.so_far())
    }

    #[rstest]
    #[case(
        "'worker-([a-f0-9]{4})'",
        "worker-12ab, worker-34cd",
        "worker-<masked>, worker-<masked>"
    )]
    #[case("'took [0-9]+ms'", "it took 12ms", "it <masked>")]
    #[case("'a=(1)|b=(2)'", "b=2 a=1", "b=<masked> a=<masked>")]
    #[case("'<address>/([a-z]+)'", "127.0.0.1:8080/abc", "<address>/<masked>")]
    fn a_text_mask_takes_its_group(
        #[case] regex: &str,
        #[case] text: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(masks(&format!("text: {regex}")).text(text), expected);
    }

    #[test]
    fn each_new_value_of_a_field_gets_the_next_number() {
        let objects = [
            secret("a", "Zk3qP0xw71"),
            secret("a", "Jm8rT5yv24"),
            secret("b", "Lp2sW9uc63"),
        ];
        let masks = knowing(&masks("{kind: Secret, path: .data.*}"), &objects.each_ref());
        let shown = objects
            .map(|it| masks.value(&masks.with_fields_masked(&it))["data"]["password"].take());
        assert_eq!(shown, ["<masked>", "<masked-2>", "<masked>"]);
        assert_eq!(
            masks.output("log in with Jm8rT5yv24"),
            "log in with <masked-2>"
        );
    }

    #[test]
    fn a_secret_that_is_made_from_a_masked_one_is_the_same_on_every_run() {
        let url_with = |password: &str| {
            let mut object = secret("a", password);
            object["data"]["url"] =
                (*SecretValue::of_bytes(format!("db://app:{password}@db").as_bytes()).base64)
                    .into();
            let masks = knowing(&masks("{path: .data.password}"), &[&object]);
            masks.value(&object)["data"]["url"].take()
        };
        assert_eq!(url_with("Zk3qP0xw71"), url_with("Jm8rT5yv24"));
    }

    #[test]
    fn a_mask_for_another_kind_or_path_takes_nothing() {
        let object = secret("a", "Zk3qP0xw71");
        let masks = masks("{kind: ConfigMap, path: .data.password}, {path: .password}");
        assert_eq!(*masks.with_fields_masked(&object), object);
    }

    #[test]
    fn a_short_value_is_masked_in_the_copies_of_its_manifest_and_nowhere_else() {
        let manifest = json!({"kind": "ConfigMap", "data": {"id": "x7", "other": "x7"}});
        let mut object = manifest.clone();
        object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
            manifest.to_string().into();
        let masks = knowing(&masks("{path: .data.id}"), &[&object]);
        let expected = json!({"kind": "ConfigMap", "data": {"id": "<masked>", "other": "x7"}});
        let masked = masks.value(&masks.with_fields_masked(&object));
        assert_eq!(masked["data"], expected["data"]);
        assert_eq!(
            masked.pointer(LAST_APPLIED).unwrap().text(),
            expected.to_string()
        );
        assert_eq!(
            masks.manifest_with_fields_masked(&manifest.to_string().into()),
            json!([expected])
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_label_is_never_masked_again(text in "[a-d <>]{0,30}", regex in prop::sample::select(&["[a-z]+", "\\S+", "a(.)", "d>"][..])) {
            let regex = Regex::new(regex).unwrap();
            let masked = mask_matches(&regex, &format!("{text} <masked-2>"));
            prop_assert!(masked.ends_with("<masked-2>"), "{masked}");
        }
    }
}
